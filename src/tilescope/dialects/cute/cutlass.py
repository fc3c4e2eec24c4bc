"""What kernels take from CUTLASS beside CuTe: constants, tags, element types and strides."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tilescope.core.dtypes import find_dtype
from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import Composed, CuteLayout, make_layout
from tilescope.dialects.cute.algebra.tuples import ONE, Static, text
from tilescope.dialects.cute.cpp_pointers import element_type
from tilescope.dialects.cute.operations import LAYOUT_FUNCTIONS
from tilescope.errors import CannotTell, Error
from tilescope.interpreter.calls import Builtin
from tilescope.interpreter.program import Scalar, Vocabulary, describe, integer
from tilescope.interpreter.values import PointerTo, known, tolerant
from tilescope.syntax.arithmetic import SCALARS

_CONSTANTS = {
    "NumThreadsPerWarp": 32,
    "NumThreadsPerWarpGroup": 128,
    "NumWarpsPerWarpGroup": 4,
    "NumThreadsPerHalfWarp": 16,
    "NumThreadsPerQuad": 4,
    "NumThreadsPerQuadPair": 8,
    "float_ue4m3_t": Scalar("f8e4m3", 8),
    **{f"type_erased_dynamic_float{bits}_t": Scalar(f"b{bits}", bits) for bits in (4, 6, 8)},
}
_EXTENTS = {
    **{name: ["MNK".index(x) for x in name] for name in ("M", "N", "K", "MN", "MK", "KN", "MNK")},
    "Row": [0],
    "Column": [1],
    "Count": [0, 1, 2],
}
_TRANSPOSED = {"RowMajor": "ColumnMajor", "ColumnMajor": "RowMajor"}
_TAG = re.compile(
    r"Sm(?:50|6[01]|7[025]|8[069]|90|10[013]|120)|(?:Row|Column)Major|OpClass[A-Z]\w+"
    r"|Kernel(?:(?:PtrArray)?Tma|CpAsync|Multistage|ScheduleAuto)\w*|StageCountAuto"
    r"|(?:PtrArray)?TmaWarpSpecialized(?:Cooperative|Pingpong)?|EpilogueTileAuto"
)


@dataclass(frozen=True)
class TypeTag:
    """An empty struct that only selects, such as `arch::Sm90` or `layout::RowMajor`."""

    name: str

    def __str__(self) -> str:
        return self.name


def named(name: str) -> Any:
    """A tag, or an element type that C++ itself does not have."""
    if _TAG.fullmatch(name):
        return TypeTag(name)
    if packed := re.fullmatch(r"__nv_fp8x([24])_(e4m3|e5m2)", name):
        return Scalar(f"f8{packed[2]}x{packed[1]}", 8 * int(packed[1]))
    if re.fullmatch(r"(?:__)?nv_bfloat162", name):
        return Scalar("bf16x2", 32)
    is_type = name.endswith("_t") or re.fullmatch(r"(?:float|double|(?:__)?half)[24]", name)
    dtype = find_dtype(name) if is_type and "::" not in name else None
    return None if name in SCALARS else dtype and Scalar(*dtype)


def _capability(tag: TypeTag) -> int:
    if not tag.name.startswith("Sm"):
        raise Error(f"{tag} is not an architecture, such as cutlass::arch::Sm90")
    return int(tag.name[2:])


def _transposed(tag: Any) -> TypeTag:
    if (name := _TRANSPOSED.get(str(tag))) is None:
        raise Error(f"expected RowMajor or ColumnMajor, not {describe(tag)}")
    return TypeTag(name)


def _in_layout_namespace(name: str, function: Builtin) -> Any:
    """`layout` is CuTe's function and CUTLASS's namespace."""
    if function.name != "layout":
        raise Error(f"{function.name} has no member {name!r}")
    return TypeTag(name) if name in _TRANSPOSED else Builtin(name, None, _transposed)


def bits_of(kind: Any) -> int:
    return element_type(kind).bits


def stride_for(operand: str, tag: Any) -> Any:
    """`TagToStrideA_t` and its kin: over (M, K, L), (N, K, L) or (M, N, L). A stride stays."""
    inner = tag.element if isinstance(tag, PointerTo) else tag
    if not isinstance(inner, TypeTag):
        return tag
    if not inner.name.endswith("Major"):
        raise Error(f"expected RowMajor or ColumnMajor, not {inner}")
    wide = SCALARS["int64_t"]
    matrix = (wide, ONE) if (inner.name == "RowMajor") != (operand == "B") else (ONE, wide)
    return (*matrix, wide) if inner is tag else PointerTo((*matrix, Static(0)))


def is_major(mode: int, stride: Any) -> bool:
    """Whether the type says that this mode starts with a stride of 1."""
    stride = stride.element if isinstance(stride, PointerTo) else stride
    stride = stride.stride if isinstance(stride, CuteLayout) else stride
    if not isinstance(stride, tuple):
        raise Error(f"expected a Stride<...>, not {describe(stride)}")
    return tuples.is_constant(tuples.leaves(tuples.at_path(stride, [mode]))[0], 1)


def _packed_stride(kinds: Any, extents: Any) -> tuple[int, ...]:
    """`make_cute_packed_stride` of a matrix, or of a batch of them."""
    flat = isinstance(kinds, tuple) and tuples.depth(kinds) == 1 and len(kinds) in (2, 3)
    if not flat or is_major(0, kinds) == is_major(1, kinds) or len(extents) != 3:
        raise Error(f"only a matrix's packed stride is known, not that of {text(kinds)}")
    rows, columns, batches = map(integer, extents)
    packed = (ONE, rows) if is_major(0, kinds) else (columns, ONE)
    batch = rows * columns if batches > 1 else 0
    return (*packed, *(kind if isinstance(kind, Static) else batch for kind in kinds[2:]))


def _epilogue_tile(element: Any, given: Any, schedule: Any, tile: Any) -> Any:
    """`sm90_compute_tile_shape_or_override`, of a flat tile."""
    if isinstance(given, tuple):
        return given
    if tuples.depth(tile) != 1 or "TmaWarpSpecialized" not in str(schedule):
        raise Error(f"the epilogue's tile for {text(tile)} and {schedule} is not modelled")
    shared = "Cooperative" in schedule.name
    wide = not shared and bits_of(element) == 8 and tile[1] % 64 == 0
    columns = math.gcd(min(64 if wide else 32, tile[1]), tile[1])
    return tuples.static((min(128 if shared else 64, tile[0]), columns))


@tolerant
def _cluster_shape(stated: Any, launched: Any = None) -> Any:
    """`select_cluster_shape`: a static shape stands, whatever the launch says."""
    if not tuples.is_static(known(stated)):
        raise Error("a cluster's shape that only the launch decides is not followed")
    return stated


def _staged(stages: Any, atom: Any, tile: Any, stride: Any) -> Any:
    """`get_smem_layout`. A layout in the place of a stride is that of reordered weights."""
    count = Static(integer(stages))
    if isinstance(stride, CuteLayout):
        raise CannotTell("the shared layout of a reordered operand is not modelled")
    order = tuples.static((2, 1, 3) if is_major(0, stride) else (1, 2, 3))
    return LAYOUT_FUNCTIONS["tile_to_shape"](atom, (*tile, count), order)


def _unpacked(kind: Any) -> Any:
    """In memory, a 6-bit float takes a byte."""
    return Scalar("b8", 8) if isinstance(kind, Scalar) and kind.name.startswith("f6") else kind


def _swizzle_portion(form: Any) -> Any:
    return form.outer if isinstance(form, Composed) else Swizzle(0, 4, 3)


def _of_integers(function: Callable[[int, int], int]) -> Callable[[Any, Any], int]:
    return lambda a, b: int(function(integer(a), integer(b)))


def _alignment(form: Any) -> int:
    swizzle = form if isinstance(form, Swizzle) else _swizzle_portion(form)
    return 1 << swizzle.bits + swizzle.base + abs(swizzle.shift)


def _major_test(mode: int, kind: Any) -> Any:
    return lambda stride=kind: is_major(mode, stride)


def _major(operand: str, tag: Any) -> str:
    return "MN" if is_major(0, stride_for(operand, tag)) else "K"


def _major_in_memory(operand: str, element: Any, tag: Any) -> str:
    """wgmma cannot transpose tf32 or bytes."""
    is_fixed = element_type(element).name == "tf32" or bits_of(element) <= 8
    return "K" if is_fixed else _major(operand, tag)


@dataclass(frozen=True)
class Extents:
    """`GemmShape<M, N, K>` or `MatrixShape<rows, columns>`."""

    sizes: tuple[int, ...]

    @staticmethod
    def of(*sizes: Any) -> "Extents":
        return Extents(tuple(integer(size) for size in sizes))

    def product(self, modes: Sequence[int]) -> int:
        return math.prod(size for at, size in enumerate(self.sizes) if at in modes)


def _subbyte(bits: Any, signed: Any = True) -> Scalar:
    return Scalar(f"{'i' if signed else 'u'}{integer(bits)}", int(bits))


CUTLASS = Vocabulary(
    functions={
        "get_swizzle_portion": _swizzle_portion,
        "alignment_for_swizzle": _alignment,
        "bits_to_bytes": lambda bits: -(-integer(bits) // 8),
        "make_cute_packed_stride": _packed_stride,
        "make_internal_packed_stride": _packed_stride,
        **{
            f"{kind}_{f.__name__}": _of_integers(f)
            for kind in ("const", "fast")
            for f in (min, max)
        },
        "round_nearest": _of_integers(lambda a, b: tuples.ceil_div(a, b) * b),
        "select_cluster_shape": _cluster_shape,
        "get_gmem_layout": lambda shape, stride: (
            stride if isinstance(stride, CuteLayout) else make_layout(shape, stride)
        ),
    },
    templates={
        **{f"TagToStride{x}{end}": partial(stride_for, x) for x in "ABC" for end in ("", "_t")},
        **{f"gmma_ss_tag_to_major_{x}": partial(_major_in_memory, x) for x in "AB"},
        **{
            f"{name}_{x}": partial(_major, x)
            for x in "AB"
            for name in ("gmma_rs_tag_to_major", "tag_to_umma_major")
        },
        "get_smem_layout": lambda stages: partial(_staged, stages),
        "LayoutTranspose": _transposed,
        "get_unpacked_element_type": _unpacked,
        "log2_down": lambda n: Static(integer(n).bit_length() - 1),
        "log2_up": lambda n: Static((integer(n) - 1).bit_length()),
        "is_pow2": lambda n: Static(integer(n).bit_count() < 2),
        "is_major": lambda mode, kind=None: _major_test(integer(mode), kind),
        "sm90_compute_tile_shape_or_override": _epilogue_tile,
        **dict.fromkeys(["GemmShape", "MatrixShape"], Extents.of),
        "is_m_major": partial(_major_test, 0),
        "is_n_major": partial(_major_test, 1),
        "is_mn_major": partial(_major_test, 0),
        "is_k_major": partial(_major_test, 1),
        "sizeof_bits": lambda kind: Static(bits_of(kind)),
        "sizeof_bits_v": bits_of,
        "sizeof_bytes": lambda kind: Static(-(-bits_of(kind) // 8)),
        "integer_subbyte": _subbyte,
        **{
            f"{sign}int_{unit}{end}": lambda n, bits=bits, sign=sign: _subbyte(
                integer(n) * bits, not sign
            )
            for sign in ("", "u")
            for unit, bits in (("bit", 1), ("byte", 8))
            for end in ("", "_t")
        },
    },
    constants=_CONSTANTS,
    attributes={
        Extents: {f"k{name}": partial(Extents.product, modes=at) for name, at in _EXTENTS.items()},
        TypeTag: {"kMinComputeCapability": _capability},
        Builtin: {x: partial(_in_layout_namespace, x) for x in (*_TRANSPOSED, "LayoutTranspose")},
    },
    namespaces=(
        "cutlass",
        "arch",
        "layout",
        "gemm",
        "collective",
        "detail",
        "platform",
        "epilogue",
        "fusion",
    ),
)
