"""The `__shared__` variables that the source declares, and the shapes that the compiler gave."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import count, pairwise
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
_TABLE_SYMBOL = re.compile(r"(?:_ZZ(?P<function>.*)E\d+)?tilescope_shape_(?P<table>\d+_\d+)")


class WrittenShared(NamedTuple):
    declaration: SharedDeclaration
    item: SourceItem
    end: int
    """Of its statement."""
    table_name: str

    def shape_table(self) -> str:
        """Code to put after the statement, so that the compiler tells the shape."""
        name, extents = self.declaration.name, self.declaration.extents
        sizes = [f"sizeof({name}{'[0]' * depth})" for depth in range(len(extents) + 1)]
        return f" TILESCOPE_SHAPE({self.table_name}, {', '.join(sizes['' in extents :])})"


def written_shared(file: SourceFile, file_number: int) -> Iterator[WrittenShared]:
    names = (f"{file_number}_{number}" for number in count())
    for item in file.items:
        if "__shared__" not in file.text[item.start : item.end]:
            continue
        for level in levels(item.lexemes):
            start = 0
            for index, lexeme in enumerate(level):
                if lexeme.text == ";":
                    found = _declared(file, level[start:index])
                    yield from (WrittenShared(one, item, lexeme.end, next(names)) for one in found)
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
        end = len(part)
        while end and part[end - 1].text == "[":
            end -= 1
        if not end or not part[end - 1].is_word:
            return
        element = element or parameter_of(part[:end]).type
        extents = tuple(spelled(lexeme.inner) for lexeme in part[end:])
        name = part[end - 1]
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


class MeasuredShared(NamedTuple):
    declaration: SharedDeclaration
    function: str
    """The mangled name, less its `_Z`, of the function that declares it. Empty for none."""

    def is_used(self, kernel: str, ptx_words: set[str] | None) -> bool:
        """AMD's assembly names no variable, so there a kernel has those that it declares."""
        own = self.function in ("", kernel.removeprefix("_Z"), f"{len(kernel)}{kernel}")
        if ptx_words is None:
            return own
        # Every dynamic array of one name is one symbol, whatever its type.
        dynamic = "" in self.declaration.extents
        return self.declaration.symbol in ptx_words and (own or not dynamic)


def measured_shared(written: list[WrittenShared], assembly: str) -> list[MeasuredShared]:
    """One for each declaration in each instantiation that was compiled."""
    by_table = {one.table_name: one for one in written}
    found = []
    for symbol, sizes in shape_tables(assembly).items():
        parts = _TABLE_SYMBOL.search(symbol)
        if not parts or parts["table"] not in by_table or not all(sizes):
            continue
        declared, function = by_table[parts["table"]].declaration, parts["function"] or ""
        dynamic = "" in declared.extents
        local = f"_ZZ{function}E{len(declared.name)}{declared.name}"
        declared = declared._replace(
            symbol=local if function and not dynamic else declared.name,
            shape=None if dynamic else tuple(outer // inner for outer, inner in pairwise(sizes)),
            element_bytes=sizes[-1],
        )
        found.append(MeasuredShared(declared, function))
    # Two of one name in one function are told apart only by a suffix, which is not followed.
    counts = Counter((one.function, one.declaration.name) for one in found)
    found = [one for one in found if counts[one.function, one.declaration.name] == 1]
    return sorted(found, key=lambda one: one.declaration.place)
