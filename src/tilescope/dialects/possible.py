"""The variables that a dialect does not list, less those that are known to be no layouts."""

import re
from collections.abc import Mapping

from tilescope.dialects.kinds import Facts, Kind, Kinds
from tilescope.dialects.variables import Assignment
from tilescope.errors import Error
from tilescope.interpreter.listing import is_listed
from tilescope.interpreter.program import Binding, Program
from tilescope.interpreter.reading import READING
from tilescope.syntax import tree

_OWN_NAME = re.compile(r"(?:self\.)?\w+(?=(?:@\d+)?$)")
_NOT_REACHED = "is not reached with these values"


def offer_the_rest(program: Program, listed: Mapping[str, Binding], facts: Facts) -> None:
    """Tell the reading what a dialect lists. The other names are judged only if asked for."""
    if reading := READING.get():
        reading.possible.append(lambda: _possible(program, listed, Kinds(program, facts)))


def _possible(program: Program, listed: Mapping[str, Binding], kinds: Kinds) -> dict[str, Error]:
    """Each with its reason, in the order of the text. A local is `function::name`."""
    labels = {binding.node: name for name, binding in program.functions.items()}
    shown = {(name, b.node) for key, b in listed.items() for name in _OWN_NAME.findall(key)}
    shown |= {(b.name, b.node) for b in listed.values()}
    found = {}
    for (owner, name), own in kinds.variables.items():
        key = f"{labels.get(owner, owner.name)}::{name}" if owner else name
        if name[:1] in "$*" or name == "_" or not is_listed(own[-1].value):
            continue
        if key in listed or any((name, each.value) in shown for each in own):
            continue
        # A parameter is another name for what is passed, and a nested function is a lambda.
        own = [a for a in own if a.role in ("variable", "counter") or a.value in labels]
        if reasons := [_reason(each, kinds) for each in own if kinds.may_be_layout(each, owner)]:
            key = labels.get(own[0].value, key)
            key = f"{key}@{own[0].span.line}" if key in found else key
            found[key] = min(reasons, key=lambda reason: _NOT_REACHED in reason.message)
    return found


def _reason(each: Assignment, kinds: Kinds) -> Error:
    if isinstance(each.value, tree.Unreadable):
        return each.value.error
    if each.role == "counter":
        return Error("it differs from one turn of the loop to the next", each.span)
    outcomes = list(kinds.outcomes(each))
    if failures := [outcome for outcome in outcomes if isinstance(outcome, Error)]:
        return min(failures, key=lambda reason: _NOT_REACHED in reason.message)
    if Kind.ANY in outcomes:
        return Error("it is a layout, but only a step on the way to another value", each.span)
    return Error("it is in code that is not reached, or not followed", each.span)
