"""A padding or an XOR as edits to the source: the array's declaration, and each of its uses."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tilescope.analysis.fix.candidates import IndexXor, XorTerm
from tilescope.analysis.memory.reasons import numbered
from tilescope.jobs.fix.kernel.answer import SourceEdit
from tilescope.kernels.compiled import SharedDeclaration
from tilescope.kernels.inputs.source.lexemes import (
    Lexeme,
    Lexemes,
    flattened,
    levels,
    lex,
    spelled,
    split,
    text_at,
)

_BINDS_LOOSELY = {"<", ">", "<=", ">=", "==", "!=", "&", "|", "^", "&&", "||", "?", ","}
_HAS_EFFECT = re.compile(r"\+\+|--|[-+*/%&|^]?=|<<=|>>=")
_CONSTANT = re.compile(r"[A-Z_][A-Z\d_]*|[1-9]\d*")
_INDEX_NAMES = {1: "i", 2: "rc", 3: "src"}


class Mention(NamedTuple):
    """The array's name, and the subscripts that follow it."""

    name: Lexeme
    subscripts: Lexemes

    @property
    def indices(self) -> list[str]:
        return [spelled(subscript.inner) for subscript in self.subscripts]


class Spelt(NamedTuple):
    advice: str
    edits: tuple[SourceEdit, ...]
    """None if some use cannot be rewritten."""
    remark: str = ""


class RowLength(NamedTuple):
    """The constant by which the uses of a flat array multiply their row."""

    text: str
    value: int


def operand(text: str, of: str = "*") -> str:
    """With the brackets that `*` or `+` needs. Those for `*` do for any operator.

    >>> operand("y + j"), operand("y + j", "+"), operand("f(y + j)"), operand("1 << n", "+")
    ('(y + j)', 'y + j', 'f(y + j)', '(1 << n)')
    """
    signs = {x.text for x in lex(text) if not re.fullmatch(r"[\w$]+|[.([]|::|->", x.text)}
    return f"({text})" if (signs if of == "*" else signs & _BINDS_LOOSELY) else text


def plus(text: str, added: int) -> str:
    """
    >>> plus("32", 1), plus("BK", 4), plus("BK + 1", 1)
    ('33', 'BK + 4', 'BK + 2')
    """
    text = operand(text, "+")
    if found := re.fullmatch(r"(.*\+ ?)?([1-9]\d*)", text):
        return f"{found[1] or ''}{int(found[2]) + added}"
    return f"{text} + {added}"


def xored(
    indices: Sequence[str], shape: Sequence[int], terms: Sequence[XorTerm], apart: int = 0
) -> list[str]:
    """The lowest bits of the last index can be set `apart`, to show a compiler that they stay.

    >>> xored(["r", "c"], (64, 32), [XorTerm(1, 2, 0, 1, 3)])
    ['r', 'c ^ (((r >> 1) & 7) << 2)']
    >>> xored(["r", "c"], (8, 32), [XorTerm(1, 2, 0, 0, 3)], apart=2)
    ['r', '((c >> 2) ^ r) * 4 + (c & 3)']
    """
    new, last = list(indices), len(indices) - 1
    new[last] = f"{operand(new[last])} >> {apart}" if apart else new[last]
    for nth, (axis, bit, source_axis, source_bit, bits) in enumerate(terms):
        field = operand(indices[source_axis])
        field = f"({field} >> {source_bit})" if source_bit else field
        if shape[source_axis] > 1 << source_bit + bits:
            field = f"({field} & {(1 << bits) - 1})"
        shift = bit - apart * (axis == last)
        field = f"({field} << {shift})" if shift else field
        again = any(term.axis == axis for term in terms[:nth])
        new[axis] = f"{new[axis] if again else operand(new[axis])} ^ {field}"
    if apart:
        new[last] = (
            f"({new[last]}) * {1 << apart} + ({operand(indices[last])} & {(1 << apart) - 1})"
        )
    return new


def gapped(index: str, interval: int | str, gap: int) -> str:
    return f"{operand(index, '+')} + {operand(index)} / {interval}" + f" * {gap}" * (gap > 1)


def _index_names(rank: int) -> list[str]:
    return list(_INDEX_NAMES.get(rank, "")) or [f"i{axis}" for axis in range(rank)]


def _brackets(indices: Sequence[str]) -> str:
    return "".join(f"[{index}]" for index in indices)


def declared_as(declared: SharedDeclaration, extents: Sequence[str] = ()) -> str:
    return f"{declared.element} {declared.name}{_brackets(extents or declared.extents)}"


def edited(sources: Mapping[str, str], edits: Sequence[SourceEdit]) -> dict[str, str]:
    """The texts that change. Every line keeps its number."""
    texts: dict[str, str] = {}
    for file, line, column, old, new in sorted(edits, reverse=True):
        text = texts.get(file, sources[file])
        start = sum(len(above) + 1 for above in text.split("\n", line - 1)[:-1]) + column - 1
        texts[file] = text[:start] + new + "\n" * old.count("\n") + text[start + len(old) :]
    return texts


def _factors(term: Lexemes) -> list[str]:
    """Empty unless it is a plain product."""
    factors = [spelled(part) for part in split(term, "*", angles=False)]
    return factors if all(factor and operand(factor) == factor for factor in factors) else []


def _summands(index: Lexemes) -> list[Lexemes]:
    if len(index) == 1 and index[0].text == "(":
        return _summands(index[0].inner)
    loose = any(lexeme.text in _BINDS_LOOSELY for lexeme in index)
    return [index] if loose else split(index, "+", angles=False)


class ArraySource:
    """One declared array in its file."""

    def __init__(self, declared: SharedDeclaration, text: str) -> None:
        self.declared, self.text, self.rank = declared, text, len(declared.extents)
        self.own: Mention | None = None
        self.uses: list[Mention] = []
        for level in levels(lex(text)):
            shared = False
            for index, lexeme in enumerate(level):
                shared = lexeme.text == "__shared__" or (shared and lexeme.text != ";")
                if shared and lexeme.text == declared.name and self._is_declared_at(lexeme):
                    self.own, *self.uses = self._mentions(level[index:])
                    return

    def _is_declared_at(self, lexeme: Lexeme) -> bool:
        return self._line(lexeme) == self.declared.place.line

    def _line(self, lexeme: Lexeme) -> int:
        return self.text.count("\n", 0, lexeme.start) + 1

    def _mentions(self, scope: Lexemes) -> Iterator[Mention]:
        name = self.declared.name
        for level in levels(scope):
            for index, lexeme in enumerate(level):
                in_macro = lexeme.directive == "define" and name in re.findall(r"\w+", lexeme.text)
                if in_macro or (
                    lexeme.text == name and text_at(level, index - 1) not in (".", "->")
                ):
                    end = index + 1
                    while not in_macro and text_at(level, end) == "[" and end <= index + self.rank:
                        end += 1
                    yield Mention(lexeme, level[index + 1 : end])

    def _edit(self, mention: Mention, indices: Sequence[str]) -> SourceEdit:
        start, name = mention.name.start, self.declared.name
        place = (
            self.declared.place.file,
            self._line(mention.name),
            start - self.text.rfind("\n", 0, start),
        )
        return SourceEdit(
            *place, self.text[start : mention.subscripts[-1].end], name + _brackets(indices)
        )

    def redeclared(self, extents: Sequence[str]) -> tuple[SourceEdit, ...]:
        return (self._edit(self.own, extents),) if self.own else ()

    def _is_plain(self, use: Mention) -> bool:
        """It gives every index, and none that must not be repeated."""
        inside = [lexeme.text for lexeme in flattened(use.subscripts)]
        repeatable = self.declared.name not in inside and not any(
            map(_HAS_EFFECT.fullmatch, inside)
        )
        return len(use.subscripts) == self.rank and repeatable

    def _with_uses(
        self, advice: str, indices: Sequence[Sequence[str]], extents: Sequence[str] = ()
    ) -> Spelt:
        """`indices` are the new ones of each plain use."""
        odd = sorted({self._line(use.name) for use in self.uses if not self._is_plain(use)})
        if odd or not self.own:
            where = f" on {numbered('line', odd)}" if odd else ""
            return Spelt(
                advice,
                (),
                f"it is used{where} by other than a plain subscript, and that code must follow",
            )
        edits = [*self.redeclared(extents)] if extents else []
        edits += map(self._edit, self.uses, indices)
        return Spelt(advice, tuple(sorted(edits)))

    @property
    def _indices(self) -> list[Lexemes]:
        """Of each plain use of a flat array."""
        return [use.subscripts[0].inner for use in self.uses if self._is_plain(use)]

    def row_constant(self) -> str:
        """What most uses of a flat array multiply by, as in `As[r * BK + c]`. Empty for none."""
        votes: Counter[str] = Counter()
        extent = self.declared.extents[0]
        size = {*re.findall(r"\w+", extent), *_factors(lex(extent))}
        for index in self._indices if self.rank == 1 else ():
            products = [own for own in map(_factors, _summands(index)) if len(own) > 1]
            found = [f for own in products for f in own[::-1]]
            constants = [f for f in found if f in size] or list(filter(_CONSTANT.fullmatch, found))
            votes.update(constants[:1])
        return votes.most_common(1)[0][0] if votes else ""

    def _row_and_column(self, index: Lexemes, row: RowLength) -> tuple[str, str] | None:
        rows, columns = [], []
        for term in _summands(index):
            if row.text in (factors := _factors(term)):
                factors.remove(row.text)
                rows.append(" * ".join(factors) or "1")
            else:
                columns.append(spelled(term))
        return (" + ".join(rows), " + ".join(columns) or "0") if rows else None

    def wider(self, axis: int, added: int) -> Spelt:
        extents = list(self.declared.extents)
        extents[axis] = plus(extents[axis], added)
        return Spelt(f"declare `{declared_as(self.declared, extents)}`", self.redeclared(extents))

    def with_longer_rows(self, row: RowLength, added: int) -> Spelt:
        longer, extent = operand(plus(row.text, added)), self.declared.extents[0]
        if row.text in (factors := _factors(lex(extent))):
            factors[len(factors) - 1 - factors[::-1].index(row.text)] = longer
            extent = " * ".join(factors)
        elif extent.isdigit():
            extent = f"{int(extent) // row.value} * {longer}"
        else:
            extent = f"{operand(extent)} / {row.text} * {longer}"

        def index(old: Lexemes) -> list[str]:
            if not (parts := self._row_and_column(old, row)):
                return [gapped(spelled(old), row.text, added)]
            return [f"{operand(parts[0])} * {longer}" + f" + {parts[1]}" * (parts[1] != "0")]

        advice = f"declare `{declared_as(self.declared, [extent])}`, and index it as "
        advice += f"`{self.declared.name}[r * {longer} + c]`"
        return self._with_uses(advice, list(map(index, self._indices)), [extent])

    def with_gaps(self, interval: int, gap: int) -> Spelt:
        """Within the last index."""

        def new(indices: Sequence[str]) -> list[str]:
            return [*indices[:-1], gapped(indices[-1], interval, gap)]

        extents = new(self.declared.extents)
        if (old := self.declared.extents[-1]).isdigit():
            extents[-1] = str(int(old) + int(old) // interval * gap)
        advice = f"declare `{declared_as(self.declared, extents)}`, and index it as "
        advice += f"`{self.declared.name}{_brackets(new(_index_names(self.rank)))}`"
        indices = [new(use.indices) for use in self.uses if self._is_plain(use)]
        return self._with_uses(advice, indices, extents)

    def with_xor(self, xor: IndexXor, row: RowLength | None, apart: int) -> Spelt:
        """With `row`, the XOR is among the rows and columns of a flat array."""

        def new(indices: Sequence[str]) -> list[str]:
            found = xored(indices, xor.shape, xor.terms, apart)
            return (
                [f"{operand(found[0])} * {row.text} + {operand(found[1], '+')}"] if row else found
            )

        def old(use: Mention) -> Sequence[str]:
            if not row:
                return use.indices
            divided = [f"{operand(use.indices[0])} {sign} {row.text}" for sign in "/%"]
            return self._row_and_column(use.subscripts[0].inner, row) or divided

        names = _index_names(len(xor.shape) - 1)
        advice = f"index it as `{self.declared.name}{_brackets(new(names))}`"
        return self._with_uses(advice, [new(old(use)) for use in self.uses if self._is_plain(use)])
