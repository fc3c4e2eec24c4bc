"""Every refusal: what is wrong, where, and what to do next.

>>> print(Error("'vex' is not a key", Span("<{vex = 8}>", 2, 5), did_you_mean("vex", ["vec"])))
'vex' is not a key (line 1)
    <{vex = 8}>
      ^^^
hint: did you mean 'vec'?
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

_EXCERPT_WIDTH = 96
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` without the control characters that could drive a terminal. Newlines stay."""
    return _CONTROLS.sub(lambda found: " " if found[0] == "\t" else "?", text)


def quoted(text: str, most: int = 60) -> str:
    """A piece of the user's text, in quotes and short enough for a message."""
    return repr(text if len(text) <= most else text[: most - 3] + "...")


def did_you_mean(word: str, choices: Iterable[str]) -> str | None:
    """A hint that names the choice nearest to `word`, if any is near."""
    import difflib

    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word[:200].lower(), by_lower_case, n=1)
    return f"did you mean {by_lower_case[nearest[0]]!r}?" if nearest else None


class HeaderText(str):
    """The text of an included file, so that a place in it can name that file."""

    file: str

    def __new__(cls, text: str, file: str = "") -> "HeaderText":
        made = super().__new__(cls, text)
        made.file = file
        return made


class Span(NamedTuple):
    """The characters `text[start:end]` of a source."""

    text: str
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.text.count("\n", 0, self.start) + 1

    @property
    def file(self) -> str:
        """Empty in the text that the user gave."""
        return self.text.file if isinstance(self.text, HeaderText) else ""

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}" if self.file else f"line {self.line}"

    @property
    def column(self) -> int:
        return self.start - self.text.rfind("\n", 0, self.start)

    def excerpt(self) -> str:
        """The source line, cut to fit, with carets under the span."""
        line_start = self.start - self.column + 1
        line = self.text[line_start:].partition("\n")[0]
        indent = min(len(line) - len(line.lstrip()), self.column - 1)
        line, at = line[indent:], self.column - 1 - indent
        if len(line) > _EXCERPT_WIDTH and at > _EXCERPT_WIDTH // 2:
            cut = at - _EXCERPT_WIDTH // 2
            line, at = "..." + line[cut:], at - cut + 3
        if len(line) > _EXCERPT_WIDTH:
            line = line[: _EXCERPT_WIDTH - 3] + "..."
        carets = "^" * max(1, min(self.end - self.start, len(line) - at))
        return f"    {line}\n    {' ' * at}{carets}"

    def __repr__(self) -> str:
        return f"Span({quoted(self.text[self.start : self.end])}, {self.where})"


class Error(ValueError):
    """Input that tilescope refuses."""

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.message, self.span, self.hint = message, span, hint

    def __str__(self) -> str:
        text = self.message
        if self.span:
            text += f" ({self.span.where})\n{self.span.excerpt()}"
        if self.hint:
            text += f"\nhint: {self.hint}"
        return printable(text)


class NotRepresentable(Error):
    """The dialect or form that was asked for cannot say this layout."""


class TooLarge(Error):
    """The input is past one of the limits in `tilescope.limits`."""


class CannotTell(Error):
    """The input is sound, but the answer is not known: no model, or no proof either way."""


class UndeclaredValue(Error):
    """The value of a define names something that the text does not declare."""


class Offer(NamedTuple):
    """A value that a name may well have, as `-D` takes it."""

    value: str
    reason: str


class RestsOn(str):
    """The note of a layout that was read with likely values, which the user never gave."""

    values: Mapping[str, Offer]


class ForNoChip(str):
    """The note of a layout whose text tests for the chip in an `#if`, when none was named."""


def likely_notes(notes: Iterable[str]) -> tuple[RestsOn, ...]:
    return tuple(dict.fromkeys(note for note in notes if isinstance(note, RestsOn)))


def likely_in(notes: Iterable[str]) -> dict[str, Offer]:
    return {name: offer for note in likely_notes(notes) for name, offer in note.values.items()}


class Missing(Error):
    """The text is sound but needs a reading option, which an editor can offer as fields.

    `option` is the option's name, and `names` the keys wanted in `defines` or `ranges`.
    """

    def __init__(
        self,
        message: str,
        span: Span | None = None,
        hint: str | None = None,
        *,
        option: str = "",
        names: Iterable[str] = (),
    ) -> None:
        super().__init__(message, span, hint)
        self.option, self.names = option, tuple(names)
        self.likely: Mapping[str, Offer] = {}
        self.follow_up: Callable[[Missing], Missing] | None = None

    @cached_property
    def completed(self) -> "Missing":
        """With the names that would be missed next, and `likely` values. It takes more readings."""
        return self.follow_up(self) if self.follow_up else self

    def __str__(self) -> str:
        return Error.__str__(self.completed)

    def __reduce__(self) -> tuple[object, ...]:
        """A follow-up cannot go to another process."""
        return type(self), self.args, {**vars(self.completed), "follow_up": None}


class NotTried(Missing):
    """Likely values were not looked for, since other layouts of the text took all the time."""


@contextmanager
def located(span: Span | None) -> Iterator[None]:
    """Give `span` to any refusal raised inside that has no place of its own."""
    try:
        yield
    except Error as error:
        error.span = error.span or span
        raise
