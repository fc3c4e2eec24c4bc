"""TileLang's two maps. Both start from the element: to an index, or to a thread and an index."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tilescope import limits
from tilescope.core.axes import Axis, Role, coordinate_axes, flatten, shape_text, unflatten
from tilescope.core.compare import same_function
from tilescope.core.dtypes import DType
from tilescope.core.inverse import invert
from tilescope.core.layout import Layout, output_axis
from tilescope.core.story import Section, Story
from tilescope.core.strides import find_strides
from tilescope.dialects.tilelang.indices import extent, is_arithmetic
from tilescope.errors import CannotTell, Error, TooLarge
from tilescope.ir.infix import listing
from tilescope.ir.node import ONE, Index, UOp, substitute, var
from tilescope.ir.simplify import simplify_all
from tilescope.ir.solve import minimum


def coordinates(shape: Sequence[int]) -> list[UOp]:
    if any(size < 1 for size in shape):
        raise Error(f"each size must be at least 1, unlike those of {shape_text(shape)}")
    if len(shape) > limits.AXES:
        raise TooLarge(f"{len(shape)} dimensions are past the limit of {limits.AXES}")
    return [axis.variable for axis in coordinate_axes(shape)]


def copy_number(copies: int) -> UOp:
    if copies < 1:
        raise Error(f"replicate must be at least 1, not {copies}")
    return var("rep", copies)


@dataclass(frozen=True)
class ForwardMap:
    """A `Layout`; or, with a thread, a `Fragment`. It is written in `coordinates(shape)`."""

    shape: tuple[int, ...]
    index: tuple[UOp, ...]
    thread: UOp | None = None
    copies: int = 1
    stated_sizes: tuple[int, ...] | None = None
    """Of `index`, where they are known without asking for bounds."""
    first_thread: int = 0
    partial: bool = False
    dtype: DType | None = None
    notes: tuple[str, ...] = ()

    def sizes(self, start: int = 0) -> tuple[int, ...]:
        """Of the indices from `start` on."""
        if self.stated_sizes is None:
            return tuple(map(extent, self.index[start:]))
        return self.stated_sizes[start:]

    @property
    def flat_index(self) -> UOp:
        # The first size does not move anything, so it need not be known.
        return flatten(self.index, [1, *self.sizes(1)][: len(self.index)])

    def over(self, shape: Sequence[int], values: Sequence[Index], copies: int = 0) -> ForwardMap:
        """The same map on a new shape. `values` are the old coordinates in terms of the new."""
        copies = copies or self.copies
        replaced = dict(zip(coordinates(self.shape), values, strict=True))
        replaced[copy_number(self.copies)] = copy_number(copies) % self.copies
        thread = None if self.thread is None else substitute([self.thread], replaced)[0]
        index = substitute(self.index, replaced)
        return replace(self, shape=tuple(shape), index=index, thread=thread, copies=copies)

    def layout(self) -> Layout:
        axes = coordinate_axes(self.shape)
        if self.thread is None:
            (offset,) = simplify_all([self.flat_index])
            plain = Layout(axes, (output_axis("offset", offset),), (offset,))
        else:
            plain = self._turned(axes, self.thread + self.first_thread)
        return replace(plain, dtype=self.dtype, notes=self.notes, origin=self)

    def _turned(self, axes: tuple[Axis, ...], thread: UOp) -> Layout:
        """From (register, thread) to the element, as every other distribution points."""
        places = tuple(simplify_all([self.flat_index, thread]))
        roles = (Role.REGISTER, Role.THREAD)
        for role, place in zip(roles, places, strict=True):
            if place.lo < 0 and (least := minimum(place)) < 0:
                raise Error(f"the fragment puts an element in {role} {least}")
        outputs = tuple(output_axis(r.value, p, role=r) for r, p in zip(roles, places, strict=True))
        forward = Layout((*axes, Axis("rep", self.copies)), outputs, places)
        back, preimages = invert(forward)
        back = back.derived(out_axes=axes, expressions=back.expressions[:-1])
        if preimages is not ONE:
            _require_one_element_a_register(forward, back)
        elif forward.points == back.points:
            back = back.derived(mask=ONE)
        return back

    def warnings(self) -> Sequence[str]:
        return ()

    def story(self, index: Sequence[int] | None = None) -> Story:
        names = [f"index[{i}]" for i in range(len(self.index))] if self.index[1:] else ["index"]
        values = dict(zip(names, self.index, strict=False))
        values |= {} if self.thread is None else {"thread": self.thread + self.first_thread}
        statements, results = listing(simplify_all(list(values.values())))
        lines = [*statements, *map("{} = {}".format, values, results)]
        if self.copies > 1:
            held = "addends, which a reduction has yet to sum" if self.partial else "copies"
            lines.append(f"rep counts each element's {self.copies:,} {held}.")
        if self.thread is None and self.index[1:]:
            sizes = shape_text(self.sizes(1))
            lines.append(f"The offset is row-major in the index, whose later sizes are {sizes}.")
        kind = "Layout" if self.thread is None else "Fragment"
        return Story((Section(f"As a {kind} of TileLang", tuple(lines)),))


def _require_one_element_a_register(forward: Layout, back: Layout) -> None:
    itself = forward.derived(out_axes=back.out_axes, expressions=forward.variables[:-1])
    verdict = same_function(itself, forward.then(back))
    if verdict.status == "unknown":
        raise CannotTell("cannot tell whether the fragment gives each element its own register")
    if verdict.witness and verdict.values:
        register, thread = forward(*verdict.witness) or ()
        raise Error(
            f"the fragment puts the elements {verdict.values[1]} and {verdict.values[0]} both in "
            f"register {register} of thread {thread}"
        )


def unused_digits(thread: UOp, shape: Sequence[int], copies: int) -> UOp:
    """The index that TileLang infers: the digits that do not choose the thread, row-major."""
    variables = coordinates(shape)
    strides = find_strides(thread, [*variables, copy_number(copies)])
    if strides is None or not is_arithmetic(thread):
        raise CannotTell(
            "cannot tell which index TileLang infers for a thread that is no sum of digits",
            hint="give forward_index_fn, or paste what print(fragment) shows",
        )
    digits: list[UOp] = []
    sizes: list[int] = []
    for variable, modes in zip(variables, strides.modes, strict=False):
        major_first = modes[::-1]
        own = unflatten(variable, [mode.size for mode in major_first])
        digits += [digit for digit, mode in zip(own, major_first, strict=True) if not mode.stride]
        sizes += [mode.size for mode in major_first if not mode.stride]
    return flatten(digits, sizes)
