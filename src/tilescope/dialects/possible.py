"""The variables that a dialect does not list, less those that are known to be no layouts."""

import re
from bisect import bisect
from collections.abc import Mapping

from tilescope.dialects.kinds import Facts, Kind, Kinds
from tilescope.dialects.variables import Assignment, untaken
from tilescope.errors import Error, Span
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
    untaken_functions = {
        node
        for node, _, inner in untaken(program)
        if node is inner and isinstance(node, tree.Function)
    }
    found = {}
    for (owner, name), own in kinds.variables.items():
        key = f"{labels.get(owner, owner.name)}::{name}" if owner else name
        if name[:1] in "$*" or name == "_" or not is_listed(own[-1].value):
            continue
        if key in listed or any((name, each.value) in shown for each in own):
            continue
        # A parameter is another name for what is passed, and a nested function is a lambda.
        own = [
            each
            for each in own
            if each.role in ("variable", "counter")
            or each.value in labels
            or (each.value in untaken_functions)
        ]
        doubtful = (each for each in own if kinds.may_be_layout(each, owner))
        if reasons := [_untaken(program, a.span) or _reason(a, kinds) for a in doubtful]:
            key = labels.get(own[0].value, key)
            key = f"{key}@{own[0].span.line}" if key in found else key
            found[key] = min(reasons, key=lambda reason: _NOT_REACHED in reason.message)
    return found


def untaken_arrays(program: Program) -> dict[str, Error]:
    """The `__shared__` arrays under an `#if` that is not taken."""
    return {
        f"{owner.name}::{node.name}" if owner else node.name: why
        for node, owner, _ in untaken(program)
        if isinstance(node, tree.Bind) and "__shared__" in node.marks
        if isinstance(node.type, tree.Derived) and node.type.symbol == "[]"
        if (why := _untaken(program, node.span))
    }


def _untaken(program: Program, span: Span) -> Error | None:
    at = bisect(program.untaken, span.start, key=lambda branch: branch.directive.start)
    branch = program.untaken[at - 1] if at else None
    return branch.why_not(program.assumed) if branch and branch.holds(span) else None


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
