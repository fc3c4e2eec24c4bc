"""PTX's spellings of the matrix and copy instructions, in a line or in a whole listing.

>>> from tilescope.dialects.document import Options
>>> [build().name for build in spelled("ldmatrix.sync.aligned.x4.trans", Options()).values()]
['SM75_U16x8_LDSM_T']
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from tilescope.core.axes import shape_text
from tilescope.core.dtypes import DType
from tilescope.dialects.cute.algebra.lowering import untyped
from tilescope.dialects.cute.atoms import copy as copy_atoms
from tilescope.dialects.cute.atoms import mma as mma_atoms
from tilescope.dialects.cute.atoms.atom import CopyAtom, MmaAtom
from tilescope.dialects.document import Options
from tilescope.errors import CannotTell, Error, Span, located, quoted

_MENTION = re.compile(
    r"(?<![\w.])(?:mma\.(?=sp|sync|m\d)|wgmma\.(?=m)|wmma\.(?=mma)|tcgen05\.(?=mma)|(?:ld|st|mov)matrix\."
    r"|cp\.async\.(?=c[ag]\b))(?:[\w.]|::){0,200}"
)
_SHAPE = re.compile(r"m(\d{1,3})n(\d{1,3})k(\d{1,3})")
_LONGEST_OPERANDS = 8000
# PTX's types, and how the names of CuTe's atoms spell them.
_SAME_WORDS = "f16 bf16 tf32 f32 f64 s32 s8 u8 s4 u4 e4m3 e5m2 e3m2 e2m3 e2m1"
_TYPES = {"b1": "U1", **{word: word.upper() for word in _SAME_WORDS.split()}}
_ORDERS = {("row", "col"): "TN", ("col", "row"): "NT", ("col", "col"): "NN", ("row", "row"): "TT"}
# PTX has this shape, with the layouts of 8-bit integers, though CuTe has no atom for it.
_WITHOUT_ATOM = mma_atoms.Family(89, "16x8x16", "F32 F16", "E4M3 E5M2")

Atom = MmaAtom | CopyAtom


def spelled(text: str, options: Options) -> dict[str, Callable[[], Atom]]:
    """Each different instruction in `text`, and how to build it."""
    variants: dict[str, dict[str, Callable[[], Atom]]] = {}
    for mention in _MENTION.finditer(text):
        name = mention[0].rstrip(".")
        operands = text[mention.end() : mention.end() + _LONGEST_OPERANDS].partition(";")[0]
        build = partial(_atom, name, operands, Span(text, *mention.span()), options)
        variants.setdefault(name, {}).setdefault(_variant(name, operands), build)
    return {
        f"{name} ({variant})" if variant and len(builds) > 1 else name: build
        for name, builds in variants.items()
        for variant, build in builds.items()
    }


def _variant(name: str, operands: str) -> str:
    """What only the operands say about the layouts, if they say it."""
    if name.startswith("cp"):
        size = _copied_bytes(operands)
        return f"{size} bytes" if size else ""
    return _place_of_a(operands) if name.startswith("wgmma") else ""


def _copied_bytes(operands: str) -> int | None:
    size = re.search(r"\]\s{0,9},\s{0,9}(0x[\da-f]{1,2}|[1-9]\d?)\b", operands)
    return int(size[1], 0) if size else None


def _place_of_a(operands: str) -> str:
    # After the accumulator's registers come either A's, in braces, or its descriptor.
    after = re.search(r"\}[\s\",]{0,400}([{%\w])", operands.replace("\\n", " "))
    return "" if not after else "RS" if after[1] == "{" else "SS"


def _atom(name: str, operands: str, span: Span, options: Options) -> Atom:
    opcode, *words = name.split(".")
    with located(span):
        if opcode == "mma":
            return _mma(name, words, options.dtype)
        if opcode == "wgmma":
            return _wgmma(name, words, operands, options.dtype)
        if opcode in ("ldmatrix", "stmatrix"):
            return _matrix_copy(opcode, words, options.dtype)
        if opcode == "cp":
            return _async_copy(words, operands, options.dtype)
        if opcode == "tcgen05":
            raise CannotTell(
                "the shape of tcgen05.mma is in a run-time descriptor, not in its text",
                hint="name CuTe's atom, such as SM100_MMA_F16BF16_SS<half_t,half_t,float,128,128>",
            )
        if opcode == "wmma":
            raise CannotTell(
                "PTX leaves unspecified which thread holds which element of a wmma fragment",
                hint="mma.sync has stated layouts, such as mma.sync.aligned.m16n8k16",
            )
        raise CannotTell(f"{opcode} is not modelled")


def _shape(name: str, words: Sequence[str]) -> tuple[int, int, int]:
    if found := next(filter(None, map(_SHAPE.fullmatch, words)), None):
        return int(found[1]), int(found[2]), int(found[3])
    usual = "m64n128k16" if name.startswith("wgmma") else "m16n8k16"
    raise Error(f"{quoted(name)} has no shape", hint=f"add one, such as .{usual}")


def _typed(
    name: str, words: Sequence[str], choices: Sequence[tuple[str, ...]], dtype: DType | None
) -> tuple[tuple[str, ...], tuple[tuple[str, str], ...]]:
    """The first of `choices`, each (D, A, B, C), that `words` allow; and a note if they are few."""
    written = tuple(_TYPES[word] for word in words if word in _TYPES)
    fitting = [types for types in choices if types[: len(written)] == written]
    if len(written) == 1:  # A lone type is that of the inputs, as people abbreviate it.
        fitting = [types for types in choices if types[1] == written[0]] or fitting
    if dtype and len(written) < 2:
        fitting = [types for types in fitting if mma_atoms.element(types[1]) == dtype]
    if not fitting:
        known = dict.fromkeys(types[1].lower().replace("u1", "b1") for types in choices)
        hint = f"this shape takes inputs of {', '.join(known)}" if known else None
        raise Error(f"{quoted(name, 90)} is not an instruction that tilescope knows", hint=hint)
    if len({types[1] for types in fitting}) == 1:
        return fitting[0], ()
    note = f"the inputs are taken as {fitting[0][1].lower()}; name the types, or give --dtype"
    return fitting[0], (("ABC", note),)


def _mma(name: str, words: Sequence[str], dtype: DType | None) -> MmaAtom:
    shape = _shape(name, words)
    sparse = any(word.partition(":")[0] == "sp" for word in words)
    kind = next((word[6:] for word in words if word.startswith("kind::")), None)
    if kind and (kind, shape, sparse) != ("f8f6f4", (16, 8, 16), False):
        return _narrow_float_mma(name, words, shape, kind, sparse, dtype)
    if sparse:
        raise CannotTell("mma.sp is modelled only in its sm_120 forms, which have a .kind")
    orders = tuple(word for word in words if word in ("row", "col"))
    order = _ORDERS.get((orders[0], orders[-1]), "TN") if orders else "TN"
    choices: dict[tuple[str, ...], int] = {}
    for family in (*mma_atoms.WARP_FAMILIES, _WITHOUT_ATOM):
        for sizes, c, a, b, suffix in family.members():
            if sizes == shape_text(shape) and suffix[:2] == order and a != "C64":
                choices.setdefault((c, a, b, c), family.sm)
    if choices.get(("F32", "F16", "F16", "F32")) == 70:
        choices["F32", "F16", "F16", "F16"] = 70
    allowed = [types for types in choices if not kind or types[1] in ("E4M3", "E5M2")]
    (d, a, b, c), notes = _typed(name, words, sorted(allowed, key=lambda t: t[1] != "F16"), dtype)
    if d != c:
        notes += (("C", f"this is C; D is laid out as the C of SM70_8x8x4_F32F16F16F32_{order}"),)
    if choices[c, a, b, c] != 70:
        dtypes = [mma_atoms.element(word) for word in (a, b, c)]
        return replace(mma_atoms.warp_mma(name, shape, dtypes, choices[c, a, b, c]), notes=notes)
    atom = mma_atoms.mma_named(f"SM70_8x8x4_{c}{a}{b}{c}_{order}")
    assert atom is not None
    quads = ("ABC", "a warp computes four such products; this is that of lanes 0-3 and 16-19")
    return replace(atom, notes=(*notes, quads))


def _narrow_float_mma(
    name: str,
    words: Sequence[str],
    shape: Sequence[int],
    kind: str,
    sparse: bool,
    dtype: DType | None,
) -> MmaAtom:
    bits = {"f8f6f4": 8, "mxf8f6f4": 8, "mxf4": 4, "mxf4nvf4": 4}.get(kind)
    atom = f"SM120_{'SPARSE_' * sparse}{shape_text(shape)}_TN{'_VS' * kind.startswith('mx')}"
    if atom not in mma_atoms.SM120 or mma_atoms.SM120[atom][1] != bits:
        raise Error(f"{quoted(name, 90)} is not an instruction that tilescope knows")
    inputs = ["E2M1"] if bits == 4 else ["E4M3", "E5M2", "E3M2", "E2M3", "E2M1"]
    results = ("F32",) if kind.startswith("mx") else ("F32", "F16")
    choices = [(c, a, b, c) for c in results for a in inputs for b in inputs]
    (_, a, b, c), notes = _typed(name, words, choices, dtype)
    made = mma_atoms.sm120_mma(atom, [mma_atoms.element(word) for word in (a, b, c)])
    return replace(made, notes=(*made.notes, *notes))


def _wgmma(name: str, words: Sequence[str], operands: str, dtype: DType | None) -> MmaAtom:
    (m, n, k), sparse = _shape(name, words), "sp" in words
    after = _place_of_a(operands)
    place = f"_{after or 'RS'}"
    forms: dict[tuple[str, ...], str] = {
        (c, a, b): form
        for form, (dense_k, c, a, b) in mma_atoms.warpgroup_forms().items()
        if (m, k) == (64, dense_k << sparse) and place in form and "SATURATE" not in form
    }
    if (m, k, sparse) == (64, 256, False):
        forms["S32", "U1", "U1"] = f"S32U1U1{place}"
    types, notes = _typed(name, words, list(forms), dtype)
    if types[1] == "U1":
        atom: MmaAtom | None = mma_atoms.warpgroup_mma(name, n, k, types, place == "_RS")
    else:
        atom = mma_atoms.mma_named(f"{'GMMA' if sparse else 'SM90'}_64x{n}x{k}_{forms[types]}")
    assert atom is not None
    if not after:
        notes += (("A", "A is taken to be in registers; the operands would say for sure"),)
    return replace(atom, notes=(*atom.notes, *notes))


def _matrix_copy(opcode: str, words: Sequence[str], dtype: DType | None) -> CopyAtom:
    count = next((int(word[1]) for word in words if word in ("x1", "x2", "x4")), None)
    if count is None:
        raise Error(f"{opcode} needs its count of matrices: .x1, .x2 or .x4")
    shape = next((word for word in words if re.fullmatch(r"m\d+n\d+", word)), "m8n8")
    packed = next((word[1] for word in words if re.match(r"b[46]x16", word)), "")
    names = {
        ("ldmatrix", "m8n8", False): f"SM75_U32x{count}_LDSM_N",
        ("ldmatrix", "m8n8", True): f"SM75_U16x{2 * count}_LDSM_T",
        ("ldmatrix", "m8n16", False): f"SM100_SU{packed}_DU8x16_x{count}_LDSM_N",
        ("stmatrix", "m8n8", False): f"SM90_U32x{count}_STSM_N",
        ("stmatrix", "m8n8", True): f"SM90_U16x{2 * count}_STSM_T",
        ("stmatrix", "m16n8", True): f"SM100_U8x{4 * count}_STSM_T",
    }
    if (opcode, shape) == ("ldmatrix", "m16n16"):
        raise CannotTell(
            "ldmatrix.m16n16 is known only with the byte shuffle that CuTe adds after it",
            hint="for that, name the atom: SM100_U8x8_LDSM_T or SM100_U8x16_LDSM_T",
        )
    operation = copy_atoms.copies().get(names.get((opcode, shape, "trans" in words), ""))
    if operation is None or (shape == "m8n8" and "b8" in words):
        raise Error(f"{opcode} has no {quoted(shape)} form with these qualifiers")
    return operation.of(dtype or operation.usual)


def _async_copy(words: Sequence[str], operands: str, dtype: DType | None) -> CopyAtom:
    size = _copied_bytes(operands)
    unit = untyped(8 * (size or 16))
    name = f"SM80_CP_ASYNC_CACHE{'ALWAYS' if 'ca' in words else 'GLOBAL'}"
    notes = ("the copy is taken to be of 16 bytes",) * (not size and "ca" in words)
    return copy_atoms.per_thread_copy(name, unit, unit).of(dtype or untyped(8), notes)
