"""The names that CuTe's C++ has for atoms, and the functions that tile them."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NoReturn, TypeVar

from tilescope.core.dtypes import DType
from tilescope.dialects.cute.algebra import modes, tuples
from tilescope.dialects.cute.algebra.layout import CuteLayout, append, shape_of, static_layout
from tilescope.dialects.cute.algebra.lowering import untyped
from tilescope.dialects.cute.algebra.operations import left_inverse, plain
from tilescope.dialects.cute.algebra.tensors import as_tensor, descriptors
from tilescope.dialects.cute.algebra.tuples import KEEP, ONE, static
from tilescope.dialects.cute.atoms import atom as atoms
from tilescope.dialects.cute.atoms import copy as copy_atoms
from tilescope.dialects.cute.atoms import cpp_types, own_atoms, tmem
from tilescope.dialects.cute.atoms import mma as mma_atoms
from tilescope.dialects.cute.atoms.atom import CopyAtom, CopyOperation, MmaAtom, TiledCopy, TiledMma
from tilescope.dialects.cute.atoms.partition import as_tiled_mma
from tilescope.dialects.cute.atoms.tma_names import TMA
from tilescope.dialects.cute.cpp import combined
from tilescope.dialects.cute.cpp_pointers import element_type as element_type
from tilescope.errors import CannotTell, Error, did_you_mean, quoted
from tilescope.interpreter.program import Scalar, Vocabulary, describe, integer, symbolic
from tilescope.interpreter.values import ArrayOf, require

T = TypeVar("T")

_ATOM_NAME = re.compile(r"SM\d{2,3}_\w+|G?MMA_\d+x\d+x\d+_\w+")
_NOT_MODELLED = re.compile(r"TMA|TMEM|UTCCP|BULK")
_TMEM_COPY = re.compile(
    r"SM100_TMEM_(LOAD|STORE)_(32(?=dp32b)|16)dp(32|64|128|256)b(\d{1,3})x(_16b)?"
)
_SHARED_COPIES = {
    f"SM100_UTCCP_{shape}_{ctas}cta": partial(tmem.shared_copy, ctas, form=form)
    for ctas in (1, 2)
    for shape, form in [
        ("128dp256bit", "128x256b"),
        ("128dp128bit", "128x128b"),
        ("4x32dp128bit", "32x128b.warpx4"),
        ("2x64dp128bitlw0213", "64x128b.warpx2::02_13"),
        ("2x64dp128bitlw0123", "64x128b.warpx2::01_23"),
    ]
}
_SINGLE = CuteLayout(ONE, tuples.ZERO)
_NAMESPACES = ("SM103", "SM120", "SPARSE", "BLOCKSCALED", "TMEM", "LOAD", "STORE", "UTCCP")
# Enumerators that atoms take and that change no layout.
_ENUMERATORS = (
    "ScaleIn::One ScaleIn::Neg ScaleOut::Zero ScaleOut::One Saturate::False Saturate::True "
    "SparseSel::Zero SparseSel::One"
)
# The values of N for which the SM90 selectors find an atom, unless the extended shapes are on.
_SELECTED_WIDTHS = (256, 192, 128, 96, 64, 32, 16, 8)


class AtomTemplate(partial[Any]):
    """An atom's class template. Where the arguments change no layout, they may be left out."""


@dataclass(frozen=True, kw_only=True)
class _TmemOperation(CopyOperation):
    typed: Callable[[DType], CopyAtom]

    def of(self, dtype: DType, notes: tuple[str, ...] = ()) -> CopyAtom:
        return replace(self.typed(dtype), name=self.name, notes=notes)


def _tmem_operation(name: re.Match[str]) -> CopyOperation:
    lanes, bits, repeats = map(int, name.group(2, 3, 4))
    packed, store = bool(name[5]), name[1] == "STORE"
    typed = partial(tmem.register_copy, lanes, bits, repeats, packed=packed, store=store)
    return _typed_later(name[0], typed, 16 if packed else 32)


def _store_of(load: Any) -> CopyOperation:
    """`tmem_load_to_store`."""
    name = load.name if isinstance(load, CopyOperation) else ""
    if "_LOAD_" not in name or not (found := _TMEM_COPY.fullmatch(name.replace("LOAD", "STORE"))):
        raise Error("expected a load from tensor memory, such as SM100_TMEM_LOAD_32dp32b32x")
    return _tmem_operation(found)


def _repeated(single: Any, row_bits: Any) -> Any:
    """`op_repeater`: the longest form of a load or store that divides a row."""
    found = _TMEM_COPY.fullmatch(single.name) if isinstance(single, CopyOperation) else None
    if not found or found[4] != "1":
        raise Error("expected one repetition, such as SM100_TMEM_LOAD_32dp32b1x")
    bits = 64 if found.group(2, 3) == ("16", "32") else int(found[3])
    if integer(row_bits) % bits:
        raise Error(f"{single.name} takes rows of a multiple of {bits} bits, not {row_bits}")
    return _named(single.name.replace("b1x", f"b{math.gcd(row_bits // bits, 128, 8192 // bits)}x"))


def _typed_later(name: str, typed: Callable[[DType], CopyAtom], usual_bits: int) -> CopyOperation:
    in_bits = typed(DType("b1", 1))
    assert in_bits.reference
    layouts = (in_bits.layouts[0], in_bits.layouts[1], in_bits.reference)
    return _TmemOperation(name, layouts, untyped(usual_bits), "sm_100", typed=typed)


def _tmem_copy(operation: Any, tensor: Any) -> TiledCopy:
    pointer = as_tensor(tensor).pointer
    if not (pointer.dtype and pointer.printed.startswith("tmem_")):
        raise Error("this copy needs a tensor in tensor memory")
    atom = operation.of(pointer.dtype) if isinstance(operation, CopyOperation) else operation
    atom = _expected(tmem.TmemCopy, atom, "a load or store of tensor memory")
    return tmem.tmem_copy(atom, plain(tensor.layout))


def _descriptors(share: Any) -> Any:
    tensor = as_tensor(share)
    return descriptors(tensor.layout, tensor.pointer.dtype)


def _expected(kind: type[T], value: Any, what: str) -> T:
    value = value() if isinstance(value, AtomTemplate) else value
    if not isinstance(value, kind):
        raise Error(f"expected {what}, not {describe(value)}")
    return value


def _mma(value: Any) -> MmaAtom:
    return _expected(MmaAtom, value, "an MMA operation or atom")


def _copy(value: Any) -> CopyAtom:
    return _expected(CopyAtom, value, "a Copy_Atom<operation, element type>")


def _arguments(name: str, given: Sequence[Any], wanted: str) -> Sequence[Any]:
    if len(given) <= wanted.count(","):
        raise Error(f"{name} needs its template arguments: <{wanted}>")
    return given


def _sm120(name: str, *given: Any) -> MmaAtom:
    types = _arguments(name, given, "A, B, C")[:3]
    return mma_atoms.sm120_mma(name, list(map(element_type, types)))


def _tcgen05(name: str, *given: Any) -> MmaAtom:
    wanted = "A, B, C, scale type, M, N" if "MX" in name else "A, B, C, M, N"
    *types, m, n = _arguments(name, given, wanted)[: wanted.count(",") + 1]
    dtypes = list(map(element_type, types[:3]))
    atom = mma_atoms.tcgen05_mma(name, dtypes, integer(m, "M"), integer(n, "N"))
    return typed_operation(atom, *given)


def typed_operation(atom: MmaAtom, *given: Any) -> MmaAtom:
    return cpp_types.operation(atom, _named(atom.name), given)


def _fma(*given: Any) -> MmaAtom:
    result = element_type(_arguments("UniversalFMA", given, "type")[0])
    a, b = [*map(element_type, given[1:3]), *[element_type(given[-1])] * 2][:2]
    return mma_atoms.scalar_mma("UniversalFMA", (1, 1, 1), (a, b, result))


def _per_thread(name: str, *given: Any) -> CopyOperation:
    types = list(map(element_type, _arguments(name, given, "type")))
    return copy_atoms.per_thread_copy(name, types[0], types[-1])


def _refusal(error: Error) -> AtomTemplate:
    """An atom that may be named, and fails only where it is used."""

    def refuse(*_: Any) -> NoReturn:
        raise type(error)(error.message, hint=error.hint)

    return AtomTemplate(refuse)


@lru_cache(maxsize=256)
def _named(name: str) -> Any:
    """The value of an atom's name, or None if `name` is not shaped like one."""
    if name in copy_atoms.PER_THREAD:
        return AtomTemplate(_per_thread, name)
    if name in ("DefaultCopy", "AutoVectorizingCopy"):
        return copy_atoms.auto_vectorizing(name)
    if not _ATOM_NAME.fullmatch(name):
        return None
    if atom := mma_atoms.mma_named(name):
        is_wide = atom.shape[0] == 64
        return (
            AtomTemplate(typed_operation, atom) if is_wide else cpp_types.operation(atom, None, ())
        )
    if name in mma_atoms.SM120 or name in mma_atoms.tcgen05_names():
        return AtomTemplate(_sm120 if name in mma_atoms.SM120 else _tcgen05, name)
    if name in copy_atoms.copies():
        return copy_atoms.copies()[name]
    if found := _TMEM_COPY.fullmatch(name):
        return _tmem_operation(found)
    if name in _SHARED_COPIES:
        return _typed_later(name, _SHARED_COPIES[name], 32)
    if _NOT_MODELLED.search(name):
        return _refusal(CannotTell(f"{name} is not modelled"))
    shape = re.search(r"64x\d+x", name)
    wide = mma_atoms.warpgroup_forms().items()
    known = [
        *(f"SM90_{shape[0] if shape else '64x64x'}{k}_{form}" for form, (k, *_) in wide),
        *mma_atoms.warp_names(),
        *mma_atoms.tcgen05_names(),
        *mma_atoms.SM120,
        *copy_atoms.copies(),
        *copy_atoms.PER_THREAD,
    ]
    hint = did_you_mean(name, known) or "see `tilescope list mma` and `tilescope list copy`"
    return _refusal(Error(f"{quoted(name)} is not an atom that tilescope knows", hint=hint))


def _traits(operation: Any, *arguments: Any) -> Any:
    """Two of the SM100 operations take their arguments in `MMA_Traits`, not for themselves."""
    return operation(*arguments) if isinstance(operation, AtomTemplate) else operation


def _mma_traits(operation: Any, *arguments: Any) -> MmaAtom:
    atom = _mma(_traits(operation, *arguments))
    return cpp_types.traits(atom, operation if arguments else atom, *arguments)


def _copy_atom(operation: Any, element: Any) -> CopyAtom:
    return _expected(CopyOperation, operation, "a copy operation").of(element_type(element))


def selected_wgmma(place: str, a: Any, b: Any, c: Any, tile: Any, *rest: Any) -> MmaAtom:
    """`GMMA::ss_op_selector`: the widest atom of these types that divides the tile."""
    dtypes, (m, n, k) = (
        (element_type(c), element_type(a), element_type(b)),
        tuples.product_each(tile),
    )
    for form, (depth, *words) in mma_atoms.warpgroup_forms().items():
        if place in form and tuple(map(mma_atoms.element, words)) == dtypes:
            if m % 64 or n % 8 or k % depth or n < 1:
                raise Error(f"the tile must be a multiple of 64x8x{depth}")
            width = next(width for width in _SELECTED_WIDTHS if n % width == 0)
            extended = max(w for w in mma_atoms.warpgroup_widths(words[0]) if n % w == 0)
            atom = _mma(mma_atoms.mma_named(f"SM90_64x{width}x{depth}_{form}"))
            note = f"N is {width}; with CUTE_SM90_EXTENDED_MMA_SHAPES_ENABLED it is {extended}"
            atom = replace(atom, notes=(("BC", note),) * (extended != width))
            majors = () if "_TN" in form else (*rest, "K", "K")[:2]
            return typed_operation(atom, *majors, *rest[2:])
    raise Error("no wgmma atom multiplies {1} by {2} into {0}".format(*dtypes))


def _matrix_copy(loads: bool, stride: Any, element: Any, tile: Any) -> Any:
    """The copy that SM90's epilogues choose between registers and shared memory."""
    mode = next((i for i in (0, 1) if tuples.is_constant(stride[i], 1)), None)
    if element_type(element).bits != 16 or mode is None:
        return _named("AutoVectorizingCopy")
    if (columns := tuples.product(shape_of(tile[1]))) % 8:
        raise Error(f"no matrix copy fits a tile of {columns} columns")
    count = 2 if columns % 16 else 4
    registers, order = (f"U32x{count}", "N") if mode else (f"U16x{2 * count}", "T")
    return _named(f"SM75_{registers}_LDSM_{order}" if loads else f"SM90_{registers}_STSM_{order}")


def _repeated_mma(operation: Any, atom_layout: Any, values: Any, order: Any = (KEEP,)) -> TiledMma:
    """As CUTLASS wrote it up to 3.3. Later releases refuse a layout in the place of `values`."""
    mma = atoms.tiled_mma(_mma(operation), plain(atom_layout), order)
    inverses = tuple(map(left_inverse, mma.permutation))
    repeats = tuples.product_each(append(values, rank=3).shape)
    return replace(mma, permutation=inverses, repeats=repeats)


def _tiled_mma(
    operation: Any, atom_layout: Any = _SINGLE, permutation: Any = (KEEP,), *rest: Any
) -> TiledMma:
    if isinstance(permutation, CuteLayout):
        return _repeated_mma(operation, atom_layout, permutation, *rest)
    if rest:
        raise Error("a tiled MMA takes an atom, a layout of atoms and a Tile<M, N, K>")
    if not isinstance(permutation, tuple):
        raise Error(f"the permutation is a Tile<M, N, K>, not {describe(permutation)}")
    layout = plain(atom_layout)
    return cpp_types.tiling(atoms.tiled_mma(_mma(operation), layout, permutation), layout)


def _tiled_copy(atom: Any, thr_layout: Any, val_layout: Any = _SINGLE) -> TiledCopy:
    return atoms.tiled_copy(_copy(atom), plain(thr_layout), plain(val_layout))


def _given_copy(atom: Any, layout_tv: Any, tiler_mn: Any) -> TiledCopy:
    return TiledCopy(_copy(atom), plain(layout_tv), tiler_mn)


def _copy_like(name: str) -> Callable[..., TiledCopy]:
    def like_mma(atom: Any, tiled_mma: Any) -> TiledCopy:
        mma = as_tiled_mma(tiled_mma)
        if name == "C_atom":
            return atoms.copy_like_part_of_c(_copy(atom), mma)
        return atoms.copy_like(name, _copy(atom), mma)

    def like_copy(atom: Any, tiled_copy: Any) -> TiledCopy:
        return atoms.copy_like(name, _copy(atom), _expected(TiledCopy, tiled_copy, "a tiled copy"))

    return like_copy if name in TiledCopy.operands else like_mma


def _tile_size(dimension: Any) -> Callable[[Any], int]:
    return lambda tiled: tuples.at_path(tiled.shape, [integer(dimension)])


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "make_tiled_mma": _tiled_mma,
    "make_tiled_copy": _tiled_copy,
    "make_tiled_copy_impl": _given_copy,
    **{f"make_tiled_copy_{name}": _copy_like(name) for name in (*"ABCSD", "C_atom")},
    "make_cotiled_copy": lambda atom, *parts: tmem.cotiled_copy(_copy(atom), *map(plain, parts)),
    **dict.fromkeys(["make_tmem_copy", "make_utccp_copy"], _tmem_copy),
    "tmem_load_to_store": _store_of,
    **dict.fromkeys(["ThrMMA", "ThrCopy"], lambda copied: copied),
    "thr_size": lambda mma: as_tiled_mma(mma).threads.size,
    "tile_shape": lambda mma: as_tiled_mma(mma).shape,
}
_TEMPLATES: dict[str, Callable[..., Any]] = {
    "MMA_Atom": lambda operation: cpp_types.wrapped(_mma(operation)),
    "MMA_Traits": _mma_traits,
    "Copy_Atom": _copy_atom,
    "Copy_Traits": _traits,
    "TiledMMA": _tiled_mma,
    "TiledCopy": _given_copy,
    "UniversalFMA": _fma,
    "AutoVectorizingCopyWithAssumedAlignment": lambda _: _named("AutoVectorizingCopy"),
    "ss_op_selector": partial(selected_wgmma, "_SS"),
    "rs_op_selector": partial(selected_wgmma, "_RS"),
    "sm90_get_smem_store_op_for_accumulator": partial(_matrix_copy, False),
    "sm90_get_smem_load_op_for_source": partial(_matrix_copy, True),
    "get_utccp_smem_desc_tensor": lambda _: _descriptors,
    "op_repeater": _repeated,
    "tile_size": _tile_size,
    "thr_size": lambda *path: lambda mma: modes.get(mma.threads, *path).size,
    **own_atoms.TEMPLATES,
}


def _thread_and_values(name: str, copy: TiledCopy, form: Any) -> Any:
    return modes.slice_of(copy.divided(name, form), ((KEEP, KEEP), KEEP))


_METHODS: dict[type, dict[str, Callable[..., Any]]] = {
    TiledMma: {
        "get_thr_layout_vmnk": lambda mma: mma.threads,
        "accumulate_=": lambda mma: mma,
        "permutation_mnk": lambda mma, dimension: mma.tiler(integer(dimension)),
        "tile_size_mnk": lambda mma, dimension: _tile_size(dimension)(mma),
        **{
            f"get_layout{x}_TV": partial(TiledMma.thread_value, name=x, as_cute=True) for x in "ABC"
        },
    },
    TiledCopy: {
        **{f"get_layout{x}_TV": partial(TiledCopy.thread_value, name=x) for x in "SD"},
        **{f"tidfrg_{x}": partial(_thread_and_values, x) for x in "SD"},
    },
}


def _operand_layout(position: int, atom: MmaAtom | CopyAtom) -> CuteLayout:
    return atom.layouts[position]


def _scalar(dtype: DType | None) -> Scalar:
    if dtype is None:
        raise Error("this atom's element type is not known")
    return Scalar(*dtype)


def _registers(operation: CopyOperation) -> ArrayOf:
    if operation.name not in copy_atoms.PER_THREAD:
        raise CannotTell(f"the registers of {operation.name} are not modelled")
    return ArrayOf(Scalar(*operation.usual), 1)


def _of_atom(members: Mapping[str, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    """A tiling derives from its atom, and has its members under a second name too."""
    return {
        prefix + name: lambda tiled, member=member: member(tiled.atom)
        for name, member in members.items()
        for prefix in ("", "Atom")
    }


_MMA_MEMBERS: dict[str, Callable[..., Any]] = {
    "ThrID": lambda atom: atom.thread_ids,
    "Shape_MNK": lambda atom: static(atom.shape),
    **{f"{x}Layout": partial(_operand_layout, i) for i, x in enumerate("ABC")},
    **{f"Layout{x}_TV": partial(_operand_layout, i) for i, x in enumerate("ABC")},
    **{
        f"ValType{x}": lambda atom, i=i: _scalar(atom.dtypes[i])
        for x, i in zip("ABCD", (0, 1, 2, 2), strict=True)
    },
    "Traits": lambda atom: atom.traits or atom,
    "FrgTypeC": lambda atom: _scalar(None if atom.per_cta else atom.dtypes[2]),
}
_COPY_MEMBERS: dict[str, Callable[..., Any]] = {
    "ThrID": lambda atom: atom.thread_ids,
    "ValType": lambda atom: _scalar(atom.dtype),
    **{f"ValLayout{x}": partial(_operand_layout, i) for i, x in enumerate(("Src", "Dst"))},
    **{f"Layout{x}": partial(_operand_layout, i) for i, x in enumerate(("Src", "Dst"))},
    **dict.fromkeys(["ValLayoutRef", "LayoutRef"], lambda atom: atom.reference),
    "NumThr": lambda atom: atom.reference[0].size,
    "NumVal": lambda atom: atom.reference[1].size,
    "NumValSrc": lambda atom: int(atom.layouts[0][1].size),
    "NumValDst": lambda atom: int(atom.layouts[1][1].size),
}
_ATTRIBUTES: dict[type, Mapping[str, Callable[..., Any]]] = {
    MmaAtom: _MMA_MEMBERS,
    CopyAtom: _COPY_MEMBERS,
    CopyOperation: {
        "SRegisters": _registers,
        "ThrID": lambda operation: static_layout(operation.layouts[0][0].size),
        **{f"{x}Layout": partial(_operand_layout, i) for i, x in enumerate(("Src", "Dst", "Ref"))},
    },
    TiledMma: {
        **_of_atom(_MMA_MEMBERS),
        "Atom": lambda mma: mma.atom,
        "ThrLayoutVMNK": lambda mma: mma.threads,
        "TiledShape_MNK": lambda mma: static(mma.shape),
    },
    TiledCopy: {
        **_of_atom(_COPY_MEMBERS),
        "TiledLayout_TV": lambda copy: copy.reference,
        "Tiler_MN": lambda copy: copy.tiler,
        "TiledShape_MN": lambda copy: shape_of(copy.tiler),
        "TiledNumThr": lambda copy: copy.reference[0].size,
        "TiledNumVal": lambda copy: copy.reference[1].size,
    },
}


@symbolic
def _constant(kind: Any, value: Any) -> Any:
    """`integral_constant`, which SM100's traits also use to wrap enumerators."""
    require([value])
    return value if isinstance(value, str) else tuples.Static(integer(value))


def _threads(size: Callable[..., Any], value: Any, *rest: Any, **named: Any) -> Any:
    """`size` of a tiling is its number of threads."""
    if isinstance(value, TiledMma | TiledCopy):
        value = value.threads if isinstance(value, TiledMma) else value.reference[0]
    return size(value, *rest, **named)


def with_atoms(vocabulary: Vocabulary) -> Vocabulary:
    """`vocabulary`, with the C++ names of atoms and tilings."""
    own = vocabulary.fallback or (lambda _: None)
    enumerators = {name: name for name in _ENUMERATORS.split()}
    names = Vocabulary(
        functions={**FUNCTIONS, "size": partial(_threads, vocabulary.functions["size"])},
        templates={**_TEMPLATES, "integral_constant": _constant},
        traits=own_atoms.TRAITS,
        constants={**own_atoms.CONSTANTS, **enumerators, **vocabulary.constants},
        methods=_METHODS,
        attributes=_ATTRIBUTES,
        namespaces=_NAMESPACES,
        classes={"TiledMMA": TiledMma, "TiledCopy": TiledCopy},
    )
    return replace(
        combined(vocabulary, names, TMA),
        fallback=lambda name: value if (value := own(name)) is not None else _named(name),
    )
