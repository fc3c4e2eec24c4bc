"""Composable Kernel's tensor descriptors and adaptors: chains of transforms over hidden ids.

>>> rows = make_naive_tensor_descriptor([4, 6], [10, 1])
>>> flat = transform_tensor_descriptor(rows, [MergeTransform([4, 6])], [[0, 1]], [[0]])
>>> flat.get_lengths(), flat.calculate_offset([7]), flat.get_lower_dimension_hidden_idss()
([24], 11, [[0], [1, 2]])

Every dimension of every stage has a hidden id. A chain is built from the bottom (memory) up, and
evaluated from the top down. We refuse what would not compile, and only warn about the rest: CK
accepts lengths that disagree, and kernels rely on it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from tilescope import limits
from tilescope.core.axes import Axis, Role, coordinate_axes, row_major
from tilescope.core.layout import Layout
from tilescope.dialects.ck.story import chain_layout
from tilescope.dialects.ck.transforms import (
    EmbedTransform,
    Lengths,
    MergeTransform,
    MultiIndex,
    OffsetTransform,
    PassThroughTransform,
    RightPadTransform,
    Transform,
    UnmergeTransform,
    whole,
    wholes,
)
from tilescope.errors import Error, TooLarge
from tilescope.ir.node import Index
from tilescope.wording import counted

Ids = tuple[int, ...]
A = TypeVar("A", bound="TensorAdaptor")


class TransformStep(NamedTuple):
    transform: Transform
    lower: Ids
    upper: Ids


class Stage(NamedTuple):
    """The transforms of one call, and the hidden id of each dimension after it."""

    steps: tuple[TransformStep, ...]
    top: Ids
    name: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class TensorAdaptor:
    """A map from a top index to a bottom one, whose hidden ids are 0, 1, ..."""

    bottom_rank: int
    stages: tuple[Stage, ...] = ()
    top_role: Role = Role.COORD
    space: int = 0
    """A descriptor's element space."""
    start: int = 0
    """The offset given to `make_naive_tensor_descriptor_with_offset`, which `space` leaves out."""
    is_descriptor: ClassVar[bool] = False

    @property
    def top(self) -> Ids:
        return self.stages[-1].top if self.stages else tuple(range(self.bottom_rank))

    @cached_property
    def steps(self) -> tuple[TransformStep, ...]:
        return tuple(step for stage in self.stages for step in stage.steps)

    @cached_property
    def hidden_lengths(self) -> dict[int, int]:
        """By hidden id. A bottom dimension has the length that its transform takes it to have."""
        lengths = dict.fromkeys(range(self.bottom_rank), 1)
        for transform, lower, upper in self.steps:
            below = zip(lower, transform.lower_lengths, strict=True)
            lengths.update((id, length) for id, length in below if id < self.bottom_rank)
            lengths.update(zip(upper, transform.upper_lengths, strict=True))
        return lengths

    @property
    def axes(self) -> tuple[Axis, ...]:
        if self.top_role is Role.THREAD and len(self.top) == 1:
            return (Axis("thread", self.get_length(0), Role.THREAD),)
        return coordinate_axes(self.get_lengths())

    def follow(self, index: Sequence[Index]) -> tuple[dict[int, Index], list[Index]]:
        """(the value of every hidden id, the conditions for `index` not to be padding)."""
        values: dict[int, Index] = defaultdict(int, zip(self.top, index, strict=True))
        conditions: list[Index] = []
        checked: set[Index] = set()  # Nodes that are negative only at padding.
        for transform, lower, upper in reversed(self.steps):
            given = [values[id] for id in upper]
            conditions += transform.conditions(given)
            below = transform.lower(given, signed=not given or given[0] not in checked)
            values.update(zip(lower, below, strict=True))
            if transform.valid_from is not None and not isinstance(below[0], int):
                checked.add(below[0])
        return values, conditions

    def named(self, name: str) -> Self:
        """The same chain, with a name for its last stage if that has none."""
        if not self.stages or self.stages[-1].name:
            return self
        return replace(self, stages=(*self.stages[:-1], self.stages[-1]._replace(name=name)))

    def layout(self) -> Layout:
        return chain_layout(self)

    def get_lengths(self) -> list[int]:
        return [self.hidden_lengths[id] for id in self.top]

    def get_length(self, dim: int) -> int:
        if not 0 <= whole(dim, "the dimension") < len(self.top):
            raise Error(f"there is no dimension {dim} among {len(self.top)}")
        return self.hidden_lengths[self.top[dim]]

    def get_num_of_dimension(self) -> int:
        return len(self.top)

    get_num_of_top_dimension = get_num_of_dimension

    def get_num_of_bottom_dimension(self) -> int:
        return self.bottom_rank

    def get_num_of_hidden_dimension(self) -> int:
        return len(self.hidden_lengths)

    def get_num_of_transform(self) -> int:
        return len(self.steps)

    def get_transforms(self) -> list[Transform]:
        return [step.transform for step in self.steps]

    def get_lower_dimension_hidden_idss(self) -> list[list[int]]:
        return [list(step.lower) for step in self.steps]

    def get_upper_dimension_hidden_idss(self) -> list[list[int]]:
        return [list(step.upper) for step in self.steps]

    def get_top_dimension_hidden_ids(self) -> list[int]:
        return list(self.top)

    def get_bottom_dimension_hidden_ids(self) -> list[int]:
        return list(range(self.bottom_rank))

    def calculate_bottom_index(self, idx_top: Iterable[int]) -> MultiIndex:
        values: Any = self.follow(MultiIndex(len(self.top), idx_top))[0]
        return MultiIndex(self.bottom_rank, (values[id] for id in range(self.bottom_rank)))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.get_lengths()}, {len(self.steps)} transforms>"


class TensorDescriptor(TensorAdaptor):
    """An adaptor whose one bottom dimension is the offset in elements."""

    is_descriptor = True

    def get_element_space_size(self) -> int:
        return self.space

    def calculate_offset(self, idx: Iterable[int]) -> int:
        return self.calculate_bottom_index(idx)[0]


def _base(*transforms: Transform, space: int, start: int = 0) -> TensorDescriptor:
    steps = []
    for below, transform in enumerate(transforms):
        upper = tuple(range(below + 1, below + 1 + len(transform.upper_lengths)))
        steps.append(TransformStep(transform, (below,), upper))
    return TensorDescriptor(1, (Stage(tuple(steps), upper),), space=space, start=start)


def _space(embed: EmbedTransform) -> int:
    return 1 + sum((n - 1) * s for n, s in zip(embed.lengths, embed.strides, strict=True))


def make_naive_tensor_descriptor(
    lengths: Lengths,
    strides: Lengths,
    guaranteed_last_dim_vector_length: int = -1,
    guaranteed_last_dim_vector_stride: int = -1,
) -> TensorDescriptor:
    """The last two arguments are hints to CK's vectoriser, and change no offset."""
    embed = EmbedTransform(lengths, strides)
    return _base(embed, space=_space(embed))


def make_naive_tensor_descriptor_with_offset(
    lengths: Lengths,
    strides: Lengths,
    offset: int,
    guaranteed_last_dim_vector_length: int = -1,
    guaranteed_last_dim_vector_stride: int = -1,
) -> TensorDescriptor:
    embed = EmbedTransform(lengths, strides)
    shift = OffsetTransform(max(_space(embed), 0), offset)
    return _base(shift, embed, space=_space(embed), start=shift.shift)


def make_naive_tensor_descriptor_packed(
    lengths: Lengths, guaranteed_last_dim_vector_length: int = -1
) -> TensorDescriptor:
    unmerge = UnmergeTransform(lengths)
    return _base(unmerge, space=math.prod(unmerge.lengths))


def make_naive_tensor_descriptor_aligned(lengths: Lengths, align: int) -> TensorDescriptor:
    """Packed, but each run of the last dimension starts at a multiple of `align`."""
    sizes = wholes(lengths, "the lengths")
    if whole(align, "the alignment") < 1 or not sizes:
        raise Error("an aligned descriptor needs a dimension and a positive alignment")
    row = -(-sizes[-1] // align) * align
    return make_naive_tensor_descriptor(sizes, row_major([*sizes[:-1], row]))


def _dimension_lists(idss: Any, which: str, counts: Sequence[int]) -> list[Ids]:
    """One list of dimensions for each transform; together, each dimension once."""
    if not isinstance(idss, tuple | list) or len(idss) != len(counts):
        raise Error(f"expected a tuple of {len(counts)} {which} sequences, one for each transform")
    lists = [wholes(ids, f"the {which} dimensions of a transform") for ids in idss]
    for position, (ids, count) in enumerate(zip(lists, counts, strict=True)):
        if len(ids) != count:
            raise Error(
                f"transform {position} has {counted(count, f'{which} dimension')}, "
                f"but is given {list(ids)}"
            )
    every = sorted(id for ids in lists for id in ids)
    if every != list(range(len(every))):
        raise Error(
            f"the {which} dimensions {[list(ids) for ids in lists]} must name each of "
            f"0 to {len(every) - 1} once"
        )
    return lists


def _transforms(transforms: Any) -> list[Transform]:
    if not isinstance(transforms, tuple | list) or not all(
        isinstance(transform, Transform) for transform in transforms
    ):
        raise Error("expected a tuple of transforms, such as make_tuple(make_merge_transform(...))")
    return list(transforms)


def transform_tensor_descriptor(
    input_descriptor: A,
    transforms: Sequence[Transform],
    lower_dimension_hidden_idss: Sequence[Lengths],
    upper_dimension_hidden_idss: Sequence[Lengths],
) -> A:
    """One more stage. Despite their names, the ids are positions among old and new dimensions."""
    old, new = input_descriptor, _transforms(transforms)
    if not isinstance(old, TensorAdaptor):
        raise Error("the first argument must be a descriptor, a view or an adaptor")
    if len(old.stages) >= limits.NESTING:
        raise TooLarge(f"a chain has at most {limits.NESTING} stages")
    below = [len(transform.lower_lengths) for transform in new]
    above = [len(transform.upper_lengths) for transform in new]
    lowers = _dimension_lists(lower_dimension_hidden_idss, "lower", below)
    uppers = _dimension_lists(upper_dimension_hidden_idss, "upper", above)
    if sum(below) > len(old.top):
        raise Error(f"the transforms take {sum(below)} dimensions, but there are {len(old.top)}")
    steps, first = [], len(old.hidden_lengths)
    top: dict[int, int] = {}
    for transform, lower, upper in zip(new, lowers, uppers, strict=True):
        ids = tuple(range(first + len(top), first + len(top) + len(upper)))
        steps.append(TransformStep(transform, tuple(old.top[dim] for dim in lower), ids))
        top.update(zip(upper, ids, strict=True))
    stage = Stage(tuple(steps), tuple(top[dim] for dim in sorted(top)))
    return replace(old, stages=(*old.stages, stage))


def make_single_stage_tensor_adaptor(
    transforms: Sequence[Transform],
    lower_dimension_old_top_idss: Sequence[Lengths],
    upper_dimension_new_top_idss: Sequence[Lengths],
) -> TensorAdaptor:
    """Unlike a descriptor's, its top dimension `i` has the hidden id `bottom rank + i`."""
    rank = sum(len(transform.lower_lengths) for transform in _transforms(transforms))
    idss = lower_dimension_old_top_idss, upper_dimension_new_top_idss
    (stage,) = transform_tensor_descriptor(TensorAdaptor(rank), transforms, *idss).stages
    ids = {id: id for id in range(rank)} | {id: rank + dim for dim, id in enumerate(stage.top)}
    return TensorAdaptor(rank, (_renumbered(stage, ids),))


def _renumbered(stage: Stage, ids: dict[int, int]) -> Stage:
    def new(old: Ids) -> Ids:
        return tuple(ids[id] for id in old)

    steps = tuple(TransformStep(t, new(lower), new(upper)) for t, lower, upper in stage.steps)
    return Stage(steps, new(stage.top), stage.name)


def chain_tensor_adaptors(lowest: TensorAdaptor, *others: TensorAdaptor) -> TensorAdaptor:
    """Each adaptor's bottom feeds the top of the one before it."""
    if not all(isinstance(adaptor, TensorAdaptor) for adaptor in (lowest, *others)):
        raise Error("only adaptors can be chained")
    for upper in others:
        if upper.bottom_rank != len(lowest.top):
            raise Error(
                f"an adaptor with {upper.bottom_rank} bottom dimensions cannot sit on "
                f"one with {len(lowest.top)} top dimensions"
            )
        if len(lowest.stages) + len(upper.stages) > limits.NESTING:
            raise TooLarge(f"a chain has at most {limits.NESTING} stages")
        shift = len(lowest.hidden_lengths) - upper.bottom_rank
        ids = {id: id + shift for id in upper.hidden_lengths} | dict(enumerate(lowest.top))
        stages = (*lowest.stages, *(_renumbered(stage, ids) for stage in upper.stages))
        lowest = replace(lowest, stages=stages, top_role=upper.top_role)
    return lowest


def make_cluster_descriptor(lengths: Lengths, order: Lengths | None = None) -> TensorAdaptor:
    """From a thread id to its place in a cluster. The last dimension of `order` is fastest."""
    sizes = wholes(lengths, "the lengths")
    every = tuple(range(len(sizes)))
    (dims,) = _dimension_lists([every if order is None else order], "lower", [len(sizes)])
    merge = MergeTransform(sizes[dim] for dim in dims)
    return replace(make_single_stage_tensor_adaptor([merge], [dims], [[0]]), top_role=Role.THREAD)


def pad_tensor_view(view: A, tile_lengths: Lengths, do_pads: Lengths) -> A:
    """Pad the chosen dimensions on the right, to whole tiles."""
    tiles, pads = wholes(tile_lengths, "the tile lengths"), wholes(do_pads, "the pad flags")
    if not len(tiles) == len(pads) == len(view.top) or min(tiles, default=1) < 1:
        raise Error(f"expected a positive tile length and a flag for {len(view.top)} dimensions")
    transforms = [
        RightPadTransform(length, -length % tile) if pad else PassThroughTransform(length)
        for length, tile, pad in zip(view.get_lengths(), tiles, pads, strict=True)
    ]
    dims = [[dim] for dim in range(len(tiles))]
    return transform_tensor_descriptor(view, transforms, dims, dims)
