"""What `cute::print` and the Python DSL show for an atom, a tiled MMA or a tiled copy."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from tilescope.core.dtypes import DType, find_dtype
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import CuteLayout
from tilescope.dialects.cute.algebra.lowering import untyped
from tilescope.dialects.cute.algebra.operations import coalesce, plain, upcast
from tilescope.dialects.cute.atoms import copy as copy_atoms
from tilescope.dialects.cute.atoms.atom import CopyAtom, Instruction, MmaAtom, TiledCopy, TiledMma
from tilescope.dialects.cute.printed import parse_printed
from tilescope.errors import Error, Span, located

# The labels of the C++, in the order printed, and the DSL's for the same things.
_LABELS = {
    "ThrLayoutVMNK": "Thr Layout VMNK",
    "PermutationMNK": "Permutation MNK",
    "Tiler_MN": "Tiler MN",
    "TiledLayout_TV": "TV Layout tiled",
    "ThrID": "ThrID",
    "Shape_MNK": "Shape MNK",
    "LayoutA_TV": "TV Layout A",
    "LayoutB_TV": "TV Layout B",
    "LayoutC_TV": "TV Layout C",
    "ValLayoutSrc": "TV Layout Src",
    "ValLayoutDst": "TV Layout Dst",
    "ValLayoutRef": "TV Layout Ref",
    "ValueType": "Value type",
}
_CANONICAL = {spelling: label for label, other in _LABELS.items() for spelling in (label, other)}
_LABEL = re.compile(rf"\b({'|'.join(_CANONICAL)}):(?!:)[ \t]*")
_HEADING = re.compile(r"\s(?:Tiled ?(?:MMA|Copy)|(?:MMA|Copy)[_ ]Atom)\b|\n")


class _Fields(dict[str, Span]):
    """The values of one print, by label."""

    def value(self, label: str) -> Any:
        if label not in self:
            last = list(self.values())[-1]
            raise Error(f"this print has no {label} line", last, "paste all of its lines")
        text, start, end = self[label]
        try:
            return parse_printed(text[start:end])
        except Error as error:
            error.span = self[label]
            raise

    def layout(self, label: str) -> CuteLayout:
        with located(self.get(label)):
            return plain(self.value(label))


def printed(text: str) -> dict[str, Callable[[], Instruction]]:
    """Each different print in `text`, and how to build it."""
    different = {
        tuple(text[a:b] for _, a, b in fields.values()): fields for fields in _prints(text)
    }
    return {
        f"{'mma' if _is_mma(fields) else 'copy'}{number}": partial(_instruction, fields)
        for number, fields in enumerate(different.values(), 1)
    }


def _prints(text: str) -> Iterator[_Fields]:
    order, fields = list(_LABELS), _Fields()
    labels = list(_LABEL.finditer(text))
    for found, end in zip(
        labels, [*(label.start() for label in labels[1:]), len(text)], strict=False
    ):
        label = _CANONICAL[found[1]]
        if fields and order.index(label) <= order.index(list(fields)[-1]):
            yield fields
            fields = _Fields()
        heading = _HEADING.search(text, found.end(), end)
        fields[label] = Span(text, found.end(), heading.start() if heading else end)
    if fields:
        yield fields


def _is_mma(fields: _Fields) -> bool:
    return any(label.endswith("MNK") or label.startswith("Layout") for label in fields)


def _instruction(fields: _Fields) -> Instruction:
    with located(next(iter(fields.values()))):
        if _is_mma(fields):
            mma = _mma_atom(fields)
            if "ThrLayoutVMNK" not in fields and "PermutationMNK" not in fields:
                return mma
            permutation = tuples.modes_of(tuples.static(fields.value("PermutationMNK")))
            return TiledMma(mma, fields.layout("ThrLayoutVMNK"), permutation)
        copy = _copy_atom(fields)
        if "Tiler_MN" not in fields and "TiledLayout_TV" not in fields:
            return copy
        return TiledCopy(copy, fields.layout("TiledLayout_TV"), fields.value("Tiler_MN"))


def _mma_atom(fields: _Fields) -> MmaAtom:
    layouts = tuple(fields.layout(f"Layout{name}_TV") for name in MmaAtom.operands)
    if "Shape_MNK" in fields:
        shape = tuples.product_each(fields.value("Shape_MNK"))
    else:  # Older releases do not print it, but the sizes of the three tiles fix it.
        mk, nk, mn = (max(layout.cosize, 1) for layout in layouts)
        shape = tuple(
            math.isqrt(a * b // c) for a, b, c in ((mk, mn, nk), (nk, mn, mk), (mk, nk, mn))
        )
        if (shape[0] * shape[2], shape[1] * shape[2]) != (mk, nk):
            fields.value("Shape_MNK")
    if len(shape) != 3 or min(shape) < 1:
        raise Error("the shape of an MMA is three positive sizes", fields.get("Shape_MNK"))
    return MmaAtom("the printed atom", tuple(map(int, shape)), fields.layout("ThrID"), layouts)


def _copy_atom(fields: _Fields) -> CopyAtom:
    layouts = fields.layout("ValLayoutSrc"), fields.layout("ValLayoutDst")
    dtype = _value_type(fields.get("ValueType"))
    reference = fields.layout("ValLayoutRef") if "ValLayoutRef" in fields else None
    reference = reference or _known_reference(*layouts, dtype)
    return CopyAtom("the printed atom", fields.layout("ThrID"), layouts, reference, dtype)


def _value_type(span: Span | None) -> DType | None:
    spelling = span.text[span.start : span.end].strip() if span else ""
    width = re.fullmatch(r"([1-9]\d{0,3})b", spelling)
    return untyped(int(width[1])) if width else find_dtype(spelling)


def _known_reference(
    source: CuteLayout, destination: CuteLayout, dtype: DType | None
) -> CuteLayout | None:
    """The DSL prints no reference layout, so take that of the instruction that has these two."""

    def by_mode(layout: CuteLayout) -> Any:
        return coalesce(layout, (tuples.ONE,) * layout.rank)

    if by_mode(source) == by_mode(destination):
        return source
    for operation in copy_atoms.copies().values() if dtype else ():
        assert dtype is not None
        with suppress(Error):
            *sides, reference = (by_mode(upcast(bits, dtype.bits)) for bits in operation.layouts)
            if sides == [by_mode(source), by_mode(destination)]:
                return plain(reference)
    return None
