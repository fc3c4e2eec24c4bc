"""One tokenizer and cursor for C++, MLIR and printed CuTe.

>>> cursor = Cursor("tensor<128x32xf16, #ttg.slice<{dim = 0}>>  // a comment")
>>> cursor.name(), cursor.accept("<"), cursor.next()
('tensor', True, Token(kind='number', text='128x32xf16', start=7, end=17, header=''))
>>> [token.text for token in cursor.rest()]
[',', '#', 'ttg', '.', 'slice', '<', '{', 'dim', '=', '0', '}', '>', '>']

A number runs on through letters, so `16b` and `0x7f` are single tokens. `>` is always a token of
its own, since only a parser knows whether `>>` shifts or closes two lists. No text fails to
tokenize: a stray character is a symbol. Tokens are made on demand, so a cursor opened in the middle
of a large file costs only what it reads.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple, TypeVar

from tilescope import limits
from tilescope.errors import Error, HeaderText, Span, TooLarge, quoted

T = TypeVar("T")

CLOSERS = {"(": ")", "[": "]", "{": "}"}

RAW_STRING = r"""(?<=\bR)"(?P<fence>\w{0,16})\(.*?(?:\)(?P=fence)"|\Z)"""
"""What follows the `R` of C++'s `R"(...)"`. It may span lines."""

_TOKEN = r"""(?:\s+|{comment})*+(?:
    (?P<name>[^\W\d][\w$]*+{unless_raw})
  | (?P<number>0[xX][\w']*|\.?\d(?:[eE][+-]\d|\w|'\d|\.(?!\.))*+)
  | (?P<string>{raw}"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.){{0,{single_quoted}}}+')
  | (?P<symbol>{operators}::|->|\.\.\.|<<=?|&&|\|\||[-+*/%^&|<=!]=|.)
  | (?P<end>\Z))"""
_C_TOKEN = re.compile(
    _TOKEN.format(
        comment=r"//(?:[^\n]*\\\n)*+[^\n]*|/\*.*?(?:\*/|\Z)",
        single_quoted=4,
        operators=r"\+\+|--|",
        raw=f"R{RAW_STRING}|",
        unless_raw=r'(?!(?<=\bR)"\w{0,16}\()',
    ),
    re.VERBOSE | re.DOTALL,
)
_PYTHON_TOKEN = re.compile(
    _TOKEN.format(
        comment=r"\#[^\n]*", single_quoted=4096, operators=r"//|\*\*|:=|", raw="", unless_raw=""
    ),
    re.VERBOSE | re.DOTALL,
)
_INTEGER = re.compile(r"(0[xX][\da-fA-F]+|0[bB][01]+|[0-9]+)[uUlLzZ]{0,3}")


class Token(NamedTuple):
    kind: str
    """`name`, `number`, `string` (with its quotes), `symbol`, or `end` (whose text is empty)."""
    text: str
    start: int
    end: int
    header: str = ""
    """The text that it lies in, if that is an included one."""

    def at(self, other: "Token") -> "Token":
        """The same word, in the place of `other`."""
        return Token(self.kind, self.text, other.start, other.end, other.header)


def tokenize(
    text: str, start: int = 0, end: int | None = None, *, python: bool = False
) -> Iterator[Token]:
    """The tokens of `text[start:end]`. With `python`, `#` starts a comment and `//` divides."""
    check_length(text)
    pattern = _PYTHON_TOKEN if python else _C_TOKEN
    make = tuple.__new__  # Twice as fast as the generated constructor.
    header = text if isinstance(text, HeaderText) else ""
    for found in pattern.finditer(text, start, len(text) if end is None else end):
        kind = found.lastgroup
        if kind == "end" or kind is None:
            return
        yield make(Token, (kind, found[kind], *found.span(kind), header))


def check_length(text: str) -> None:
    if len(text) > limits.TEXT_CHARACTERS:
        raise TooLarge(f"the text has more than {limits.TEXT_CHARACTERS:,} characters")


def integer_literal(text: str, *, octal: bool = False) -> int | None:
    """The value of a number token, or None if it is not an integer.

    >>> [integer_literal(text) for text in ("0x10", "1'024u", "010", "2.5", "16b")]
    [16, 1024, 10, None, None]
    """
    found = _INTEGER.fullmatch(text.replace("'", ""))
    if not found:
        return None
    digits = found[1].lower()
    base = {"0x": 16, "0b": 2}.get(digits[:2], 8 if octal and digits[0] == "0" else 10)
    if base == 8 and max(digits) > "7":
        return None
    if len(digits) > 2 * limits.INTEGER_BITS or int(digits, base) >> limits.INTEGER_BITS:
        raise TooLarge(f"{quoted(text)} has more than {limits.INTEGER_BITS} bits")
    return int(digits, base)


class Cursor:
    """A place in a stream of tokens. Save and restore `position` to back off."""

    def __init__(
        self,
        text: str,
        start: int = 0,
        end: int | None = None,
        *,
        python: bool = False,
        tokens: Iterator[Token] | None = None,
    ) -> None:
        self.text, self.position, self.depth = text, 0, 0
        self._source = tokenize(text, start, end, python=python) if tokens is None else tokens
        self._tokens: list[Token] = []
        self._start, self._batch = start, 16

    def peek(self, ahead: int = 0) -> Token:
        """The next token, or a later one. Past the last there is an `end` token."""
        try:
            return self._tokens[self.position + ahead]
        except IndexError:
            self._batch = min(2 * self._batch, 4096)
            self._tokens += islice(self._source, max(self._batch, ahead + 1))
            if self.position + ahead < len(self._tokens):
                return self._tokens[self.position + ahead]
            end, header = self._tokens[-1][3:] if self._tokens else (self._start, "")
            return Token("end", "", end, end, header)

    def next(self) -> Token:
        token = self.peek()
        if token.text:
            self.position += 1
        return token

    def rest(self) -> Iterator[Token]:
        while not self.done:
            yield self.next()

    @property
    def done(self) -> bool:
        return not self.peek().text

    def at(self, *texts: str) -> bool:
        """Whether the next token is any of these."""
        return self.peek().text in texts

    def accept(self, *texts: str) -> bool:
        """Step over the next token if it is any of these."""
        if self.peek().text in texts:
            self.position += 1
            return True
        return False

    def expect(self, text: str) -> Token:
        if not self.at(text):
            raise self.expected(repr(text))
        return self.next()

    def expect_end(self) -> None:
        if not self.done:
            raise self.expected("the end of the text")

    def name(self) -> str:
        if self.peek().kind != "name":
            raise self.expected("a name")
        return self.next().text

    def integer(self) -> int:
        """An integer literal, which may be negative."""
        sign = -1 if self.accept("-") else 1
        try:
            value = integer_literal(self.peek().text)
        except TooLarge as error:
            error.span = self.span()
            raise
        if value is None:
            raise self.expected("an integer")
        self.position += 1
        return sign * value

    def separated(self, item: Callable[[], T], closer: str) -> list[T]:
        """Items between commas, through `closer`. The opening bracket has been read."""
        items = []
        with self.nested():
            while not self.accept(closer):
                items.append(item())
                if not self.accept(",") and not self.at(closer):
                    raise self.expected(f"',' or {closer!r}")
        return items

    def skip(self) -> None:
        """Step over one token, or a whole group in round, square or curly brackets."""
        first = self.next()
        depth = first.text in CLOSERS and 1
        while depth:
            text = self.next().text
            if not text:
                raise Error(f"this {first.text!r} is never closed", self.span(first, first))
            depth += (text in CLOSERS) - (text in (")", "]", "}"))

    @contextmanager
    def nested(self) -> Iterator[None]:
        """Count one level of recursion against `limits.NESTING`."""
        if self.depth >= limits.NESTING:
            raise TooLarge(f"the text nests more than {limits.NESTING} deep", self.span())
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1

    def since(self, position: int) -> list[Token]:
        """The tokens read since `position`."""
        return self._tokens[position : self.position]

    def span(self, first: Token | None = None, last: Token | None = None) -> Span:
        """From `first` to `last`, or to the last token read. With neither, the next token."""
        if first is None:
            first = last = self.peek()
        elif last is None:
            last = self._tokens[self.position - 1] if self.position else first
        end = max(first.end, last.end) if last.header is first.header else first.end
        return Span(first.header or self.text, first.start, end)

    def expected(self, what: str, hint: str | None = None) -> Error:
        """The error to raise when the next token is not `what`."""
        if self.done:
            cut = "the text may have been cut short"
            return Error(f"expected {what}, but the text ends", self.span(), hint or cut)
        return Error(f"expected {what}, not {quoted(self.peek().text)}", self.span(), hint)
