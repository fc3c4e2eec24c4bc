"""Composable Kernel's descriptors in Python, under the names of the pytensor package.

>>> rows = make_naive_tensor_descriptor([8, 4], [4, 1])
>>> swizzled = transform_tensor_descriptor(rows, [make_xor_transform([8, 4])], [[0, 1]], [[0, 1]])
>>> swizzled.calculate_offset([1, 0]), swizzled.get_top_dimension_hidden_ids()
(5, [3, 4])

Where pytensor and CK's C++ differ, this follows the C++. Descriptors, adaptors and distributions
are accepted wherever tilescope takes a layout.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from tilescope.dialects.ck.descriptor import (
    TensorAdaptor,
    TensorDescriptor,
    chain_tensor_adaptors,
    make_cluster_descriptor,
    make_naive_tensor_descriptor,
    make_naive_tensor_descriptor_aligned,
    make_naive_tensor_descriptor_packed,
    make_naive_tensor_descriptor_with_offset,
    make_single_stage_tensor_adaptor,
    pad_tensor_view,
    transform_tensor_descriptor,
)
from tilescope.dialects.ck.distribution import (
    TileDistribution,
    make_embed_tile_distribution_encoding,
    make_reduce_tile_distribution_encoding,
    make_static_tile_distribution,
    make_tile_distribution_encoding,
)
from tilescope.dialects.ck.transforms import (
    EmbedTransform,
    FreezeTransform,
    InsertTransform,
    LeftPadTransform,
    MergeTransform,
    ModuloTransform,
    MultiIndex,
    OffsetTransform,
    PadTransform,
    PassThroughTransform,
    ReplicateTransform,
    RightPadTransform,
    SliceTransform,
    UnmergeTransform,
    XorTransform,
    whole,
)

__all__ = [
    "EmbedTransform", "MergeTransform", "MultiIndex", "OffsetTransform", "PadTransform",
    "PassThroughTransform", "ReplicateTransform", "TensorAdaptor", "TensorCoordinate",
    "TensorDescriptor", "TileDistribution", "UnmergeTransform", "XorTransform",
    "chain_tensor_adaptors", "coordinate_has_valid_offset", "make_cluster_descriptor",
    "make_embed_tile_distribution_encoding", "make_embed_transform", "make_freeze_transform",
    "make_insert_transform", "make_left_pad_transform", "make_merge_transform",
    "make_modulo_transform", "make_naive_tensor_descriptor", "make_naive_tensor_descriptor_aligned",
    "make_naive_tensor_descriptor_packed", "make_naive_tensor_descriptor_with_offset",
    "make_offset_transform", "make_pad_transform", "make_pass_through_transform",
    "make_reduce_tile_distribution_encoding", "make_replicate_transform",
    "make_right_pad_transform", "make_single_stage_tensor_adaptor", "make_slice_transform",
    "make_static_tile_distribution", "make_tensor_coordinate", "make_tile_distribution_encoding",
    "make_tuple", "make_unmerge_transform", "make_xor_transform", "move_tensor_coordinate",
    "number", "pad_tensor_view", "sequence", "transform_tensor_descriptor",
]  # fmt: skip

make_embed_transform = EmbedTransform
make_freeze_transform = FreezeTransform
make_insert_transform = InsertTransform
make_left_pad_transform = LeftPadTransform
make_merge_transform = MergeTransform
make_modulo_transform = ModuloTransform
make_offset_transform = OffsetTransform
make_pad_transform = PadTransform
make_pass_through_transform = PassThroughTransform
make_replicate_transform = ReplicateTransform
make_right_pad_transform = RightPadTransform
make_slice_transform = SliceTransform
make_unmerge_transform = UnmergeTransform
make_xor_transform = XorTransform


def make_tuple(*args: object) -> tuple[object, ...]:
    return args


def number(value: int) -> int:
    return whole(value, "a number")


def sequence(*values: int) -> list[int]:
    return list(values)


@dataclass
class TensorCoordinate:
    descriptor: TensorDescriptor
    index: MultiIndex

    def get_index(self) -> MultiIndex:
        return self.index.copy()

    def get_offset(self) -> int:
        return self.descriptor.calculate_offset(self.index)


def make_tensor_coordinate(
    tensor_desc: TensorDescriptor, idx_top: Iterable[int]
) -> TensorCoordinate:
    return TensorCoordinate(tensor_desc, MultiIndex(len(tensor_desc.top), idx_top))


def move_tensor_coordinate(
    tensor_desc: TensorDescriptor, coord: TensorCoordinate, coord_step: Iterable[int]
) -> None:
    """Move `coord` in place."""
    steps = MultiIndex(len(tensor_desc.top), coord_step)
    coord.index[:] = [at + step for at, step in zip(coord.index, steps, strict=True)]


def coordinate_has_valid_offset(tensor_desc: TensorDescriptor, coord: TensorCoordinate) -> bool:
    """Whether `coord` is inside the lengths, and is not padding."""
    pairs = zip(coord.index, tensor_desc.get_lengths(), strict=True)
    return all(0 <= at < length for at, length in pairs) and all(tensor_desc.follow(coord.index)[1])
