"""Gluon's layout classes: their fields, and the functions that compute a layout."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from tilescope.core.dtypes import DType
from tilescope.dialects.gluon.values import MadeLayout, Shaped, encoding_of, is_layout
from tilescope.dialects.triton.encodings.constructors import CONSTRUCTORS, construct
from tilescope.dialects.triton.encodings.derived import Pinned, linear, require_known
from tilescope.dialects.triton.encodings.encoding import (
    Encoding,
    checked,
    cluster_bases,
    permutation,
    power_of_two,
    sizes,
)
from tilescope.dialects.triton.encodings.lower import bases_of, own_shape
from tilescope.dialects.triton.encodings.memory import SWIZZLE_ROWS
from tilescope.dialects.triton.encodings.operands import mfma_scales, wmma_scales
from tilescope.dialects.triton.encodings.releases import CLUSTER_KEYS, modern
from tilescope.dialects.triton.encodings.tile import Tile, cluster_of, flattened, per_cta
from tilescope.errors import CannotTell, Error, did_you_mean
from tilescope.interpreter.values import describe, integers, known
from tilescope.ir.bits import bit_count

FAMILIES = {"DistributedLayout": "distributed", "SharedLayout": "shared"}
_CLASS_OF = {made.kind: name for name, made in reversed(CONSTRUCTORS.items())}
_CLASS_OF["generic_linear"] = _CLASS_OF["linear"]


@dataclass(frozen=True)
class LayoutClass:
    name: str


def _class_name(encoding: Encoding) -> str:
    if isinstance(encoding, Pinned):
        raise CannotTell("which class Triton gives a reshaped blocked layout is not modelled")
    return _CLASS_OF[encoding.kind]


def is_instance(kind: LayoutClass, value: Any) -> bool:
    if not is_layout(value):
        return False
    if kind.name in FAMILIES:
        return encoding_of(value).family == FAMILIES[kind.name]
    if kind.name == "MBarrierLayout":
        raise CannotTell("an MBarrierLayout is not told from the SwizzledSharedLayout that it is")
    return _class_name(encoding_of(value)) == kind.name


def _listed(value: Any) -> Any:
    return list(map(_listed, value)) if isinstance(value, tuple | list) else value


def are_alike(a: Any, b: Any) -> bool:
    """Equal, if lists and tuples are not told apart."""
    return bool(_listed(known(a)) == _listed(known(b)))


def fields(encoding: Encoding) -> dict[str, Any]:
    """The arguments of its class, as its object holds them."""
    given, shape = dict(encoding.parameters), own_shape(encoding)
    given |= {"shape": shape, "rank": encoding.rank or 2}
    if encoding.kind == "padded_shared" and shape:
        bases = bases_of(encoding, shape)
        given |= {"offset": bases["offset"], "block": cluster_of(bases, len(shape))}
    elif encoding.kind == "amd_mfma":
        given["tilesPerWarp"] = given["tilesPerWarp"] or [1] * given["rank"]
    found = {}
    for name, keys in CONSTRUCTORS[_class_name(encoding)].arguments.items():
        values = [_listed(given[key]) for key in keys.split(",")]
        found[name] = values if values[1:] else values[0]
    return found


def _field(name: str, layout: Any) -> Any:
    encoding = encoding_of(layout)
    if name == "rank" and encoding.family == "distributed":
        return encoding.rank or 2
    own = fields(encoding)
    if name == "shape" and encoding.kind == "shared_linear":
        return _listed(own_shape(encoding))
    if name == "cga_layout" and encoding.kind in ("slice", "dot_op"):
        bases, dim = _field(name, own["parent"]), own.get("dim")
        if dim is None:
            return _listed(flattened(bases, _field("rank", layout) - 1 - own["operand_index"]))
        return [vector[:dim] + vector[dim + 1 :] for vector in bases]
    if name not in own:
        raise Error(f"{_class_name(encoding)} has no {name}", hint=did_you_mean(name, own))
    return own[name]


ATTRIBUTES = {
    name: partial(_field, name) for made in CONSTRUCTORS.values() for name in made.arguments
}


def are_equal(a: Any, b: Any) -> bool:
    """As Gluon's objects compare: by class and fields, whatever tables they give."""
    if not (is_layout(a) and is_layout(b)):
        return not is_layout(a) and not is_layout(b) and bool(a == b)
    a, b = encoding_of(a), encoding_of(b)
    if a is b or _class_name(a) != _class_name(b):
        return a is b
    return all(map(are_equal, fields(a).values(), fields(b).values()))


def _with_identity_for(
    interval_padding_pairs: Any, shape: Any, order: Any, cga_layout: Any = ()
) -> Encoding:
    shape, order = checked("shape", sizes, shape), checked("order", permutation, order)
    cluster = checked("cga_layout", cluster_bases, cga_layout or ())
    if any(len(other) != len(shape) for other in (order, *cluster)):
        raise Error("shape, order and cga_layout must be for the same rank")
    if not cluster:
        given = {"padding": interval_padding_pairs, "order": order, "shape": shape}
        return Encoding("padded_shared", given)
    tile = Tile(len(shape), "offset", "block").fit(order, shape, cluster)
    return Encoding("padded_shared", {"padding": interval_padding_pairs, **tile.bases})


def _get_default_for(
    block_shape: Any,
    dtype: Any,
    transposed: bool = False,
    fp4_padded: bool = False,
    cga_layout: Any = None,
) -> Shaped:
    """The widest swizzle that the contiguous dimension fills."""
    shape = checked("block_shape", sizes, block_shape)
    if not isinstance(dtype, DType):
        raise Error(f"dtype must be a type such as gl.float16, not {describe(dtype)}")
    share = per_cta(shape, checked("cga_layout", cluster_bases, cga_layout or ()))
    contiguous = share[0 if transposed else -1]
    width = min(contiguous * (1 + fp4_padded) * dtype.bits // 8, 128)
    if width < 32 or math.prod(share) // contiguous < SWIZZLE_ROWS:
        width = 0
    arguments = (width, dtype.bits, len(shape), transposed, fp4_padded, cga_layout)
    return MadeLayout(construct("NVMMASharedLayout", arguments, {}), shape, dtype)


def barrier_layout(num_ctas: Any, two_cta: bool = False) -> Shaped:
    """One barrier for each CTA, or for each pair of them."""
    count = checked("num_ctas", power_of_two, num_ctas) // (1 + bool(two_cta))
    if not count:
        raise Error("a barrier for two CTAs needs an even num_ctas")
    steps = [[0]] * bool(two_cta) + [[1 << bit] for bit in range(bit_count(count))]
    return MadeLayout(construct("MBarrierLayout", [steps], {}), (count,))


def _to_linear_layout(layout: Any, shape: Any) -> Shaped:
    encoding, whole = encoding_of(layout), integers(shape, "the shape")
    require_known(encoding, whole)
    is_listed = "register" in encoding.parameters and encoding.kind != "amd_wmma"
    if encoding.family == "distributed" and (not is_listed or isinstance(encoding, Pinned)):
        encoding = linear(bases_of(encoding, whole))
    elif encoding.kind in ("swizzled_shared", "nvmma_shared"):
        encoding = Encoding("shared_linear", bases_of(encoding, whole[-(encoding.rank or 0) :]))
    return MadeLayout(encoding, whole)


def _mfma_scales(dot_operand_layout: Any, shape: Any, scale_factor: Any = 32) -> Encoding:
    if scale_factor != 32:
        raise Error("scale_factor must be 32")
    return mfma_scales(encoding_of(dot_operand_layout), checked("shape", sizes, shape))


def _wmma_scales(dot_operand_layout: Any, shape: Any, scale_factor: Any = 32) -> Encoding:
    operand = encoding_of(dot_operand_layout)
    return wmma_scales(operand, checked("shape", sizes, shape), scale_factor)


def _partitioned_operands(
    block_m: int,
    block_n: int,
    original_layout_a: Any,
    original_layout_b: Any,
    num_warps: int,
    instr_shape: Any,
    a_transposed: bool = False,
    b_transposed: bool = False,
    slice_m: int | None = None,
    slice_n: int | None = None,
    transposed: bool = True,
) -> tuple[Encoding, ...]:
    """A's and B's buffers in two partitions each, and a wmma whose warps take turns at them."""
    instruction = checked("instr_shape", sizes, instr_shape)
    blocks, slices = (block_m, block_n), (slice_m or block_m, slice_n or block_n)
    sides = instruction[1::-1] if transposed else instruction[:2]
    tall, wide = (
        checked("a slice", power_of_two, s) // n for s, n in zip(slices, sides, strict=True)
    )
    if num_warps not in (4, 8) or tall < 4 or wide < 2:
        raise Error("this needs 4 or 8 warps, and slices of at least 4 by 2 instructions")
    # A slice is 4 by 2 pieces. A warp holds whole pieces.
    tile = Tile(2, "register")
    tile.grow([1, 0], (tall // 4, wide // 2))
    registers, warps = tile.bases["register"], [(tall // 2, wide // 2), (tall // 4, 0)]
    (warps if num_warps == 8 else registers).append((tall // 2, 0))
    buffers = []
    dims = int(a_transposed), int(not b_transposed)
    originals = original_layout_a, original_layout_b
    for layout, dim, block, size in zip(originals, dims, blocks, slices, strict=True):
        own = {
            key: _field(key, layout) for key in ("interval_padding_pairs", "shape", "cga_layout")
        }
        own["shape"][dim] //= 2 * checked("a block", power_of_two, block // size)
        piece = _with_identity_for(order=[1, 0], **own)
        buffers.append(construct("PartitionedSharedLayout", [2, block // size, dim, piece], {}))
    return *buffers, construct("AMDWMMALayout", [3, transposed, warps, registers, instruction], {})


def make_cga_layout(ctas_per_cga: Any, cta_split_num: Any, cta_order: Any) -> Any:
    given = dict(zip(CLUSTER_KEYS, (ctas_per_cga, cta_split_num, cta_order), strict=True))
    return _listed(modern("blocked", given)["CGALayout"])


def _left_to_the_compiler(*_: Any, **__: Any) -> None:
    hint = "print the layout with gl.static_print, or read the kernel's TTGIR"
    raise CannotTell("Triton finds this layout by a search that is not modelled", hint=hint)


STATIC_METHODS: dict[str, tuple[str, Callable[..., Any]]] = {
    "with_identity_for": ("PaddedSharedLayout", _with_identity_for),
    "get_default_for": ("NVMMASharedLayout", _get_default_for),
    "multicta": ("MBarrierLayout", barrier_layout),
}
HELPERS: dict[str, Callable[..., Any]] = {
    "to_linear_layout": _to_linear_layout,
    "get_mfma_scale_layout": _mfma_scales,
    "get_wmma_scale_layout": _wmma_scales,
    "make_partitioned_dot_layouts": _partitioned_operands,
    "compute_efficient_padded_shared_layout": _left_to_the_compiler,
}
