"""Gluon's layout classes: which encoding each one makes, and from which arguments.

>>> swizzle = construct("SwizzledSharedLayout", [8, 1], {"max_phase": 8, "order": [1, 0]})
>>> swizzle.kind, swizzle["maxPhase"]
('swizzled_shared', 8)
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tilescope.core.axes import shape_text
from tilescope.core.dtypes import DType
from tilescope.dialects.triton.encodings.encoding import Encoding, Spelling, checked, cluster_bases
from tilescope.dialects.triton.encodings.lower import own_shape
from tilescope.dialects.triton.encodings.releases import modern
from tilescope.dialects.triton.encodings.tile import Tile
from tilescope.errors import CannotTell, Error, did_you_mean, quoted


class Constructor(NamedTuple):
    kind: str
    arguments: Mapping[str, str]
    """Each argument, in order, and its key in the encoding. `a,b` is a pair of keys."""
    module: str = "gl."
    defaults: Mapping[str, Any] = {}
    """Those that the attribute does not have."""


def _arguments(text: str) -> dict[str, str]:
    pairs = (word.partition("=") for word in text.split())
    return {name: key or name for name, _, key in pairs}


_CGA = "cga_layout=CGALayout"
# fmt: off
CONSTRUCTORS = {
    "BlockedLayout": Constructor("blocked", _arguments(
        "size_per_thread=sizePerThread threads_per_warp=threadsPerWarp warps_per_cta=warpsPerCTA "
        f"order {_CGA}")),
    "SliceLayout": Constructor("slice", _arguments("dim parent")),
    "DistributedLinearLayout": Constructor("linear", _arguments(
        "reg_bases=register lane_bases=lane warp_bases=warp block_bases=block shape")),
    "DotOperandLayout": Constructor("dot_op", _arguments(
        "operand_index=opIdx parent k_width=kWidth")),
    "NVMMADistributedLayout": Constructor("nvidia_mma", _arguments(
        "version=versionMajor,versionMinor warps_per_cta=warpsPerCTA instr_shape=instrShape "
        f"{_CGA}")),
    "AMDMFMALayout": Constructor("amd_mfma", _arguments(
        "version instr_shape=instrShape transposed=isTransposed warps_per_cta=warpsPerCTA "
        f"element_bitwidth=elementBitWidth tiles_per_warp=tilesPerWarp {_CGA}"), "gl.amd."),
    "AMDWMMALayout": Constructor("amd_wmma", _arguments(
        "version transposed=isTranspose warp_bases=warp reg_bases=register instr_shape=instrShape "
        f"{_CGA} rank"), "gl.amd."),
    "SwizzledSharedLayout": Constructor("swizzled_shared", _arguments(
        f"vec per_phase=perPhase max_phase=maxPhase order {_CGA}")),
    "NVMMASharedLayout": Constructor("nvmma_shared", _arguments(
        "swizzle_byte_width=swizzlingByteWidth element_bitwidth=elementBitWidth rank transposed "
        f"fp4_padded=fp4Padded {_CGA}")),
    "PaddedSharedLayout": Constructor("padded_shared", _arguments(
        "interval_padding_pairs=padding offset_bases=offset cga_layout=block shape")),
    "SharedLinearLayout": Constructor("shared_linear", _arguments(
        "offset_bases=offset block_bases=block alignment")),
    "PartitionedSharedLayout": Constructor("partitioned_shared", _arguments(
        "num_partitions=numPartitions num_groups=numGroups partition_dim=partitionDim "
        "partition_layout=partitionLayout"), "gl.amd.cdna5."),
    "TensorMemoryLayout": Constructor("tensor_memory_encoding", _arguments(
        f"block=blockM,blockN col_stride=colStride {_CGA} two_ctas=twoCTAs fp4_padded=fp4Padded"),
        "gl.nvidia.blackwell."),
    "TensorMemoryScalesLayout": Constructor("tensor_memory_scales_encoding", _arguments(
        f"{_CGA} block_rep_order=blockRepOrder"), "gl.nvidia.blackwell."),
    "MBarrierLayout": Constructor("swizzled_shared", _arguments(_CGA),
        defaults={"vec": 1, "perPhase": 1, "maxPhase": 1, "order": [0]}),
}
# fmt: on
UNDECIDED = ("AutoLayout", "CoalescedLayout")

_EARLIER_KEYWORDS = _arguments(
    "ctas_per_cga=CTAsPerCGA cta_split_num=CTASplitNum cta_order=CTAOrder "
    "warps_per_cta=warpsPerCTA block_bases=block unpacked"
)


def construct(
    name: str, positional: Sequence[Any], keywords: Mapping[str, Any], dtype: DType | None = None
) -> Encoding:
    if name in UNDECIDED:
        hint = "compile the kernel and read its TTGIR, in which the compiler has chosen one"
        raise CannotTell(f"{name} leaves the layout to the compiler", hint=hint)
    kind, arguments, _, defaults = CONSTRUCTORS[name]
    keys = {**_EARLIER_KEYWORDS, **arguments}
    given = dict(defaults)
    for argument, value in _bound(name, positional, keywords).items():
        parts = keys[argument].split(",")
        if len(parts) > 1 and (not isinstance(value, list | tuple) or len(value) != len(parts)):
            raise Error(f"{argument} must be a list of {len(parts)} integers")
        if value is not None:
            given.update(zip(parts, value if len(parts) > 1 else [value], strict=True))
    places = {
        key: Spelling(argument) for argument in arguments for key in keys[argument].split(",")
    }
    shape = given.pop("shape", None)
    encoding = Encoding(kind, modern(kind, given, dtype), places=places)
    if kind == "padded_shared" and "block_bases" not in keywords and encoding["block"]:
        encoding = _with_cluster(encoding)
    _require_shape(encoding, shape)
    return encoding


def _with_cluster(padded: Encoding) -> Encoding:
    """Gluon's `cga_layout` counts in CTAs, but the attribute's `block` counts in elements."""
    tile = Tile(padded.rank or 1, "offset", "block")
    tile.arrange(offset=padded["offset"])
    tile.arrange(block=checked("cga_layout", cluster_bases, padded["block"]))
    return Encoding(padded.kind, {"padding": padded["padding"], **tile.bases})


def _bound(name: str, positional: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    arguments = CONSTRUCTORS[name].arguments
    takes = f"it takes ({', '.join(arguments)})"
    if len(positional) > len(arguments):
        raise Error(f"{name} is given {len(positional)} arguments", hint=takes)
    bound = dict(zip(arguments, positional, strict=False))
    for keyword in keywords:
        if keyword in bound:
            raise Error(f"{name} is given {keyword} twice")
        if keyword not in arguments and keyword not in _EARLIER_KEYWORDS:
            hint = did_you_mean(keyword, arguments) or takes
            raise Error(f"{name} has no argument {quoted(keyword)}", hint=hint)
    return bound | dict(keywords)


def _require_shape(encoding: Encoding, stated: Any) -> None:
    if stated is None or (own := own_shape(encoding)) is None:
        return
    if not isinstance(stated, list | tuple) or tuple(stated) != own:
        raise Error(f"the bases cover {shape_text(own)}, which is not the shape given with them")
