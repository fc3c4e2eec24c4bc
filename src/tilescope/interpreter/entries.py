"""Enter a function that nobody calls, to show its variables. Its parameters are free."""

from dataclasses import replace
from typing import NamedTuple

from tilescope import limits
from tilescope.errors import Error
from tilescope.interpreter.functions import decorators
from tilescope.interpreter.objects import Closure, Instance, Object
from tilescope.interpreter.paths import Frame
from tilescope.interpreter.scopes import Cell, Place, attempt, settled
from tilescope.interpreter.specialisations import Arguments
from tilescope.interpreter.statements import RESULT, Machine
from tilescope.interpreter.values import Free
from tilescope.syntax import tree
from tilescope.syntax.tree import Steps

_STEPS_FOR_A_CHARACTER = 3
_STEPS_FOR_CALLS = 6_000


class Entry(NamedTuple):
    closure: Closure
    function: tree.Function
    struct: Instance | None = None


def entered(machine: Machine, entry: Entry, at: Place) -> Steps[tuple[Frame, Place]]:
    """What the function binds, and the place of its end. Nothing that it writes lasts."""
    closure, function, struct = entry
    place, frame = machine.memory.frozen(at), Frame(listed=True)
    start, marks = machine.memory.tick(place), decorators(function)
    machine.reserved = max(machine.library.steps_left - _STEPS_FOR_CALLS, limits.STEPS // 2)
    machine.library.most_steps += _STEPS_FOR_A_CHARACTER * (function.span.end - function.span.start)
    first = next(iter(function.parameters or ()), None)
    is_static = "staticmethod" in marks or not first or first in machine.launched
    if machine.python and struct and not is_static:
        receiver = struct if "classmethod" in marks else (yield _self(machine, entry, place))
        closure = replace(closure, receiver=receiver)
    machine.listing = True
    try:
        yield machine.enter(closure, function, Arguments(alone=True), {}, place, frame)
    finally:
        machine.listing = False
    for cell in machine.memory.written(start, place):
        now = cell.at(place.now)
        if frame.result and now and not now.doubtful and now is not cell.at(start):
            message = f"{function.name} changes {cell.name or 'a list'}, which outlives the call"
            frame.result = settled(RESULT, now.span, Error(message, now.span))
    end = machine.memory.frozen(place)
    machine.memory.restore(start, place)
    return frame, end


def _self(machine: Machine, entry: Entry, place: Place) -> Steps[Object]:
    """The object as `__init__` leaves it, less what other methods may have set since."""
    _, function, struct = entry
    assert struct and function.parameters
    label = function.parameters[0].name
    made = None
    if function.name != tree.CONSTRUCTOR:
        made = yield from attempt(machine.new_object(struct, Arguments(alone=True), place, label))
    if not isinstance(made, Object):
        return Object(struct, machine.memory.scope("object", None, place), label)
    methods = {n.name: n for n in struct.node.body if isinstance(n, tree.Function)}
    ours = [tree.CONSTRUCTOR, "__post_init__", function.name]
    for name in ours:
        inside = tree.walk(methods[name]) if name in methods else ()
        called = {tree.last_name(n.base) for n in inside if isinstance(n, tree.Call)}
        ours += sorted(called & methods.keys() - set(ours))
    for node in tree.walk(*(method for name, method in methods.items() if name not in ours)):
        target = node.target if isinstance(node, tree.Store) else None
        if isinstance(target, tree.Member) and getattr(target.base, "name", "") == label:
            name = f"{label}.{target.name}"
            cell = machine.memory.declare(
                target.name, place.within(made.scope), Cell(name, made.scope.born)
            )
            machine.memory.write(
                cell, settled(name, target.span, Free((name,), target.span)), place
            )
    return made
