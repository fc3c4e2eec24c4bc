"""Read what CuTe prints, and the algebra written over it.

>>> print(parse_printed("Sw<3,3,3> o _0 o (_8,64):(_64,_1)"))
Sw<3,3,3> o _0 o (_8,64):(_64,_1)
>>> print(parse_printed("logical_divide((8,8):(8,1), <2, 4:2>)"))
((_2,_4),(_4,_2)):((_8,_16),(_2,_1))

C++ marks static integers (`_4`) and the DSL marks dynamic ones (`?`). So in a text with no
underscore at all, every integer is static.
"""

import re
from typing import Any

from tilescope import limits
from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute import operations
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import Composed, CuteLayout, Pointer, PointerFlag
from tilescope.dialects.cute.algebra.tuples import KEEP, ZERO, Basis, Static, Tag
from tilescope.dialects.cute.pointers import pointer_at
from tilescope.dialects.cute.unknowns import Hole, filled
from tilescope.dialects.document import Options
from tilescope.errors import Error, TooLarge, did_you_mean, located, quoted
from tilescope.interpreter.calls import Library
from tilescope.interpreter.values import Vocabulary
from tilescope.syntax.tokens import Cursor, Token, integer_literal

_MIXED_BITS = re.compile(r"M_\d{1,10}\|\(\d{1,10}&\d{1,10}\)=(\d{1,10})")
_PYCUTE_SWIZZLE = re.compile(r"SW_(\d{1,2})_(\d{1,2})_(-?\d{1,2})")
_DIVISIBILITY = re.compile(r"\{(?:i\d\d ?)?(?:div=([1-9]\d{0,18}))?\}")
_WORDS = {
    "_": KEEP,
    "None": KEEP,
    **dict.fromkeys(["LayoutLeft", "GenColMajor"], Tag.COLUMN_MAJOR),
    **dict.fromkeys(["LayoutRight", "GenRowMajor"], Tag.ROW_MAJOR),
}
_FUNCTIONS: dict[str, operations.CuteFunction] = {
    **operations.LAYOUT_FUNCTIONS,
    "compose": operations.ALGEBRA["composition"],
    "Swizzle": operations.swizzle,
    **operations.TUPLE_MAKERS,
}
_TEMPLATES = operations.LAYOUT_TEMPLATES


def has_marks(text: str) -> bool:
    return bool(re.search(r"_(?<![^\s(,:<]_)-?\d", text))


def without_marks(message: str) -> str:
    return re.sub(r"(?<![\w'])_(?=-?\d)", "", message)


class Printed:
    """A recursive descent that evaluates as it reads."""

    def __init__(self, text: str, start: int, options: Options, marks: bool) -> None:
        self.cursor, self.options, self.marks = Cursor(text, start), options, marks
        self.library = Library(Vocabulary(), python=False, characters=len(text))
        self.layouts_with_holes = 0

    def read(self) -> Any:
        """One expression. A refusal writes integers as the text does, with or without marks."""
        try:
            return self._expression()
        except Error as error:
            if not self.marks:
                error.message = without_marks(error.message)
            raise

    def _expression(self) -> Any:
        """Parts joined by `o`, which nests to the right."""
        cursor = self.cursor
        first = cursor.peek()
        parts = [self._part()]
        while cursor.accept("o", "∘"):
            if len(parts) > 2 * limits.NESTING:
                raise TooLarge(f"a composition may have {limits.NESTING} parts", cursor.span())
            parts.append(self._part())
        with located(cursor.span(first)):
            return self._joined(parts) if len(parts) > 1 else parts[0]

    def _joined(self, parts: list[Any]) -> Any:
        result = parts.pop()
        while parts:
            has_offset = len(parts) > 1 and isinstance(parts[-1], int | Hole | PointerFlag)
            offset = parts.pop() if has_offset else ZERO
            outer = parts.pop()
            if isinstance(outer, tuple | int | Hole):
                outer = self._counting(outer)
            if isinstance(outer, Pointer) and not has_offset:
                result = operations.tensor_of(outer, result)
            else:
                result = Composed(outer, filled({"offset": offset}, self.options)[0], result)
        return result

    def _counting(self, start: Any) -> Pointer:
        """The start of a tensor whose elements are coordinates, or plain integers."""
        (start,) = filled({"start": start}, self.options)
        tuples.product(start)
        printed = tuples.text(start, self.marks)
        name = f"ArithTuple{printed}" if isinstance(start, tuple) else f"counting_iter({printed})"
        return Pointer(name, start=start)

    def _part(self) -> Any:
        cursor = self.cursor
        first = cursor.peek()
        shape = self._value()
        if not isinstance(shape, tuple | int | Hole) or not cursor.accept(":"):
            return shape
        stride = self._value()
        with located(cursor.span(first)):
            if any(isinstance(x, Hole) and not x.name for x in tuples.leaves((shape, stride))):
                self.layouts_with_holes += 1
            suffix = f".{self.layouts_with_holes}" if self.layouts_with_holes > 1 else ""
            return CuteLayout(*filled({"shape": shape, "stride": stride}, self.options, suffix))

    def _value(self) -> Any:
        cursor = self.cursor
        token = cursor.peek()
        if cursor.accept("("):
            items = self._items(")")
            only_groups = len(items) == 1 and isinstance(items[0], Swizzle | Composed)
            beside_o = (
                len(items) == 1 and isinstance(items[0], CuteLayout) and self._beside_o(token)
            )
            return items[0] if only_groups or beside_o else items
        if cursor.accept("<"):
            return self._items(">")
        if cursor.accept("<<"):
            inner = self._items(">")
            cursor.accept(",")
            return (inner, *self._items(">"))
        if cursor.accept("{"):  # tensor-layouts prints an offset as `{4}`.
            offset = self._leaf()
            cursor.expect("}")
            return offset
        if token.kind == "name" or token.text.startswith("0x"):
            with located(cursor.span()):
                if (found := self._named(token)) is not None:
                    return found
        return self._leaf()

    def _beside_o(self, opening: Token) -> bool:
        before = self.cursor.text[max(opening.start - 8, 0) : opening.start]
        return self.cursor.at("o", "∘") or before.rstrip().endswith((" o", "∘"))

    def _items(self, closer: str) -> tuple[Any, ...]:
        count = 0

        def item() -> Any:
            nonlocal count
            self.library.spend(1)
            if (count := count + 1) > limits.MODES:
                raise TooLarge(f"a tuple may have {limits.MODES} modes", self.cursor.span())
            return self._expression()

        return tuple(self.cursor.separated(item, closer))

    def _skip_to(self, end: int) -> None:
        """Step over the tokens that a pattern has read."""
        while not self.cursor.done and self.cursor.peek().start < end:
            self.cursor.next()

    def _named(self, token: Token) -> Any:
        """A pointer, swizzle, tensor, call or tag; None for a name that stands for an integer."""
        cursor, name = self.cursor, token.text
        if name[0] == "_" and (name != "_" or cursor.peek(1).text == "-"):
            return None
        if pointer := pointer_at(cursor.text, token.start):
            self._skip_to(pointer[1])
            return pointer[0]
        if found := _PYCUTE_SWIZZLE.match(cursor.text, token.start):
            self._skip_to(found.end())
            return Swizzle(*map(int, found.groups()))
        if name in _WORDS:
            cursor.next()
            self._accept_braces()
            return _WORDS[name]
        if cursor.peek(1).text in ("::", ".") and name == "cute":
            cursor.position += 2
            return self._named(cursor.peek())
        if token.kind != "name" or cursor.peek(1).text not in ("(", "<"):
            return None
        cursor.next()
        if name in ("Sw", "S", "Swizzle") and cursor.at("<"):
            return self._swizzle(token)
        if name in ("tensor", "Tensor"):
            return self._tensor()
        if name in ("ArithTuple", "counting_iter"):
            start = self._value()
            return self._counting(start if name == "ArithTuple" else tuples.at_path(start, [0]))
        return self._call(token)

    def _accept_braces(self) -> None:
        if self.cursor.at("{") and self.cursor.peek(1).text == "}":
            self.cursor.position += 2

    def _swizzle(self, name: Token) -> Swizzle:
        cursor = self.cursor
        cursor.expect("<")
        fields = [cursor.integer()]
        while len(fields) < 3 and cursor.accept(","):
            fields.append(cursor.integer())
        if len(fields) < 2:
            raise cursor.expected("','", "a swizzle is Sw<bits,base,shift>")
        if not cursor.accept(">") and fields[-1] >= 0:  # The DSL drops it after a negative shift.
            raise cursor.expected("'>'")
        self._accept_braces()
        with located(cursor.span(name)):
            return operations.swizzle(*fields)

    def _tensor(self) -> Any:
        cursor = self.cursor
        bracket = cursor.next().text
        with cursor.nested():
            value = self._expression()
        if bracket == "<":  # In round brackets, the tensor's data follows.
            cursor.expect(">")
        return value

    def _call(self, token: Token) -> Any:
        cursor, name = self.cursor, token.text
        table = _TEMPLATES if cursor.at("<") else _FUNCTIONS
        if name not in table:
            hint = f"write {name}<...>(...)" if name in _TEMPLATES else did_you_mean(name, table)
            raise Error(f"{quoted(name)} is not a function that CuTe text can use here", hint=hint)
        function = table[name]
        for opener, closer in [("<", ">")] * (table is _TEMPLATES) + [("(", ")")]:
            cursor.expect(opener)
            arguments = self._items(closer)
            with located(cursor.span(token)):
                self.library.spend(200)
                (arguments,) = filled({"argument": arguments}, self.options)
                function = self.library.apply(name, function, arguments, {})
        return function

    def _leaf(self) -> Any:
        cursor = self.cursor
        scale = self._scalar()
        if cursor.at("/"):
            raise Error("fractional strides, as TMA tensors can have, are not read", cursor.span())
        path: list[int] = []
        while cursor.accept("@"):
            path.insert(0, cursor.integer())
            if not 0 <= path[0] < limits.AXES or len(path) > limits.AXES:
                raise Error(
                    f"a basis names a coordinate from 0 to {limits.AXES - 1}", cursor.span()
                )
        if isinstance(scale, Hole):
            scale.basis = tuple(path)
            return scale
        return Basis(scale, tuple(path)) if path else scale

    def _scalar(self) -> int | Hole:
        cursor = self.cursor
        token = cursor.peek()
        if mixed := _MIXED_BITS.match(cursor.text, token.start):
            self._skip_to(mixed.end())
            return int(mixed[1])
        if cursor.accept("?"):
            span = cursor.span(token)
            if facts := _DIVISIBILITY.match(cursor.text, token.end):
                self._skip_to(facts.end())
            return Hole("", int(facts[1] or 1) if facts else 1, span)
        if cursor.accept("_"):
            return Static(cursor.integer())
        if token.kind == "name" and token.text != "o":
            cursor.next()
            with located(cursor.span(token)):
                value = integer_literal(token.text[1:]) if token.text[0] == "_" else None
            self._accept_braces()
            return Hole(token.text, span=cursor.span(token)) if value is None else Static(value)
        if token.kind != "number" and token.text != "-":
            raise cursor.expected("an integer or a tuple")
        return cursor.integer() if self.marks else Static(cursor.integer())


def parse_printed(text: str, options: Options | None = None) -> Any:
    """The one layout, tensor, tuple or tiler that `text` is."""
    reader = Printed(text, 0, options or Options(), has_marks(text))
    value = reader.read()
    reader.cursor.accept(":", ";", ",", ".")
    reader.cursor.expect_end()
    return value
