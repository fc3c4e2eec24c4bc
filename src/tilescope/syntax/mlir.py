"""The parts of MLIR text that matter for layouts: aliases, attributes, shaped types, operations.

>>> module = Module('''#b = #ttg.blocked<{order = [1, 0]}>
... %1 = ttg.local_load %0 : tensor<8x4xf16, #b> loc("k.py":7:3)''')
>>> module.resolved(module.types["tensor<8x4xf16, #b>"].encoding).entries
{'order': [1, 0]}
>>> [(op.name, op.operands, op.line, module.location(op)) for op in module.operations(r"\\w+")]
[('local_load', ['%0'], 2, 'k.py:7:3')]

Dumps are large, often partial, and full of operations that change with each release. So there is
no grammar for a module: one scan finds the aliases and types, and each is parsed once.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

from tilescope import limits
from tilescope.errors import Error, Span, TooLarge, did_you_mean, quoted
from tilescope.syntax.tokens import Cursor

_COMMENT = re.compile(r"(?<!\S)//[^\n]*")
_LANDMARK = re.compile(
    r"(?P<alias>\#[\w$]++)\s*+=\s*+(?:(?P<location>loc\([^\n]*)|(?=\#))"
    r"|(?P<attribute>\#\w++\.[\w.]++)\s*+<"
    r"|(?P<type>\btensor|![\w.]{1,20}\.(?:memdesc|tensordesc)|(?<=[ >,(:])(?<!\w[>,(:]))<(?=[\d?t])"
)
_ANGLES = re.compile(r"->|[<>]")
_SHAPE = re.compile(r"<\s*+((?:(?:\d{1,30}|\?)x)*+)\s*+(!tt\.ptr<\s*+)?([\w.!]*+)(?(2)[^<>]*+>)")
_SIZES = re.compile(r"\d++x")
_VALUE = re.compile(r"%[\w$.-]++(?:#\d+)?")
_PLACE = re.compile(r'"((?:[^"\\\n]|\\.)*+)"?(:\d+(?::\d+)?)?|(#[\w$]+)')
_LIBRARY = re.compile(r"triton[/\\](?:\w+[/\\]+){0,2}language[/\\]|(?:^|[/\\])standard\.py:")
_CONTINUED = re.compile(r"[^\n]*+(?:(?:(?<=[:,])|(?<=->)|(?=\s{1,200}+(?::|->)))\n[^\n]*+)*+")


class Alias(NamedTuple):
    name: str
    span: Span


class Attribute(NamedTuple):
    """`#dialect.name<...>`. A list that has no key, as in padded_shared, is under the key ""."""

    dialect: str
    name: str
    entries: dict[str, Any]
    spans: dict[str, Span]
    span: Span


class ShapedType(NamedTuple):
    is_memory: bool
    shape: tuple[int, ...]
    element: str
    """For a pointer, what it points to."""
    is_pointer: bool
    encoding: Alias | Attribute
    allocation: tuple[int, ...]
    """The shape of the buffer that a memdesc is a part of, if the type says."""
    span: Span


class Operation(NamedTuple):
    name: str
    """Without its dialect."""
    results: list[str]
    operands: list[str]
    types: list[str]
    """Keys of `Module.types`, in the order written."""
    line: int
    span: Span

    @property
    def text(self) -> str:
        return self.span.text[self.span.start : self.span.end]


class Module:
    """What `text[start:end]` defines and uses."""

    def __init__(self, text: str, start: int = 0, end: int | None = None) -> None:
        self.text = _COMMENT.sub(lambda found: " " * len(found[0]), text) if "//" in text else text
        self.start, self.end = start, len(text) if end is None else end
        self.aliases: dict[str, Span] = {}
        self.types: dict[str, ShapedType] = {}
        """The tensor and memdesc types that have an encoding, as written."""
        self.attributes: list[Span] = []
        """Attributes that are part of no alias and no type."""
        self._locations: dict[str, list[str]] = {}
        self._uses: list[tuple[int, str]] = []
        self._parsed: dict[str, Alias | Attribute] = {}
        at = start
        while found := _LANDMARK.search(self.text, at, self.end):
            at = self._take(found)

    def _take(self, found: re.Match[str]) -> int:
        """Record one landmark, and return where it ends."""
        if found["location"]:
            self._locations[found["alias"]] = _places(found["location"])
            return found.end()
        if found["alias"]:
            return self._define(found["alias"], found.end())
        if found["type"] == "" and not _SIZES.match(self.text, found.end()):
            return found.end()
        span = Span(self.text, found.start(), self._closing(found.end() - 1))
        if found["attribute"]:
            self.attributes.append(span)
        elif not found["type"].endswith("tensordesc"):
            self._use(found["type"], span)
        return span.end

    def _define(self, name: str, start: int) -> int:
        head = re.compile(r"#[\w$.]*+(\s*+<)?").match(self.text, start)
        assert head
        span = Span(self.text, start, self._closing(head.end() - 1) if head[1] else head.end())
        earlier = self.aliases.setdefault(name, span)
        if earlier is not span and squeezed(earlier) != squeezed(span):
            hint = "paste one module at a time"
            raise Error(f"{name} was defined otherwise on line {earlier.line}", span, hint)
        return span.end

    def _use(self, keyword: str, span: Span) -> None:
        key = " ".join(self.text[span.start : span.end].split())
        if not keyword:  # Some operations print a memdesc as `<...>` alone.
            key = f"!tt.memdesc{key}" if f"!tt.memdesc{key}" in self.types else f"!ttg.memdesc{key}"
        if key not in self.types:
            if "#" not in key:
                return
            if len(self.types) >= limits.TYPES:
                raise TooLarge(f"the text has more than {limits.TYPES:,} different types", span)
            self.types[key] = _shaped_type(span, span.start + len(keyword), keyword != "tensor")
        self._uses.append((span.start, key))

    def _closing(self, opening: int) -> int:
        depth = 0
        for found in _ANGLES.finditer(self.text, opening, self.end):
            depth += {"<": 1, ">": -1}.get(found[0], 0)
            if depth > limits.NESTING:
                span = Span(self.text, found.start(), found.end())
                raise TooLarge(f"the text nests more than {limits.NESTING} deep", span)
            if not depth:
                return found.end()
        span = Span(self.text, opening, opening + 1)
        raise Error("this '<' is never closed", span, "the text may have been cut short")

    def resolved(self, value: Alias | Attribute) -> Attribute:
        """The attribute that `value` is or names. Aliases inside it stay as they are."""
        for _ in range(limits.NESTING):
            if isinstance(value, Attribute):
                return value
            if value.name not in self.aliases:
                hint = f"paste its line too, from the top of the dump: {value.name} = #ttg. ..."
                near = did_you_mean(value.name, self.aliases)
                hint += f"; or {near}" if near else ""
                raise Error(f"{value.name} is not defined", value.span, hint)
            if value.name not in self._parsed:
                self._parsed[value.name] = parse_attribute(self.aliases[value.name])
            value = self._parsed[value.name]
        raise Error("this alias is defined in terms of itself", value.span)

    def operations(self, names: str) -> Iterator[Operation]:
        """The operations whose name, without the dialect, matches the pattern `names`."""
        pattern = re.compile(
            rf'(?<![\w#!.%])(?:[a-z_]++\.({names})(?![\w.<])"?(?! =)|(partition)\d+\()'
        )
        at, counted, line = self.start, 0, 1
        while found := pattern.search(self.text, at, self.end):
            start = max(self.text.rfind("\n", at, found.start()) + 1, at)
            rest = _CONTINUED.match(self.text, found.end(), self.end)
            assert rest
            at = rest.end()
            line, counted = line + self.text.count("\n", counted, start), start
            first, last = (bisect_left(self._uses, (edge, "")) for edge in (start, at))
            yield Operation(
                found[1] or found[2],
                _VALUE.findall(self.text, start, found.start()),
                _VALUE.findall(rest[0]),
                [key for _, key in self._uses[first:last]],
                line,
                Span(self.text, found.start(), at),
            )

    def location(self, operation: Operation) -> str:
        return self.location_at(operation.span.start, operation.span.end)

    def location_at(self, start: int, end: int) -> str:
        """`file:line:column` of the last `loc(...)` there. Triton's own library is passed over."""
        opening = self.text.rfind(" loc(", start, end)
        pending = _places(self.text[opening:end]) if opening >= 0 else []
        in_library = ""
        for _ in range(limits.NESTING):
            if not pending:
                break
            place = pending.pop()
            if place.startswith("#"):
                pending += self._locations.get(place, ())
            elif _LIBRARY.search(place[-200:]):
                in_library = in_library or place
            else:
                return place
        return in_library


def _places(location: str) -> list[str]:
    """The file positions and aliases in a `loc(...)`, last first. Names of values are left out."""
    found = _PLACE.findall(location)
    places = [alias or file + position for file, position, alias in found if alias or position]
    return places[: limits.NESTING][::-1]


def squeezed(span: Span) -> str:
    return "".join(span.text[span.start : span.end].split())


def parse_attribute(span: Span) -> Alias | Attribute:
    cursor = Cursor(*span)
    attribute = _attribute(cursor)
    cursor.expect_end()
    return attribute


def _shaped_type(span: Span, opening: int, is_memory: bool) -> ShapedType:
    head = _SHAPE.match(span.text, opening, span.end)
    assert head
    if "?" in head[1] or not head[3] or head[3][0].isdigit():
        raise Error("expected sizes and an element type, as in 64x32xf16", span)
    cursor = Cursor(span.text, head.end(), span.end)
    cursor.expect(",")
    encoding, allocation = _attribute(cursor), ""
    while cursor.accept(","):
        if cursor.at("#"):
            _attribute(cursor)  # The memory space, which the encoding implies.
        elif re.fullmatch(r"\d{1,30}(x\d{1,30})*", cursor.peek().text, re.ASCII):
            allocation = cursor.next().text
        elif not cursor.accept("mutable"):
            raise cursor.expected("a memory space, 'mutable' or a shape")
    cursor.expect(">")
    shape, whole = (tuple(map(int, re.findall(r"\d+", text))) for text in (head[1], allocation))
    return ShapedType(is_memory, shape, head[3], bool(head[2]), encoding, whole, span)


def _attribute(cursor: Cursor) -> Alias | Attribute:
    first = cursor.expect("#")
    if cursor.peek().kind not in ("name", "number"):
        raise cursor.expected("the name of an alias or attribute")
    dialect = cursor.next().text
    if not cursor.accept("."):
        return Alias(f"#{dialect}", cursor.span(first))
    name = cursor.name()
    attribute = Attribute(dialect, name, {}, {}, cursor.span(first))

    def part() -> None:
        if cursor.at("["):
            attribute.entries[""] = _value(cursor)
        if cursor.accept("{"):
            cursor.separated(lambda: _entry(cursor, attribute.entries, attribute.spans), "}")
        else:
            _entry(cursor, attribute.entries, attribute.spans)

    if cursor.accept("<"):
        cursor.separated(part, ">")
    return attribute


def _entry(cursor: Cursor, entries: dict[str, Any], spans: dict[str, Span]) -> None:
    first = cursor.peek()
    key = cursor.name()
    if key in entries:
        raise Error(f"{quoted(key)} is given twice", cursor.span(first))
    cursor.expect("=")
    entries[key] = _value(cursor)
    spans[key] = cursor.span(first)


def _value(cursor: Cursor) -> Any:
    if cursor.at("#"):
        return _attribute(cursor)
    if cursor.accept("["):
        return cursor.separated(lambda: _value(cursor), "]")
    if cursor.accept("{"):
        entries: dict[str, Any] = {}
        cursor.separated(lambda: _entry(cursor, entries, {}), "}")
        return entries
    if cursor.peek().kind in ("name", "string"):
        word = cursor.next().text.strip('"')
        return {"true": True, "false": False}.get(word, word)
    number = cursor.integer()
    if not cursor.accept(":"):
        return number
    if cursor.accept("+"):
        return [number, cursor.integer()]
    cursor.name()  # A type, as in `4 : i32`.
    return number
