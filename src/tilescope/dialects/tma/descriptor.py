"""The arguments of `cuTensorMapEncodeTiled`, and the rules that cuda.h (13.0) sets for them."""

from collections.abc import Iterator
from typing import NamedTuple

from tilescope.core.dtypes import DType, dtype_named

# Each enumeration in the order of its values, without the prefix CU_TENSOR_MAP_.
FORMATS = {
    "UINT8": "u8", "UINT16": "u16", "UINT32": "u32", "INT32": "i32", "UINT64": "u64",
    "INT64": "i64", "FLOAT16": "f16", "FLOAT32": "f32", "FLOAT64": "f64", "BFLOAT16": "bf16",
    "FLOAT32_FTZ": "f32", "TFLOAT32": "tf32", "TFLOAT32_FTZ": "tf32",
    "16U4_ALIGN8B": "u4", "16U4_ALIGN16B": "u4", "16U6_ALIGN16B": "u6",
}  # fmt: skip
SWIZZLE_SPANS = {
    "NONE": 0, "32B": 32, "64B": 64, "128B": 128,
    "128B_ATOM_32B": 128, "128B_ATOM_32B_FLIP_8B": 128, "128B_ATOM_64B": 128,
}  # fmt: skip
ENUMERATIONS = {
    "format": ("DATA_TYPE", tuple(FORMATS)),
    "interleave": ("INTERLEAVE", ("NONE", "16B", "32B")),
    "swizzle": ("SWIZZLE", tuple(SWIZZLE_SPANS)),
    "promotion": ("L2_PROMOTION", ("NONE", "L2_64B", "L2_128B", "L2_256B")),
    "fill": ("FLOAT_OOB_FILL", ("NONE", "NAN_REQUEST_ZERO_FMA")),
}
MOST_DIMENSIONS = 5
_PADDED_SWIZZLES = {
    "16U4_ALIGN16B": ("NONE", "128B", "128B_ATOM_32B"),
    "16U6_ALIGN16B": ("NONE", "128B", "128B_ATOM_32B", "128B_ATOM_64B"),
}
_LARGEST_BOX = 256

Values = tuple[int | None, ...]


class TensorMap(NamedTuple):
    """Lists are cut to the rank, with dimension 0 the fastest. None is what is left open."""

    format: int
    rank: int
    sizes: Values
    strides: Values
    """In bytes, of the dimensions from 1 on."""
    box: tuple[int, ...]
    element_strides: tuple[int, ...]
    swizzle: int
    interleave: int = 0
    promotion: int | None = 0
    fill: int | None = 0
    address: int | None = None
    own_address: int | None = None

    def word(self, field: str) -> str:
        return ENUMERATIONS[field][1][getattr(self, field) or 0]

    @property
    def dtype(self) -> DType:
        return dtype_named(FORMATS[self.word("format")])

    @property
    def row_bits(self) -> int:
        return self.box[0] * self.dtype.bits

    @property
    def unchecked(self) -> list[str]:
        parts = {
            "the address": [self.address],
            "globalDim": self.sizes,
            "globalStrides": self.strides,
            "l2Promotion": [self.promotion],
            "oobFill": [self.fill],
        }
        return [name for name, values in parts.items() if None in values]


def broken_rules(tensor_map: TensorMap) -> list[str]:
    """A sentence for each: the value, the rule, and what to change."""
    if senseless := list(_senseless(tensor_map)):
        return senseless
    return [rule for part in (_tensor, _box, _modes, _packed) for rule in part(tensor_map)]


def _senseless(m: TensorMap) -> Iterator[str]:
    """Faults that leave the other rules without meaning."""
    if not 1 <= m.rank <= MOST_DIMENSIONS:
        yield f"the rank is {m.rank}, but must be 1 to {MOST_DIMENSIONS}: merge dimensions"
    for field, (prefix, words) in ENUMERATIONS.items():
        if not 0 <= (value := getattr(m, field) or 0) < len(words):
            yield f"{field} is {value}, but CU_TENSOR_MAP_{prefix}_* are 0 to {len(words) - 1}"


def _tensor(m: TensorMap) -> Iterator[str]:
    unit = 32 if m.word("interleave") == "32B" or m.word("format") in _PADDED_SWIZZLES else 16
    if m.own_address and m.own_address % 64:
        yield (
            f"the descriptor lies at {m.own_address:#x}, but must be aligned to 64 bytes: "
            "declare it alignas(64)"
        )
    if m.address and m.address % unit:
        yield (
            f"the global address {m.address:#x} must be a multiple of {unit}, and is "
            f"{m.address % unit} bytes past one: start the tensor at an aligned element"
        )
    for i, size in enumerate(m.sizes):
        if size is not None and not 1 <= size <= 1 << 32:
            change = "split the dimension" if size > 0 else "an empty tensor needs no descriptor"
            yield f"globalDim[{i}] is {size}, but must be 1 to 2^32: {change}"
    for i, stride in enumerate(m.strides, 1):
        what = f"the stride of dimension {i} in globalStrides is {stride} bytes"
        if stride is not None and not 0 <= stride < 1 << 40:
            yield f"{what}, but must be 0 or more, and less than 2^40"
        elif stride and stride % unit:
            yield f"{what}, but must be a multiple of {unit}: pad it to {stride + -stride % unit}"


def _box(m: TensorMap) -> Iterator[str]:
    for i, size in enumerate(m.box):
        if not 1 <= size <= _LARGEST_BOX:
            change = f": use {_LARGEST_BOX} or less, and copy several boxes" if size > 0 else ""
            yield f"boxDim[{i}] is {size}, but must be 1 to {_LARGEST_BOX}{change}"
    for i, step in enumerate(m.element_strides):
        if not 1 <= step <= 8:
            yield f"elementStrides[{i}] is {step}, but must be 1 to 8: 1 copies every element"
    if m.interleave or m.word("format") in _PADDED_SWIZZLES:
        return
    bits, span = m.dtype.bits, SWIZZLE_SPANS[m.word("swizzle")]
    row = f"boxDim[0] is {m.box[0]}, which is {m.row_bits / 8:g} bytes of {m.dtype}"
    if span and m.row_bits > 8 * span:
        wider = next((n for n in (64, 128) if m.row_bits == 8 * n), None)
        yield (
            f"{row}, but the {m.word('swizzle')} swizzle allows at most {span}: "
            f"use {8 * span // bits}" + (f", or the {wider}B swizzle" if wider else "")
        )
    elif m.row_bits % 128:
        rounded = m.box[0] + -m.row_bits % 128 // bits
        yield f"{row}, but must be a multiple of 16 bytes: use {rounded}"


def _modes(m: TensorMap) -> Iterator[str]:
    if m.interleave and m.rank < 3:
        yield f"the rank is {m.rank}, but an interleaved map needs 3 or more: use INTERLEAVE_NONE"
    if m.word("interleave") == "32B" and m.word("swizzle") != "32B":
        yield f"the swizzle is {m.word('swizzle')}, but the 32B interleave needs SWIZZLE_32B"
    if m.fill and "FLOAT" not in m.word("format"):
        yield (
            f"oobFill asks for NaN, which needs a floating-point type, not {m.word('format')}: "
            "use FLOAT_OOB_FILL_NONE"
        )


def _packed(m: TensorMap) -> Iterator[str]:
    name = m.word("format")
    multiple = 128 if name in _PADDED_SWIZZLES else 2 if name == "16U4_ALIGN8B" else 1
    if m.sizes[0] and m.sizes[0] % multiple:
        yield f"globalDim[0] is {m.sizes[0]}, but {name} needs a multiple of {multiple}"
    if name not in _PADDED_SWIZZLES:
        return
    if m.box[0] != 128:
        yield f"boxDim[0] is {m.box[0]}, but {name} needs 128"
    if m.word("swizzle") not in (allowed := _PADDED_SWIZZLES[name]):
        yield f"the swizzle is {m.word('swizzle')}, but {name} needs one of {', '.join(allowed)}"
    if m.interleave and name == "16U6_ALIGN16B":
        yield f"the interleave is {m.word('interleave')}, but {name} needs INTERLEAVE_NONE"
