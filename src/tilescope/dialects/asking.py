"""Ask for every missing value at once, with likely ones as a line to paste.

A value often hides the need for others, as behind `if constexpr`. So the text is read again with
the likely values, to see what it asks for next. That is done only if the error is shown.
"""

import shlex
from collections.abc import Mapping
from dataclasses import replace

from tilescope.dialects.candidates import FOUND, USUAL
from tilescope.dialects.searching import Attempt, FollowUp
from tilescope.errors import Missing, Offer
from tilescope.interpreter.values import merged, missing

_MOST_EXPLAINED = 12
_OR_TAKE = "--likely takes them, and -D overrides any"


def flags(values: Mapping[str, Offer | None]) -> str:
    pairs = (f"{name}={offer.value if offer else '?'}" for name, offer in values.items())
    return " ".join(f"-D {shlex.quote(pair)}" for pair in pairs)


def reasons(values: Mapping[str, Offer]) -> list[str]:
    """Where each value comes from."""
    told = [f"{name}: {why}" for name, (_, why) in values.items() if why not in (USUAL, FOUND)]
    lines = told[:_MOST_EXPLAINED] + ["and more from the text"] * (len(told) > _MOST_EXPLAINED)
    if found := [name for name, offer in values.items() if offer.reason == FOUND]:
        lines.append(f"{', '.join(found)}: only {FOUND}")
    if len(told) + len(found) < len(values):
        lines.append(f"{'the others' if lines else 'these'} are only usual for such names")
    return lines


def asking(error: Missing, trial: Attempt, was_told_to_take: bool = False) -> Missing:
    """`error`, with all that `trial` went on to ask for."""
    likely = {k: v for k, v in trial.values.items() if v.reason != FOUND or trial.suits}
    offers = {name: likely.get(name) for name in (*trial.values, *trial.lacking)}
    lines = ["give values; these are likely, and none is assumed:", flags(offers), *reasons(likely)]
    if all(offer.reason == FOUND for offer in likely.values()):
        lines = [missing(offers, None).hint or ""]
    if trial.suits:
        lines.append(_OR_TAKE if lines[1:] else "or let --likely try some")
    elif trial.error and not trial.lacking and (likely or was_told_to_take):
        said = "as they stand they do not suit" if likely else "--likely found none that suit"
        lines.append(f"{said}: {trial.error.message.splitlines()[0]}")
    elif was_told_to_take:
        lines.append("--likely needs a value for each that has a ?")
    roots = {name: getattr(name, "meaning", name).partition("::")[0] for name in error.names}
    if members := [name for name, root in roots.items() if root in trial.lacking and root != name]:
        lines.append(f"for want of the type, give its members: {', '.join(members[:12])}")
    message = error.message if tuple(offers) == error.names else missing(offers, None).message
    hint = "\n".join(["\n  ".join(lines), _advice(error)]).rstrip()
    fuller = Missing(message, error.span, hint, option="defines", names=offers)
    fuller.likely = likely
    return fuller


def _advice(error: Missing) -> str:
    """What its hint says besides the flags."""
    return (error.hint or "").replace(missing(error.names, None).hint or "", "").lstrip("\n; ")


def together(errors: list[Missing]) -> Missing:
    """One error for several layouts of a document."""
    error = merged(errors)
    advice = next((_advice(e) for e in errors if e.option == "defines" and _advice(e)), "")
    if advice and error not in errors:
        error.hint = f"{error.hint}; {advice}"
    if follow_ups := [e.follow_up for e in errors if isinstance(e.follow_up, FollowUp)]:
        layouts = tuple(name for follow_up in follow_ups for name in follow_up.layouts)
        error.follow_up = replace(follow_ups[0], layouts=layouts)
    return error
