"""Read tinygrad's pyrender and render text, and graphs written by hand in the same style.

>>> read_python("c1 = UOp.range(8, 0)\\nast = c1*4+c1//2", {}).root.src
(<UOp MUL>, <UOp FLOORDIV>)
>>> read_python("(r0*4 if (r0<3) else Invalid)", {"r0": 8}).root
<UOp WHERE>

Python's own parser gives up at about 100 levels, which real graphs pass, so this one keeps its
stack on the heap. Arguments that only describe a node, such as `KernelInfo(...)`, stay text.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from tilescope import limits
from tilescope.dialects.uop import calls
from tilescope.dialects.uop.calls import Word
from tilescope.dialects.uop.graphs import Graph, one_root
from tilescope.errors import Error, Missing, Span, TooLarge, did_you_mean, located, quoted
from tilescope.ir.node import UOp, toposort
from tilescope.syntax.arithmetic import compute
from tilescope.syntax.tokens import Cursor, Token, integer_literal
from tilescope.syntax.tree import Steps, finish

_LEVELS = ("< <= > >= == !=", "|", "^", "&", "<< >>", "+ -", "* / // %")
_POWER = {symbol: power for power, level in enumerate(_LEVELS) for symbol in level.split()}
_LITERALS = {"None": None, "True": True, "False": False}
_WORDS = ("Invalid", "inf", "nan")
_ENUMS = ("Ops", "UOps", "dtypes", "AxisType", "AddrSpace")
_CASTS = re.compile(r"u?(?:long|int|short|char)|bool|weakint|float|half|double")
_STATEMENT = re.compile(r"(?m)^[ \t]*(?:(\w+)[ \t]*=(?!=)[ \t]*)?(?=[^\s#])")
_BRACKETS = re.compile(r"""[][(){}\n]|'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|#[^\n]*""")
_NUMBER_LINE = re.compile(r"[\d \t()*+<-]+(?:#.*)?")


def read_python(text: str, ranges: Mapping[str, int]) -> Graph:
    reader = _Reader(text, ranges)
    root = reader.program() if "UOp" in text else reader.whole(0, len(text))
    if reader.unknown:
        raise missing_ranges(reader.unknown)
    declared = tuple(map(reader.free, ranges)) if "UOp" not in text else ()
    notes: tuple[str, ...] = ()
    if "cdiv(" in text and not re.search(r"UOp|cmod\(|\b(?:r\d|[lg]idx\d)", text):
        notes = ("cdiv is read as tinygrad's, which rounds toward zero, and not up",)
    return Graph(calls.as_uop(root), text, reader.places, declared, notes)


def missing_ranges(unknown: Mapping[str, Span]) -> Missing:
    names = list(unknown)
    return Missing(
        f"render text does not say how far {', '.join(names[:12])} "
        + ("runs" if len(names) == 1 else "run"),
        unknown[names[0]],
        "give each size: " + " ".join(f"--range {name}=?" for name in names[:32]),
        option="ranges",
        names=names,
    )


class _Reader:
    def __init__(self, text: str, ranges: Mapping[str, int]) -> None:
        self.text, self.ranges, self.is_render = text, ranges, "UOp" not in text
        self.names: dict[str, Any] = {}
        self.unknown: dict[str, Span] = {}
        self.places: dict[UOp, tuple[int, int]] = {}
        self.cursor = Cursor(text, python=True)

    def program(self) -> Any:
        """Each kernel, and the last graph. Lines that are about no graph are a log's."""
        result, at = None, 0
        finished: list[UOp] = []
        while found := _STATEMENT.search(self.text, at):
            start, name = found.end(), found[1]
            at = self.text.find("\n", start) % (len(self.text) + 1)
            if not self._matters(self.text[start:at], bool(name)):
                self.names.pop(name, None)
                continue
            at = self._statement_end(start)
            value = self.names[name] = self.whole(start, at)
            if isinstance(value, UOp):
                result = value
                if name == "ast" or (name is None and value.op == "SINK"):
                    finished.append(value)
                if name == "ast" and value.op == "SINK":
                    # The next kernel numbers its nodes afresh, and must not borrow these.
                    self.names = {name: value}
        if result is None:
            raise Error("there is no UOp graph in the text", Span(self.text, 0, len(self.text)))
        roots = list(dict.fromkeys([*finished, result]))
        used = {s for node in toposort(roots) for s in node.src} if len(roots) > 1 else set()
        return one_root([root for root in roots if root not in used])

    def _matters(self, line: str, assigned: bool) -> bool:
        if assigned and (_NUMBER_LINE.fullmatch(line) or "UOp" in line or line == "("):
            return True
        if not assigned:
            first = re.match(r"[(\s-]*(\w*)", line)
            return bool(first and (first[1] == "UOp" or first[1] in self.names))
        return any(word[0] in self.names for word in re.finditer(r"\w+", line))

    def _statement_end(self, start: int) -> int:
        depth = 0
        for found in _BRACKETS.finditer(self.text, start):
            depth += (found[0] in "([{") - (found[0] in ")]}")
            if found[0] == "\n" and depth <= 0:
                return found.start()
        return len(self.text)

    def whole(self, start: int, end: int) -> Any:
        self.cursor = Cursor(self.text, start, end, python=True)
        value = finish(self.expression(0))
        self.cursor.expect_end()
        return value

    def apply(self, function: Callable[..., UOp], token: Token, *values: Any, **named: Any) -> UOp:
        try:
            node = function(*values, **named)
        except Error as error:
            error.span = error.span or self.cursor.span(token, token)
            raise
        except (TypeError, AttributeError, ValueError):
            span = self.cursor.span(token, token)
            raise Error(f"wrong arguments for {quoted(token.text)}", span) from None
        self.places.setdefault(node, (token.start, token.end))
        return node

    def expression(self, depth: int) -> Steps[Any]:
        cursor = self.cursor
        if depth > limits.NODES:
            raise TooLarge(f"the text nests more than {limits.NODES:,} deep", cursor.span())
        values: list[Any] = []
        waiting: list[tuple[int, Token]] = []
        while True:
            values.append((yield from self.operand(depth + 1)))
            token = self.operator()
            power = _POWER[token.text] if token else -1
            while waiting and waiting[-1][0] >= power:
                if power == 0 == waiting[-1][0]:
                    raise Error("comparisons of UOps do not chain", cursor.span(token, token))
                values[-2:] = [self.binary(waiting.pop()[1], *values[-2:])]
            if not token:
                break
            waiting.append((power, token))
        if not cursor.at("if"):
            return values[0]
        token, condition = cursor.next(), (yield self.expression(depth + 1))
        cursor.expect("else")
        otherwise = yield self.expression(depth + 1)
        return self.apply(calls.METHODS["where"], token, condition, values[0], otherwise)

    def operator(self) -> Token | None:
        if self.cursor.peek().text not in _POWER:
            return None
        token = self.cursor.next()
        after = self.cursor.peek()
        if token.text == ">" and after.start == token.end and after.text in (">", "="):
            return token._replace(text=token.text + self.cursor.next().text, end=after.end)
        return token

    def binary(self, token: Token, a: Any, b: Any) -> Any:
        # render prints CONST nodes as plain numbers; elsewhere Python would have computed these.
        if not self.is_render and isinstance(a, int) and isinstance(b, int) and token.text != "/":
            with located(self.cursor.span(token, token)):
                return compute(token.text, (a, b), python=True)
        return self.apply(calls.BINARY[token.text], token, a, b)

    def operand(self, depth: int) -> Steps[Any]:
        cursor, signs = self.cursor, []
        while (token := cursor.peek()).text in calls.UNARY:
            signs.append(cursor.next())
        if token.kind == "name":
            value = yield from self.named(depth)
        elif token.text in ("(", "[", "{"):
            value = yield from self.bracketed(depth)
        else:
            value = self.literal()
        while cursor.accept("."):
            token = cursor.peek()
            methods = calls.RENDERED_MOVEMENTS if self.is_render else calls.METHODS
            method = self.known(cursor.name(), methods, token)
            values, named = yield from self.arguments(depth, token.text)
            value = self.apply(method, token, value, *values, **named)
        for sign in reversed(signs):
            if isinstance(value, int | Word):
                is_word = isinstance(value, Word)
                value = Word(f"-{value}") if is_word else compute(sign.text, (value,), python=True)
            else:
                value = self.apply(calls.UNARY[sign.text], sign, value)
        return value

    def known(self, name: str, table: Mapping[str, Any], token: Token) -> Any:
        if name not in table:
            message = f"{quoted(name)} is not a call that tilescope reads in a UOp graph"
            hint = did_you_mean(name, table) or "paste what print(uop) gives"
            raise Error(message, self.cursor.span(token), hint)
        return table[name]

    def literal(self) -> Any:
        token = self.cursor.peek()
        if token.kind not in ("string", "number"):
            raise self.cursor.expected("a UOp or a number")
        with located(self.cursor.span()):
            number = integer_literal(self.cursor.next().text) if token.kind == "number" else None
        if token.kind == "string":
            return self.cursor.next().text[1:-1]
        return Word(token.text) if number is None else number

    def bracketed(self, depth: int) -> Steps[Any]:
        cursor, items = self.cursor, []
        opener, first = cursor.next(), cursor.peek()
        if self.is_render and _CASTS.fullmatch(first.text) and cursor.peek(2).text == "(":
            cursor.position += 2
            inner, dtype = (yield self.bracketed(depth + 1)), Word(f"dtypes.{first.text}")
            return self.apply(calls.make, first, "CAST", dtype, (inner,), dtype)
        closer = {"(": ")", "[": "]", "{": "}"}[opener.text]
        while not cursor.accept(closer):
            items.append((yield self.expression(depth)))
            if len(items) == 1 and closer == ")" and cursor.accept(")"):
                return items[0]
            if not cursor.accept(",") and not cursor.at(closer):
                raise cursor.expected(f"',' or {closer!r}")
        if closer == "}":
            return self.apply(calls.FUNCTIONS["UOp.stack"], opener, *items)
        return tuple(items)

    def named(self, depth: int) -> Steps[Any]:
        cursor = self.cursor
        token = cursor.next()
        name, after = token.text, cursor.peek().text
        if after == ":=":
            cursor.next()
            value = self.names[name] = yield self.expression(depth)
            return value
        if name in self.names:
            return self.names[name]
        if name in _ENUMS and after == ".":
            while cursor.accept("."):
                cursor.name()
                if cursor.at("("):
                    cursor.skip()
            return Word(self.text[token.start : cursor.span(token).end])
        if name in _LITERALS or name in _WORDS:
            return _LITERALS.get(name, Word(name))
        if name == "UOp" and cursor.accept("."):
            name += f".{cursor.name()}"
        if not cursor.at("("):
            return self.variable(token)
        function = self.known(name, calls.FUNCTIONS, token)
        values, named = yield from self.arguments(depth, name)
        return self.apply(function, token, *values, **named)

    def arguments(self, depth: int, callee: str) -> Steps[tuple[list[Any], dict[str, Any]]]:
        cursor = self.cursor
        values: list[Any] = []
        named: dict[str, Any] = {}
        cursor.expect("(")
        while not cursor.accept(")"):
            key = cursor.name() if cursor.peek(1).text == "=" else ""
            cursor.position += bool(key)
            as_text = key in ("arg", "tag") or callee == "rtag"
            as_text |= callee == "UOp" and not key and len(values) >= 3
            value = self.verbatim() if as_text else (yield self.expression(depth))
            if key:
                named[key] = value
            else:
                values.append(value)
            if not cursor.accept(",") and not cursor.at(")"):
                raise cursor.expected("',' or ')'")
        return values, named

    def verbatim(self) -> Word:
        first = self.cursor.peek()
        while not self.cursor.at(",", ")", ""):
            self.cursor.skip()
        return Word(re.sub(r"\s+", " ", self.text[first.start : self.cursor.span(first).end]))

    def variable(self, token: Token) -> UOp:
        name, span = token.text, self.cursor.span(token, token)
        if not self.is_render:
            hint = "paste the text from its first line"
            raise Error(f"{quoted(name)} is not defined", span, hint)
        if re.fullmatch(r"[bp]\d+", name) and self.cursor.at("."):
            size = (self.ranges[name],) if name in self.ranges else ()
            op = "BUFFER" if name[0] == "b" else "PARAM"
            return calls.make(op, Word(calls.VOID), size, Word(f"ParamArg({name[1:]})"))
        if name not in self.ranges:
            self.unknown.setdefault(name, span)
        self.names[name] = self.free(name)
        self.places[self.names[name]] = (token.start, token.end)
        return self.free(name)

    def free(self, name: str) -> UOp:
        """The node that render prints as `name`."""
        size = self.ranges.get(name, 1)
        if re.fullmatch(r"r(?:0|[1-9]\d{0,8})(?:_(?:0|[1-9]\d{0,8}))*", name):
            ids = map(int, name[1:].split("_"))
            return calls.make("RANGE", None, (size,), (*ids, Word("AxisType.WEAK")))
        if re.fullmatch(r"[lg]idx\d", name):
            return calls.FUNCTIONS["UOp.special"](size, name)
        return calls.variable(name, 0, size - 1)
