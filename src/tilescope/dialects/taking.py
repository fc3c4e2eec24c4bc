"""`--likely`: a layout that lacks values takes those that its error would offer, and says so."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

from tilescope.core.layout import Layout
from tilescope.dialects.asking import asking, flags, reasons, together
from tilescope.dialects.document import Document, LazyLayouts
from tilescope.dialects.searching import (
    MOST_WORK_FOR_A_TEXT,
    Attempt,
    FollowUp,
    OutOfReadings,
    Readings,
    ValueSearch,
    names_in,
)
from tilescope.errors import Error, Missing, NotTried, Offer, RestsOn

_RESTS = "This rests on likely values, which were not given:"
_FEW = 16


def rests_on(values: Mapping[str, Offer]) -> RestsOn:
    note = RestsOn(f"{_RESTS} {flags(values)}")
    note.values = values
    return note


def told_in_full(notes: Iterable[RestsOn]) -> list[str]:
    """With the flags on a line of their own, and their sources. Notes that agree are joined."""
    groups: list[dict[str, Offer]] = []
    for note in notes:
        fitting = (g for g in groups if all(g.get(k, v) == v for k, v in note.values.items()))
        if (group := next(fitting, None)) is None:
            groups.append(group := {})
        group.update(note.values)
    return ["\n  ".join([_RESTS, flags(group), *reasons(group)]) for group in groups]


def with_likely_values(read: Callable[[], Document], instructions: str) -> Document:
    """Each layout has a search of its own, so its values do not depend on which is asked first."""
    try:
        plain = read()
        lacks = _of_instructions(plain, instructions) if instructions else []
    except Missing as error:
        if not error.follow_up:
            raise
        plain, lacks = Document(), [error]
    listed, readings = plain, Readings(MOST_WORK_FOR_A_TEXT)
    if lacks:  # The names themselves may depend on values.
        joint = together(lacks)
        search = _search(joint, Readings())
        trial = search.best(joint) if len(lacks) == 1 else search.answered(Attempt({}, joint))
        if not (trial.document or plain.layouts):
            raise trial.error if trial.error and trial.suits else asking(joint, trial, True)
        listed = trial.document or plain
    builders = {name: partial(_layout, plain, name, lacks, readings) for name in listed.layouts}
    return replace(listed, layouts=LazyLayouts(builders))


def _of_instructions(plain: Document, usual_names: str) -> list[Missing]:
    """What they lack. In a large text, values for every tensor too would take long to find."""
    lacks = {name: lack for name in plain.layouts if (lack := _lack(plain, name))}
    return [
        lack
        for name, lack in lacks.items()
        if len(lacks) <= _FEW or re.search(usual_names, name.rpartition("::")[2])
    ]


def _lack(document: Document, name: str) -> Missing | None:
    try:
        document.layouts[name]
    except Error as error:
        return error if isinstance(error, Missing) and error.follow_up else None
    return None


def _search(error: Missing, readings: Readings, *layouts: str) -> ValueSearch:
    follow_up = error.follow_up
    assert isinstance(follow_up, FollowUp)
    return ValueSearch(replace(follow_up, layouts=layouts or follow_up.layouts), readings)


def _layout(plain: Document, name: str, lacks: list[Missing], readings: Readings) -> Layout:
    is_listed = name in plain.layouts
    if (lack := _lack(plain, name) if is_listed else lacks[0]) is None:
        return plain.layouts[name]
    search = _search(lack, readings) if is_listed else _search(lack, readings, name)
    try:
        trial = search.best(lack if is_listed else None)
    except OutOfReadings:
        hint = f"{lack.hint}\n--likely has spent its time on other layouts: give --name"
        raise NotTried(lack.message, lack.span, hint, option="defines", names=lack.names) from None
    if trial.error and (trial.suits or not (trial.values or trial.lacking)):
        raise trial.error
    if trial.error or not trial.document:
        raise asking(lack, trial, True)
    if name not in trial.document.layouts:
        others = " and ".join(names_in(trial.document, (name,))[:4])
        raise Error(
            f"with values, {name} is listed as {others}", hint=f"give {flags(trial.values)}"
        )
    layout = trial.document.layouts[name]
    headers = search.follow_up.reading.headers
    absent = list(headers.absent)[:3] if headers else []
    notes = (f"{header} was not found, and may have the values; see -I." for header in absent)
    return replace(layout, notes=(*layout.notes, *notes, rests_on(trial.values)))
