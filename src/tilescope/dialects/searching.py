"""Find values that suit a text: give what it asks for, and change one at a time while it objects.

Values suit if the layouts are read, with no failed assertion and no axis of length 0. Of those, the
best leave the fewest warnings and inexact divisions. The readings are thrown away.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from typing import NamedTuple

from tilescope.dialects.candidates import Candidates
from tilescope.dialects.document import Document, Options
from tilescope.dialects.options import checked_options
from tilescope.errors import Error, Missing, Offer
from tilescope.interpreter.reading import SharedReading
from tilescope.interpreter.values import merged

MOST_READINGS = 200
_MOST_WORK = 160_000
"""Of all the readings together, in the interpreter's steps. Five to ten seconds."""
_CHARACTERS_FOR_A_STEP = 100
_SHARE_TO_IMPROVE = 0.25
"""Of those limits, for a search that goes on though some values suit."""
_MOST_ROUNDS = 24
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


class ValueSearch:
    def __init__(self, follow_up: FollowUp) -> None:
        self.follow_up = follow_up
        self.candidates = Candidates(follow_up.reading, follow_up.options)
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
            sizes = {f"sizeof({name})" for name in new}
            trial = self._tried({k: v for k, v in (trial.values | new).items() if k not in sizes})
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
        follow_up, reading = self.follow_up, self.follow_up.reading.afresh()
        texts = {name: offer.value for name, offer in values.items()}
        defines = {**checked_options(defines=texts).defines, **follow_up.options.defines}
        if reading.headers:
            reading.headers.want(texts.values())
        document, errors, flaws = None, [], 0
        try:
            document = follow_up.read(replace(follow_up.options, defines=defines), reading)
        except Error as error:
            errors.append(error)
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
        steps = sum(program.steps for program in reading.programs)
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
