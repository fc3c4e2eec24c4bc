"""The `__shared__` variables that the source declares, and the shapes that the compiler gave."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from tilescope.kernels.compiled import SharedDeclaration
from tilescope.kernels.inputs.source.lexemes import (
    Lexemes,
    levels,
    spelled,
    split,
    text_at,
)
from tilescope.kernels.inputs.source.outline import SourceItem, parameter_of
from tilescope.kernels.inputs.source.project import SourceFile

_NOT_THE_TYPE = {"__shared__", "__device__", "extern", "static", "volatile"}
_ATTRIBUTES = {"__align__", "alignas", "__attribute__", "__builtin_align__"}
_PTX_TABLE = re.compile(r"([\w$]+tilescope_shape_\w+)\[(\d+)\] = \{([\d, ]*)\}")
_AMD_TABLE = re.compile(r"^([\w$.]+tilescope_shape_[\w.]+):\n((?:\s*\.long\s+\d+.*\n)+)", re.M)


class WrittenShared(NamedTuple):
    declaration: SharedDeclaration
    item: SourceItem
    end: int
    """Of its statement."""

    @property
    def table_name(self) -> str:
        return f"{self.end}_{self.declaration.name}"

    def shape_table(self) -> str:
        """Code to put after the statement, so that the compiler tells the shape."""
        name, extents = self.declaration.name, self.declaration.extents
        sizes = [f"sizeof({name}{'[0]' * depth})" for depth in range(len(extents) + 1)]
        return f" TILESCOPE_SHAPE({self.table_name}, {', '.join(sizes['' in extents :])})"


def written_shared(file: SourceFile) -> Iterator[WrittenShared]:
    for item in file.items:
        if "__shared__" not in file.text[item.start : item.end]:
            continue
        for level in levels(item.lexemes):
            start = 0
            for index, lexeme in enumerate(level):
                if lexeme.text == ";":
                    found = _declared(file, level[start:index])
                    yield from (WrittenShared(one, item, lexeme.end) for one in found)
                if lexeme.text in (";", "{", ":") or lexeme.directive:
                    start = index + 1


def _declared(file: SourceFile, statement: Lexemes) -> Iterator[SharedDeclaration]:
    if all(lexeme.text != "__shared__" for lexeme in statement):
        return
    plain = [
        lexeme
        for index, lexeme in enumerate(statement)
        if lexeme.text not in _NOT_THE_TYPE | _ATTRIBUTES
        and text_at(statement, index - 1) not in _ATTRIBUTES
    ]
    element = ""
    for part in filter(None, split(plain)):
        count = len(part)
        while count and part[count - 1].text == "[":
            count -= 1
        if not count or not part[count - 1].is_word:
            return
        element = element or parameter_of(part[:count]).type
        extents = tuple(spelled(lexeme.inner) for lexeme in part[count:])
        name = part[count - 1]
        yield SharedDeclaration("", name.text, element, extents, None, None, file.place(name.start))


def shape_tables(assembly: str) -> dict[str, list[int]]:
    """By symbol."""
    tables = {
        symbol: [int(n) for n in re.findall(r"\.long\s+(\d+)", rows)]
        for symbol, rows in _AMD_TABLE.findall(assembly)
    }
    for symbol, size, listed in _PTX_TABLE.findall(assembly):
        data = bytes(map(int, re.findall(r"\d+", listed))).ljust(int(size), b"\0")
        tables[symbol] = [int.from_bytes(data[i : i + 4], "little") for i in range(0, len(data), 4)]
    return tables


def shared_of(
    written: list[WrittenShared], owner: str | None, symbols: set[str], tables: dict[str, list[int]]
) -> Iterator[SharedDeclaration]:
    """Those of `written` that a kernel uses.

    For PTX, `symbols` are the words of the kernel's text. AMD's assembly names no variable, so
    there they are those that the kernel, whose symbol is `owner`, declares itself.
    """
    for one in written:
        declared, table = one.declaration, f"tilescope_shape_{one.table_name}"
        for symbol, sizes in tables.items():
            function, found, rest = symbol.partition(f"{len(table)}{table}")
            if table not in symbol or not all(sizes) or re.match(r"[^._]", rest):
                continue
            shape = tuple(outer // inner for outer, inner in pairwise(sizes))
            known = declared._replace(
                shape=None if "" in declared.extents else shape, element_bytes=sizes[-1]
            )
            local = f"{function}{len(declared.name)}{declared.name}"
            if owner is not None:
                own = owner[2:] if owner.startswith("_Z") else f"{len(owner)}{owner}"
                if function == f"_ZZ{own}E" or one.item.body is None:
                    yield known
            elif used := [s for s in (local * bool(found), declared.name) if s in symbols]:
                mine = (
                    "" not in declared.extents
                    or one.item.body is None
                    or any(
                        word.removeprefix("_Z") in function
                        for word in symbols
                        if one.item.name in word
                    )
                )
                twins = [
                    w for w in written if w.item is one.item and w.declaration.name == declared.name
                ]
                compiled = [
                    w
                    for w in twins
                    if any(w.table_name in s and s.startswith(function) for s in tables)
                ]
                if mine and len(compiled) == 1:
                    yield known._replace(symbol=used[0])
