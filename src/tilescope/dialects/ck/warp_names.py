"""The ways that CK text names a warp GEMM: by an alias, by the dispatcher, or part by part."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import Any

from tilescope.core.gpus import Target
from tilescope.dialects.amd.instructions import CDNA4, RDNA3, RDNA4
from tilescope.dialects.ck import warp_gemm
from tilescope.dialects.ck.tiles import DistributedTensor
from tilescope.dialects.ck.warp_gemm import (
    BF8,
    BF16,
    F16,
    F32,
    FP4,
    FP8,
    I8,
    WarpGemm,
    WarpInstruction,
    instruction,
)
from tilescope.errors import Error, did_you_mean
from tilescope.interpreter.program import Scalar, describe, integer, integers, symbolic
from tilescope.interpreter.values import Callback

_TYPES = {"f32": F32, "f16": F16, "bf16": BF16, "fp8": FP8, "bf8": BF8, "i8": I8, "fp4": FP4}
_SPELLINGS = {kind: name for name, kind in _TYPES.items()}
_HALVES, _SAME_8 = "f16*f16 bf16*bf16", "fp8*fp8 bf8*bf8"
_ANY_8 = f"{_SAME_8} fp8*bf8 bf8*fp8"

# The GEMMs that CK has: types, M x N x K, the K of the instruction, and forms. A form is N (plain),
# T (C transposed), A (swizzled), B (both) or S (sparse), with the accesses if there are several.
_ROWS = (
    ("f32*f32", "16x16x4", 4, "N"),
    ("f32*f32", "16x16x16", 4, "N T"),
    (_HALVES, "32x32x8", 8, "N T A B"),
    (_HALVES, "16x16x16", 16, "N T"),
    (_HALVES, "32x32x16", 8, "N T A B N2 T2"),
    (_HALVES, "16x16x32", 16, "N T N2 T2"),
    (_HALVES, "4x64x16 64x4x16", 4, "N"),
    ("f16*f16", "32x32x16 16x16x32", 0, "S"),
    (f"{_ANY_8} i8*i8", "32x32x16", 16, "N T"),
    (f"{_SAME_8} fp8*bf8", "32x32x32", 16, "N"),
    (f"{_SAME_8} i8*i8", "16x16x32", 32, "N T"),
    ("fp8*bf8", "16x16x32", 32, "N"),
    (_SAME_8, "16x16x64", 32, "N"),
    (_ANY_8, "16x16x128", 128, "N T N4"),
    (_ANY_8, "32x32x64", 64, "N N4"),
    ("fp4*fp4", "16x16x128", 128, "N N4"),
)
# The instructions that no GEMM above uses on every chip.
_SPARE_ROWS = (
    ("f32*f32", "32x32x2"),
    (_HALVES, "32x32x16 16x16x32"),
    ("i8*i8", "32x32x32 16x16x64"),
)
_WMMA_PAIRS, _WMMA_SHAPE = f"{_HALVES} {_ANY_8} i8*i8", "16x16x16"
_SUFFIXES = {
    "T": "TransposedCDistribution",
    "A": "SwizzleA",
    "B": "SwizzleBTransposedCDistribution",
}
_Shape = tuple[int, ...]


def _spread(pairs: str, shapes: str) -> Iterator[tuple[Scalar, Scalar, _Shape]]:
    for pair, shape in product(pairs.split(), shapes.split()):
        a, b = pair.split("*")
        yield _TYPES[a], _TYPES[b], tuple(map(int, shape.split("x")))


_GEMMS: dict[tuple[Scalar, Scalar, _Shape, str], int] = {
    (*gemm, form): k
    for pairs, shapes, k, forms in _ROWS
    for gemm in _spread(pairs, shapes)
    for form in forms.split()
}


def _wmma(target: Target, a: Scalar, b: Scalar) -> WarpInstruction:
    """CK takes any chip but RDNA3 for RDNA4, which alone has 8-bit floats."""
    is_rdna3 = target.name.startswith("gfx11") and a not in (FP8, BF8)
    return instruction(a, b, 16, 16, 16, RDNA3 if is_rdna3 else RDNA4)


def _listed(target: Target, a: Scalar, b: Scalar, shape: _Shape, form: str) -> WarpGemm:
    m, n, k = shape
    if (step := _GEMMS.get((a, b, shape, form))) is None:
        shapes = ["x".join(map(str, s)) for x, y, s, f in _GEMMS if (x, y, f) == (a, b, form)]
        raise Error(
            f"no such warp GEMM of {a.name} and {b.name} is known in {m}x{n}x{k}",
            hint=f"with these types and options, CK has {', '.join(shapes) or 'none'}",
        )
    if form == "S":
        return WarpGemm(warp_gemm.sparse(m, n, k))
    if target.name == CDNA4 and a.bits == 16 and m == n and form != "A":
        step = k
    unit, swizzle = instruction(a, b, m, n, step), 2 * (form in "AB")
    return WarpGemm(unit, k // step, form[0] in "TB", swizzle, int(form[1:] or 1))


def _dispatched(
    target: Target,
    a: Any,
    b: Any,
    c: Any,
    m: int,
    n: int,
    k: int,
    transposed: bool,
    swizzled: bool = False,
    sparse: bool = False,
    accesses: int = 1,
) -> WarpGemm:
    for kind in (a, b, c):
        if not isinstance(kind, Scalar):
            raise Error(f"expected an element type such as half_t, not {describe(kind)}")
    shape = integers((m, n, k), "the sizes of a warp GEMM")
    form = "NTAB"[bool(transposed) + 2 * bool(swizzled)]
    if sparse:
        form = "S" if form == "N" else f"S{form}"
    form += "" if accesses == 1 else str(integer(accesses))
    is_wmma = a.bits == 8 or target.name.startswith(("gfx11", "gfx12"))
    if is_wmma and form in ("N", "T") and (a, b, shape) in _spread(_WMMA_PAIRS, _WMMA_SHAPE):
        gemm = WarpGemm(_wmma(target, a, b), transposed=form == "T")
    else:
        gemm = _listed(target, a, b, shape, form)
    if c != gemm.instruction.c:
        raise Error(f"a warp GEMM of {a.name} sums in {gemm.instruction.c.name}, not {c.name}")
    return gemm


def _stem(a: Scalar, b: Scalar, shape: _Shape, in_words: bool) -> str:
    """`F16F16F32M32N32K8`, or else `_f32_32x32x16_fp8_bf8`."""
    (m, n, k), first, second = shape, _SPELLINGS[a], _SPELLINGS[b]
    if in_words:
        return f"{first.capitalize()}{second.capitalize()}F32M{m}N{n}K{k}"
    return f"_{'i' if a == I8 else 'f'}32_{m}x{n}x{k}_{first}" + f"_{second}" * (a != FP4)


def _instructions() -> Iterator[tuple[str, Any]]:
    used = {(a, b, (m, n, k)) for (a, b, (m, n, _), _), k in _GEMMS.items() if k}
    for a, b, shape in used.union(*(_spread(*row) for row in _SPARE_ROWS)):
        stem = _stem(a, b, shape, a.bits > 8).replace("i8_i8", "i8")
        yield f"Mfma{'Scale' * (a == FP4)}Impl{stem}", instruction(a, b, *shape)
        if a == b == FP8:
            base = "f8_base" if shape[2] < 64 else "f8_bf8_base"
            yield f"MfmaImpl{stem.replace('fp8_fp8', base)}", partial(_of_two_floats, shape)


def _of_two_floats(shape: _Shape, a: Scalar, b: Scalar, registers: int = 0) -> WarpInstruction:
    if a not in (FP8, BF8) or b not in (FP8, BF8):
        raise Error("this instruction multiplies fp8_t and bf8_t")
    return instruction(a, b, *shape)


@cache
def _names(target: Target) -> dict[str, Any]:
    """Every GEMM and instruction that has a name, less its `WarpGemm`."""
    names = {f"Attribute{name}": unit for name, unit in _instructions()}
    for a, b, shape, form in (key for key in _GEMMS if len(key[3]) == 1):
        gemm, stem = _listed(target, a, b, shape, form), _stem(a, b, shape, a.bits > 8)
        if form == "S":
            names |= {f"Smfmac{stem}": gemm, f"AttributeSmfmacImpl{stem}": gemm.instruction}
            continue
        suffix = "_CTransposed" if form == "T" and a.bits == 8 else _SUFFIXES.get(form, "")
        is_cut = {(a, b, shape, "N2"), (a, b, shape, "N4")} & _GEMMS.keys()
        if form in "NT" and (is_cut or (a == F32 and gemm.repeats > 1)):
            gemm = replace(gemm, parameter="accesses")
        names[f"Mfma{stem}{suffix}"] = gemm
    for a, b, shape in _spread(_WMMA_PAIRS, _WMMA_SHAPE):
        unit = _wmma(target, a, b)
        stem = _stem(a, b, shape, False).replace("fp8", "f8")
        names[f"AttributeWmmaImpl{stem}"] = unit
        names[f"Wmma{stem}"] = WarpGemm(unit, parameter="transposed")
    for k in (16, 32):  # One GEMM, whose K is 32: the older name is a misnomer.
        name = f"Mfma{_stem(FP8, FP8, (32, 32, k), True)}{_SUFFIXES['B']}"
        names[name] = WarpGemm(instruction(FP8, FP8, 32, 32, 16), 2, True, 2, parameter="swizzle")
    for a, b, shape in _spread(_HALVES, "16x16x32") if target.name == CDNA4 else ():
        name = f"Mfma{_stem(a, b, shape, True)}{_SUFFIXES['B']}"
        names[name] = WarpGemm(instruction(a, b, *shape), 1, True, 1)
    return names


def named(target: Target, name: str) -> Any:
    """The GEMM or instruction of that name, or None."""
    stem = name.removeprefix("WarpGemm")
    return _names(target).get(stem) if stem != name else None


def nearest(target: Target, name: str) -> str | None:
    return did_you_mean(name, [f"WarpGemm{stem}" for stem in _names(target)])


def _with_argument(gemm: WarpGemm, *given: Any) -> WarpGemm:
    """`Name<x>`. Older versions have the same names without a parameter."""
    if len(given) > bool(gemm.parameter):
        raise Error(f"this warp GEMM takes {'one' if gemm.parameter else 'no'} template argument")
    changes: dict[str, Any] = {gemm.parameter: integer(given[0], "the argument")} if given else {}
    if changes.get("swizzle") == 0:
        raise Error("a lane's result rows cannot be swizzled by 0")
    return replace(gemm, parameter="", **changes)


def _attribute(iterates: bool, transposed: bool, swizzles: bool) -> Callback:
    def attribute(unit: Any, *given: int) -> WarpGemm:
        if not isinstance(unit, WarpInstruction):
            raise Error(f"expected a WarpGemmAttributeMfmaImpl, not {describe(unit)}")
        if not iterates and unit.blocks != (1, 1):
            raise Error("CK takes an instruction of several blocks only through IterateK")
        if iterates and not given:
            raise Error("the number of repeats along K is missing")
        repeats, *options = integers(given if iterates else (1, *given), "the arguments")
        parameter = "transposed" if unit.is_wmma else "swizzle" if swizzles else "accesses"
        gemm = WarpGemm(unit, repeats, transposed, int(swizzles), parameter=parameter)
        return _with_argument(gemm, *(options or [2] * swizzles))

    return attribute


_PARTS = {
    "Mfma": _attribute(False, False, False),
    "MfmaTransposedCDistribution": _attribute(False, True, False),
    "MfmaIterateK": _attribute(True, False, False),
    "MfmaIterateK_SwizzleA": _attribute(True, False, True),
    "MfmaIterateKAndTransposedCDistribution": _attribute(True, True, False),
    "MfmaIterateKAndTransposedCDistribution_SwizzleB": _attribute(True, True, True),
}


def _itself(gemm: Any) -> WarpGemm:
    if not isinstance(gemm, WarpGemm):
        raise Error(f"expected the attribute of a warp GEMM, not {describe(gemm)}")
    return gemm


def templates(target: Target) -> dict[str, Callback]:
    return {
        **dict.fromkeys(
            ("WarpGemmDispatcher", "WarpGemmMfmaDispatcher"), partial(_dispatched, target)
        ),
        **dict.fromkeys(("WarpGemmImpl", "WarpGemmSmfmacImpl"), _itself),
        # CK misspelt these for its first year.
        **{f"WarpGemm{a}{b}": _PARTS[b] for a in ("Attribute", "Atrribute") for b in _PARTS},
        "WarpGemmAttributeMfmaTransposedCDistribution_SwizzleB": _attribute(False, True, True),
        "WarpGemmAttributeSmfmac": _PARTS["Mfma"],
        "WarpGemmAttributeWmma": _PARTS["Mfma"],
    }


CONSTANTS: dict[str, Any] = {
    "WGAttrNumAccessEnum::Single": 1,
    "WGAttrNumAccessEnum::Double": 2,
    "WGAttrNumAccessEnum::Quad": 4,
    "WGAttrNumAccessEnum::Invalid": -1,
    **{
        f"WGAttrCtlEnum::{name}": number
        for number, name in enumerate(
            ("Default_", "Raw_vvv", "Raw_vaa", "Raw_vav", "Raw_vva", "Raw_avv")
        )
    },
}

METHODS: dict[type, dict[str, Callback]] = {
    WarpGemm: {"<>": _with_argument, "get_num_of_access": lambda gemm: gemm.repeats},
    # Its one argument picks the kind of register.
    WarpInstruction: {"<>": symbolic(lambda unit, registers=0: unit)},
}

_SHAPE: dict[str, Callable[[Any], Any]] = {
    f"k{axis}": partial(lambda i, each: each.shape[i], i) for i, axis in enumerate("MNK")
}


def _of_operand(operand: str) -> dict[str, Callable[[WarpGemm], Any]]:
    return {
        f"{operand}DataType": lambda gemm: gemm.dtype(operand),
        f"{operand}WarpDstrEncoding": lambda gemm: gemm.encoding(operand),
        f"{operand}WarpDstr": lambda gemm: gemm.encoding(operand),
        f"{operand}WarpTensor": lambda gemm: DistributedTensor(
            gemm.dtype(operand), gemm.encoding(operand)
        ),
    }


ATTRIBUTES: dict[type, dict[str, Callable[[Any], Any]]] = {
    WarpGemm: {
        **_SHAPE,
        **{name: value for operand in "ABC" for name, value in _of_operand(operand).items()},
        "Type": _itself,
        "WarpGemmAttribute": _itself,
        "Impl": lambda gemm: gemm.instruction,
        "kKPerThread": lambda gemm: gemm.k_per_lane,
        "kCMLane": lambda gemm: gemm.instruction.rows[1],
        "AttrNumAccess": lambda gemm: gemm.accesses,
        "AttrNumAccessV": lambda gemm: gemm.accesses,
    },
    WarpInstruction: {
        **_SHAPE,
        **dict.fromkeys(("kAMLane", "kBNLane", "kCNLane"), lambda unit: unit.side),
        "ADataType": lambda unit: unit.a,
        "BDataType": lambda unit: unit.b,
        "CDataType": lambda unit: unit.c,
        "kAMBlock": lambda unit: unit.blocks[0],
        "kBNBlock": lambda unit: unit.blocks[1],
        "kRepeat": lambda unit: unit.copies,
        "kABKLane": lambda unit: unit.k_lanes,
        "kABKPerLane": lambda unit: unit.k // unit.k_lanes,
        "kABK0PerLane": lambda unit: 1,
        "kABK1PerLane": lambda unit: unit.k // unit.k_lanes,
        "kCM0PerLane": lambda unit: unit.rows[0],
        "kCMLane": lambda unit: unit.rows[1],
        "kCM1PerLane": lambda unit: unit.rows[2],
    },
}
