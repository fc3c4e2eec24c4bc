"""The DSL's MLIR types, alone or in a dump of its IR.

>>> values = typed_values('%t = cute.make_view(%p) : !cute.memref<f16, smem, "8:2">', Options())
>>> print(*values, *values.values())
%t ptr<f16, smem> o _8:_2
"""

import re
from collections.abc import Iterator
from typing import Any

from tilescope import limits
from tilescope.core.dtypes import dtype_named
from tilescope.dialects.cute import MLIR_SIGNS
from tilescope.dialects.cute.algebra.layout import Pointer
from tilescope.dialects.cute.algebra.operations import plain
from tilescope.dialects.cute.algebra.tuples import KEEP, modes_of
from tilescope.dialects.cute.atoms import mma as mma_atoms
from tilescope.dialects.cute.atoms import tmem
from tilescope.dialects.cute.atoms.atom import CopyAtom, MmaAtom, TiledCopy, tiled_mma
from tilescope.dialects.cute.dsl import copies, mma
from tilescope.dialects.cute.dsl.values import CtaGroup, ElementType, OperandSource, expected
from tilescope.dialects.cute.operations import tensor_of
from tilescope.dialects.cute.pointers import pointer_at
from tilescope.dialects.cute.printed import parse_printed
from tilescope.dialects.document import Options
from tilescope.errors import CannotTell, Error, Span, TooLarge, quoted

_LONGEST_TYPE = 4096
_BRACKET = re.compile(r'"[^"\n]*"|->|[<>\n]')
_NAME = re.compile(r"\s*(?:(![\w.]+) = $|(%[\w.]+) = |([A-Za-z_][\w.]*)\s*[:=]\s*$)")
_ATOM = re.compile(r"!cute_nvgpu\.(?:atom\.)?([\w.]+)<")
_SOURCES = {source.value.lower(): source for source in OperandSource}


def typed_values(text: str, options: Options) -> dict[str, Any]:
    """Each different type, or the error in its place, under the first name that it has."""
    names: dict[str, str] = {}
    spans: dict[str, Span] = {}
    for name, span in _types(text):
        spelling = text[span.start : span.end]
        names[spelling] = names.get(spelling) or name
        spans.setdefault(spelling, span)
        if len(spans) > limits.PRINTS:
            raise TooLarge(f"the text has more than {limits.PRINTS:,} different layouts")
    values: dict[str, Any] = {}
    for spelling, span in spans.items():
        name = names[spelling] or "layout"
        name += f"#{len(values) + 1}" * (name in values)
        try:
            values[name] = _value(spelling, options)
        except TooLarge:
            raise
        except Error as error:
            error.span, values[name] = span, error
    return values


def _types(text: str) -> Iterator[tuple[str, Span]]:
    """Outermost types that have a layout. One that ends a line is that of the line's result."""
    end = 0
    for start in re.finditer(MLIR_SIGNS, text):
        if start.start() < end:
            continue
        depth, end = 0, min(start.start() + _LONGEST_TYPE, len(text))
        for bracket in _BRACKET.finditer(text, start.start(), end):
            depth += (bracket[0] == "<") - (bracket[0] == ">")
            if bracket[0] == "\n" or (bracket[0] == ">" and not depth):
                end = bracket.end()
                break
        spelling = text[start.start() : end]
        if '"():()"' in spelling or not re.match(
            r"!cute\.|[\w!.]+(?:desc_view|mma|atom\.)", spelling
        ):
            continue
        before = text[max(start.start() - _LONGEST_TYPE, 0) : start.start()].rpartition("\n")[2]
        named = _NAME.match(before)
        is_result = "->" in before[-4:] or bool(re.search(r"make_|static|alloca", before))
        name = named and (named[1] or named[3] or (is_result and named[2]))
        yield name or "", Span(text, start.start(), end)


def _value(spelling: str, options: Options) -> Any:
    kind, strings = spelling.partition("<")[0], re.findall(r'"([^"]*)"', spelling)
    if not spelling.endswith(">"):
        raise Error("this type is cut short")
    if kind == "!cute.tiled_copy":
        layout = plain(_field(spelling, "layout_copy_tv"))
        return TiledCopy(expected(CopyAtom, _atom(spelling)), layout, _field(spelling, "tiler_mn"))
    if kind == "!cute.tiled_mma":
        order = _field(spelling, "permutation_MNK") if "permutation" in spelling else (KEEP,)
        layout = plain(_field(spelling, "atom_layout_MNK"))
        return tiled_mma(expected(MmaAtom, _atom(spelling)), layout, modes_of(order))
    if kind.startswith("!cute_nvgpu") and "desc_view" not in kind:
        return _atom(spelling)
    if len(strings) != 1 + (kind == "!cute.coord_tensor"):
        raise Error(f"this {kind} type is not understood")
    form = parse_printed(" o ".join(strings), options)
    if "desc_view" in kind:
        return tensor_of(Pointer("UMMA::DescriptorIterator"), form)
    if kind != "!cute.memref":
        return form
    if not (pointer := pointer_at(spelling, 0)):
        raise Error("this memref type is not understood")
    return tensor_of(expected(Pointer, pointer[0]), form)


def _field(spelling: str, key: str) -> Any:
    """A layout, or a tile: `[a;b]` has a layout for each mode."""
    if not (found := re.search(rf'{key} = <"([^"]*)">', spelling)):
        raise Error(f"this type has no {key}")
    return parse_printed(found[1].translate(str.maketrans("[;]", "(,)")))


def _atom(spelling: str) -> Any:
    if not (found := _ATOM.search(spelling)):
        raise Error(
            "this type does not spell out its atom", hint="paste the atom's type in its place"
        )
    kind = found[1]
    inside = re.split(r"layout_copy_tv|atom_layout_MNK", spelling[found.end() :])[0]

    def part(pattern: str, default: str | None = None) -> str:
        if (each := re.search(pattern, inside)) is None and default is None:
            raise Error(f"this {kind} type is not understood")
        return each[1] if each else default or ""

    if "mma" in kind or kind == "universal_fma":
        words = re.findall(r"\w+", part(r"(?:elem_type = |1x1x1, )(\([^)]*\)(?: -> \w+)?)"))
        shape = tuple(map(int, part(r"(\d{1,4}x\d{1,4}x\d{1,4})").split("x")))
        ctas, source = part(r"num_cta = ([12])", "1"), part(r"frag_kind = ([srt]s)", "ss")
        return _mma(kind, shape, words, CtaGroup(int(ctas)), _SOURCES[source])
    dtype = dtype_named(part(r"^(?:val_type = )?(\w+)")) if "tma" not in kind else None
    if dtype and kind in ("universal_copy", "simt_async_copy"):
        name = "UniversalCopy" if kind == "universal_copy" else "SM80_CP_ASYNC_CACHEALWAYS"
        return copies.per_thread(name, dtype, int(part(r"(\d{1,4}) b\b", "0")))
    if dtype and kind in ("ldsm", "stsm") and part(r"sz_pattern = (\w+)", "u16") == "u16":
        form = part(r", ([nt])>") == "t", int(part(r"num_matrices = (\d)"))
        mode = part(r'mode = <"\((\d+,\d+)\)"')
        if mode == "8,8":
            return copies.matrix_copy(kind.upper(), *form).of(dtype)
        if (kind, mode) == ("stsm", "16,8") and dtype.bits == 8:
            return copies.byte_matrix_store(*form).of(dtype)
    if dtype and kind in ("tmem_load", "tmem_store", "s2t_copy"):
        lanes, bits, count = (int(part(rf"\b{x}\b")) for x in _TMEM_FIELDS)
        if kind != "s2t_copy":
            return tmem.register_copy(lanes, bits, count, dtype, "16b" in inside, "store" in kind)
        if (lanes, bits, count) == (32, 128, 4):
            return tmem.shared_copy(int(part(r"([12]) cta")), dtype)
    raise CannotTell(f"this form of {quoted(kind)} is not modelled")


_TMEM_FIELDS = (r"(\d{1,3}) DP", r"(\d{1,3}) bit", r"x(\d{1,3})")


def _mma(
    kind: str, shape: tuple[int, ...], words: list[str], ctas: CtaGroup, source: OperandSource
) -> MmaAtom:
    if len(words) != 3:
        raise Error("an MMA has three element types")
    a, b, c = (ElementType(dtype_named(word)) for word in words)
    if kind == "universal_fma":
        return mma_atoms.scalar_mma("UniversalFMA", (1, 1, 1), [x.dtype for x in (a, b, c)])
    if kind == "sm80.mma" and a == b:
        return mma.warp_mma(a, c, shape)
    if kind == "sm90.mma":  # Which mode is contiguous in memory changes no thread's share.
        return mma.warpgroup_mma(a, b, c, shape, source, mma.K, mma.K)
    if kind == "SM120.mma_bs":
        return mma_atoms.sm120_mma(f"SM120_16x8x{shape[2]}_TN_VS", [x.dtype for x in (a, b, c)])
    if kind in ("sm100.mma", "sm100.mma_bs"):
        family, _ = mma.tcgen05_kind(a.dtype, b.dtype, scaled=kind.endswith("bs"))
        return mma.tcgen05_mma(family, a, b, c, shape, ctas, source)
    raise CannotTell(f"this form of {quoted(kind)} is not modelled")
