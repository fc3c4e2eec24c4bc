"""Find values that suit a text: give what it asks for, and change one at a time while it objects.

Values suit if the layouts are read, with no failed assertion and no axis of length 0. Of those, the
best leave the fewest warnings and inexact divisions. The readings are thrown away.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from math import inf
from typing import NamedTuple

from tilescope.dialects.candidates import Candidates
from tilescope.dialects.document import Document, Options
from tilescope.dialects.options import checked_options
from tilescope.errors import Error, Missing, Offer
from tilescope.interpreter.likely import Clues
from tilescope.interpreter.reading import SharedReading
from tilescope.interpreter.values import merged

MOST_READINGS = 200
_MOST_WORK = 160_000
"""Of all the readings together, in the interpreter's steps. Five to ten seconds."""
MOST_WORK_FOR_A_TEXT = 5 * _MOST_WORK
_CHARACTERS_FOR_A_STEP = 100
_SHARE_TO_IMPROVE = 0.25
"""Of those limits, for a search that goes on though some values suit."""
_MOST_ROUNDS = 24
_MOST_KEPT = 16
_ABOUT_SIZES = re.compile(r"\b\d+(x\d+)*\b|assert|divi|zero")
_READ, _REFUSED, _ASKING = range(3)

Values = dict[str, Offer]


@dataclass(frozen=True)
class FollowUp:
    """How to read a text again, for the layouts that lacked values."""

    read: Callable[[Options, SharedReading], Document]
    options: Options
    reading: SharedReading
    characters: int
    layouts: tuple[str, ...] = ()
    """Those that were asked for; without any, the main ones."""

    def __call__(self, error: Missing) -> Missing:
        from tilescope.dialects.asking import asking

        return asking(error, ValueSearch(self).best(error), self.options.likely)


class Attempt(NamedTuple):
    """One reading."""

    values: Values
    error: Error | None
    document: Document | None = None
    flaws: int = 0
    steps: int = 0
    lacking: tuple[str, ...] = ()
    """The names for which there is nothing to try."""

    @property
    def suits(self) -> bool:
        """It was read, or lacks only something else than values, such as a shape."""
        return not self.error or getattr(self.error, "option", "defines") != "defines"

    @property
    def rank(self) -> tuple[int, ...]:
        """The lower the better. Of two that fail, the one that took more steps got further."""
        if self.suits:
            return _READ, 0 if self.error else self.flaws
        return _ASKING if isinstance(self.error, Missing) else _REFUSED, -self.steps, self.flaws

    @property
    def fault(self) -> object:
        error = self.error
        place = error and error.span and error.span[1:]
        return self.flaws, place, error and re.sub(r"\d+", "", error.message)


class OutOfReadings(Exception):
    """The searches for other layouts of the text have done all the work that it is worth."""


class Readings:
    """Of one text. The searches for its layouts try many of the same values."""

    def __init__(self, most_work: float = inf) -> None:
        self._most_work = most_work
        self._kept: dict[object, tuple[Document | Error, SharedReading, int]] = {}
        self._work = 0
        """What has really been done, as opposed to found here."""
        self._clues: Clues | None = None

    def clues(self, plain: SharedReading) -> Clues:
        """They take a walk of the whole text, and are the same for each of its layouts."""
        statements = [node for program in plain.programs[:1] for node in program.statements]
        self._clues = self._clues or Clues(statements)
        return self._clues

    def of(
        self, follow_up: FollowUp, texts: Mapping[str, str]
    ) -> tuple[Document | Error, SharedReading]:
        kept = self._kept.pop(key := frozenset(texts.items()), None)
        # One that has been evaluated further would charge its steps to the wrong search.
        if not kept or kept[2] != _steps(kept[1]):
            if self._work > self._most_work:
                raise OutOfReadings
            reading = follow_up.reading.afresh()
            defines = {**checked_options(defines=texts).defines, **follow_up.options.defines}
            if reading.headers:
                reading.headers.want(texts.values())
            outcome: Document | Error
            try:
                outcome = follow_up.read(replace(follow_up.options, defines=defines), reading)
            except Error as error:
                outcome = error
            kept = outcome, reading, _steps(reading)
            self._work += kept[2]
        self._kept = dict([*self._kept.items(), (key, kept)][-_MOST_KEPT:])
        return kept[:2]


def _steps(reading: SharedReading) -> int:
    return sum(program.steps for program in reading.programs)


class ValueSearch:
    def __init__(self, follow_up: FollowUp, earlier: Readings | None = None) -> None:
        self.follow_up, self._earlier = follow_up, earlier or Readings()
        clues = self._earlier.clues(follow_up.reading)
        self.candidates = Candidates(follow_up.reading, follow_up.options, clues)
        self.readings = self.work = 0

    def best(self, error: Missing | None) -> Attempt:
        """Best first. A trial that fails in a new way is followed up: it may have got further."""
        start = Attempt({}, error) if error else self._tried({})
        first = best = self.answered(start)
        seen, pending, stop = {first.fault}, [(first.rank, self._changed(first))], 1.0
        while pending and best.rank != (_READ, 0) and not first.lacking:
            spent = max(self.readings / MOST_READINGS, self.work / _MOST_WORK)
            if spent >= (stop := stop if not best.suits else min(stop, spent + _SHARE_TO_IMPROVE)):
                break
            if (values := next(pending[-1][1], None)) is None:
                pending.pop()
            elif (trial := self.answered(self._tried(values))).fault not in seen:
                seen.add(trial.fault)
                best = min(best, trial, key=lambda each: each.rank)
                if not best.suits or trial is best:
                    pending.append((trial.rank, self._changed(trial)))
                    pending.sort(key=lambda pair: pair[0], reverse=True)
        if best is first or not best.suits:
            return first
        # Some of its values may have been asked for only under earlier ones.
        lean = self.answered(start, best.values)
        return lean if lean.rank <= best.rank else best

    def answered(self, trial: Attempt, preferred: Mapping[str, Offer] | None = None) -> Attempt:
        """What is left once each name that is asked for has its likeliest value."""
        for round_ in count():
            if not (isinstance(error := trial.error, Missing) and error.option == "defines"):
                break
            offers = self.candidates.asked_for(error.names, trial.values)
            new = {name: (preferred or {}).get(name) or o[0] for name, o in offers.items() if o}
            most = max(map(self.candidates.urgency, new), default=0)
            new = {k: v for k, v in new.items() if self.candidates.urgency(k) == most}
            is_futile = not new or not (most or all(offers.values()))
            if is_futile or round_ == _MOST_ROUNDS or self.work > 2 * _MOST_WORK:
                return trial._replace(lacking=tuple(offers or error.names))
            # A type brings its own size and members.
            parts = tuple(part for name in new for part in (f"sizeof({name})", f"{name}::"))
            kept = {k: v for k, v in trial.values.items() if not k.startswith(parts)}
            trial = self._tried(kept | {k: v for k, v in new.items() if not k.startswith(parts)})
        return trial

    def _changed(self, trial: Attempt) -> Iterator[Values]:
        """Each name's next candidate, and so on. Arbitrary values go first, then those blamed."""
        span, values = trial.error and trial.error.span, trial.values
        resized = not trial.error or bool(_ABOUT_SIZES.search(trial.error.message))
        left = {k: iter(self.candidates.near(k, now, resized)) for k, now in values.items()}
        words = self.candidates.clues.behind(span) if span else []
        blamed = [k for word in words for k in values if word in re.findall(r"\w+", k)[-1:]]
        loose = list(filter(self.candidates.is_arbitrary, values))

        def singly(names: Iterable[str], rows: int | None = None) -> Iterator[Values]:
            for _ in islice(count(), rows):
                if not (row := {k: offer for k in names if (offer := next(left[k], None))}):
                    break
                yield from (values | {name: offer} for name, offer in row.items())

        yield from chain(singly(loose), singly(blamed, 2), singly(values, 1))
        # A small tile needs both a small instruction and few warps.
        listed = ((k, o) for k in values for o in self.candidates.near(k, values[k], False)[:1])
        if resized and len(sizes := {k: o for k, o in listed if _ABOUT_SIZES.search(o.value)}) > 1:
            yield values | sizes
        yield from singly(values)

    def _tried(self, values: Values) -> Attempt:
        follow_up, texts = self.follow_up, {name: offer.value for name, offer in values.items()}
        outcome, reading = self._earlier.of(follow_up, texts)
        document, errors = (None, [outcome]) if isinstance(outcome, Error) else (outcome, [])
        flaws = 0
        for name in names_in(document, follow_up.layouts) if document else ():
            try:
                assert document
                layout = document.layouts[name]
                if not layout.points or 0 in layout.out_sizes:
                    raise Error(f"{name} has an axis of length 0")
                flaws += len(layout.warnings) - len(reading.notes())
            except Error as error:
                errors.append(error)
        failed = [error for program in reading.programs for error in program.failed_assertions()]
        flaws += len(failed) + sum(program.remainders for program in reading.programs)
        self.readings += 1
        included = len(reading.headers.code) if reading.headers else 0
        steps = _steps(reading)
        self.work += steps + (follow_up.characters + included) // _CHARACTERS_FOR_A_STEP
        wanted = [error for error in errors if isinstance(error, Missing)]
        first = merged(wanted) if wanted else next(iter(errors), None)
        return Attempt(values, first, document, flaws, steps)


def names_in(document: Document, asked: tuple[str, ...]) -> list[str]:
    """With values a tiled copy is listed as its sides, and without them the sides are not."""
    return [
        name
        for name in document.layouts
        if any(f"{name}.".startswith(f"{a}.") or a.startswith(f"{name}.") for a in asked)
    ] or list(document.main_names)
