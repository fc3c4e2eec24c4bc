"""Branches and loops."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import is_dataclass, replace
from functools import partial
from typing import Any

from tilescope.errors import Error, Missing, Span
from tilescope.interpreter.classes import PythonClasses
from tilescope.interpreter.memory import deferred
from tilescope.interpreter.objects import Record
from tilescope.interpreter.paths import Exit, Frame, both, either, negated
from tilescope.interpreter.scopes import Binding, Cell, Place, Time, attempt, settled
from tilescope.interpreter.values import Free, is_decided, is_number, merged, unknowns
from tilescope.syntax import tree
from tilescope.syntax.tree import Node, Steps

_EAGER = ("range", "range_constexpr", "static_range", "list", "tuple", "sorted")
_UNDECIDED_TURNS = 64
_SAMPLED_TURNS = range(13, 16)
"""These show whether a loop is far too long, as a host's that fills its inputs is."""
_STEPS_FOR_A_LOOP = 40_000
_STEPS_FOR_ALL_LOOPS = 200_000
_LATER_STEPS = 4  # What a turn binds lazily costs steps too, once it is asked for.


class Control(PythonClasses):
    unrolled = 0
    deadline: int | None = None
    """The count of steps at which the outermost loop that is running gives up."""

    @abstractmethod
    def show(self, cells: Sequence[Cell], place: Place, frame: Frame) -> None: ...

    def block(self, place: Place) -> Place:
        return (
            place if self.python else place.within(self.memory.scope("block", place.scope, place))
        )

    def decide(self, node: Node, place: Place) -> Steps[Any]:
        """True, False, a condition that varies, or the error that prevents one."""
        if self.effects.may_write(node):
            value = yield self.in_turn(node, place)
            if isinstance(value, Error):
                return value
            node = tree.Constant(node.span, value)
        outcome = yield from attempt(self.truth(node, place))
        if isinstance(outcome, Error):
            outcome.span = outcome.span or node.span
            return outcome
        return outcome[1]

    def leave(self, kind: str, place: Place, frame: Frame, value: Binding | None = None) -> None:
        frame.exits.append(Exit(kind, frame.condition, self.memory.tick(place), value))
        frame.live = False

    def may_leave(
        self, kind: str, condition: Any, place: Place, frame: Frame, value: Binding | None = None
    ) -> None:
        taken = both(frame.condition, condition, self.library)
        frame.exits.append(Exit(kind, taken, self.memory.tick(place), value))
        frame.condition = both(frame.condition, negated(condition, self.library), self.library)

    def branch(self, node: tree.If, place: Place, frame: Frame) -> Steps[None]:
        condition = yield from self.decide(node.condition, place)
        if isinstance(condition, bool):
            why = f"this condition is {str(condition).lower()}"
            self.pass_over(
                node.otherwise if condition else node.then, why, node.condition.span, frame
            )
            yield self.run(node.then if condition else node.otherwise, self.block(place), frame)
            return
        library, start = self.library, self.memory.tick(place)
        before, exits, shown = frame.condition, len(frame.exits), len(frame.bindings)
        frame.condition = both(before, condition, library)
        yield self._side(node.then, condition, place, frame)
        then, middle, first = replace(frame), self.memory.tick(place), frame.bindings[shown:]
        self.memory.restore(start, place)
        frame.live, frame.condition = True, both(before, negated(condition, library), library)
        yield self._side(node.otherwise, condition, place, frame)
        if isinstance(condition, Error):  # To pick one of two with one name would be a guess.
            second = {binding.name for binding in frame.bindings[shown + len(first) :]}
            for twin in (b for b in first if b.name in second and not self.python):
                frame.bindings.append(settled(twin.name, twin.span, condition, twin.node))
                frame.bindings[-1].is_twin = True
        if then.live and frame.live:
            choose = partial(self._merged, condition, place)
            cells = self.memory.join(start, middle, place, choose)
            news = ((cell, cell.at(place.now)) for cell in cells)
            self.show([c for c, new in news if not (new and new.is_placeholder)], place, frame)
            frame.condition = either(then.condition, frame.condition, library)
        elif then.live:
            self.memory.join(start, middle, place, lambda cell, there, here: there)
            frame.live, frame.condition = True, then.condition
        if isinstance(condition, Error):  # A guard that raises is taken to let us pass.
            frame.exits[exits:] = [
                e for e in frame.exits[exits:] if e.kind != "raise" or not frame.live
            ]
        if len(frame.exits) == exits:
            frame.condition = before

    def pass_over(self, body: Sequence[Node], why: str, cause: Span, frame: Frame) -> None:
        """Keep the names of statements that are not reached, each with the reason."""
        for node in tree.statements(body) if frame.listed else ():
            if isinstance(node, tree.Bind) and node.declares and "counter" not in node.marks:
                error = Error(f"{node.name} is not reached with these values: {why}", cause)
                frame.unreached.append(settled(node.name, node.span, error, node.value))
                frame.unreached[-1].declaration = node

    def _side(
        self, body: Sequence[Node], condition: Any, place: Place, frame: Frame
    ) -> Steps[None]:
        unsure = isinstance(condition, Error)
        self.doubting += unsure
        try:
            yield self.run(body, self.block(place), frame)
        finally:
            self.doubting -= unsure

    def _merged(
        self, condition: Any, place: Place, cell: Cell, then: Binding | None, other: Binding | None
    ) -> Binding | None:
        some = then or other
        assert some
        if not (then and other) and cell.born and cell.name.isidentifier():
            return some  # A local that one path leaves unbound is of no use there.
        then, other = (
            b or settled(cell.name, some.span, Free((cell.name,))) for b in (then, other)
        )
        before = self.memory.frozen(place)

        def compute() -> Steps[Any]:
            if isinstance(condition, Error):
                if cell.name in self.defines:
                    return self.defines.value(before, cell.name)
                if doubtful:
                    values = (yield then.steps()), (yield other.steps())
                    if values[0] is values[1]:
                        return values[0]
                    if all(isinstance(value, Record) for value in values):
                        return self._merged_fields(condition, place, *values)
                first = yield from attempt(then.steps())
                if _is_own_value(first) and first == (yield from attempt(other.steps())):
                    return first
            return (yield self.choice(condition, then, other, before))

        doubtful = then.doubtful or other.doubtful
        origin = next((b for b in (then, other) if not b.doubtful), some)
        sure = not doubtful or origin.span.start > min(then.span.start, other.span.start)
        return Binding(
            cell.name, origin.span, origin.node, compute, None, (then, other), doubtful and not sure
        )

    def _merged_fields(self, condition: Any, place: Place, a: Record, b: Record) -> Record:
        fields = {}
        for name, field in a.fields.items():
            cell, other = Cell(f"{a.kind.node.name}::{name}", ()), b.fields[name]
            one = None if field is other else self._merged(condition, place, cell, field, other)
            fields[name] = one or field
        return Record(a.kind, fields)

    def choice(self, condition: Any, then: Binding, other: Binding, place: Place) -> Steps[Any]:
        if isinstance(condition, Missing):
            outcomes = [
                (yield from self.speculate(then.steps())),
                (yield from self.speculate(other.steps())),
            ]
            wanted = [outcome for outcome in outcomes if isinstance(outcome, Missing)]
            values = [outcome for outcome in outcomes if not isinstance(outcome, Error)]
            raise merged([condition, *wanted, *unknowns(values)])
        if isinstance(condition, Error):
            raise condition
        if is_decided(condition):
            return (yield (then if condition else other).steps())
        a, b = (yield then.steps()), (yield other.steps())
        if isinstance(a, Record) and isinstance(b, Record) and a.kind == b.kind:
            return Record(
                a.kind,
                {
                    name: deferred(
                        name, then.span, self.choice, condition, field, b.fields[name], place
                    )
                    for name, field in a.fields.items()
                },
            )
        if a is b:
            return a
        if then.name:
            return self.choose(
                condition, (yield self.presented(a, place)), (yield self.presented(b, place))
            )
        # These are two states of one list.
        if type(a) is not list or len(a) != len(b):
            raise Error("a list or dict whose size depends on a value that varies is not followed")
        return [x if x is y else self.choose(condition, x, y) for x, y in zip(a, b, strict=True)]

    def rejoin(self, kinds: Sequence[str], since: Time, place: Place, frame: Frame) -> list[Exit]:
        """Let the paths that left by `kinds` since that time go on from here."""
        taken = [e for e in frame.exits if e.kind in kinds and e.time > since]
        if not taken:
            return []
        frame.exits[:] = [e for e in frame.exits if not (e.kind in kinds and e.time > since)]
        for each in reversed(taken):
            if frame.live:
                self.memory.join(
                    since, each.time, place, partial(self._merged, each.condition, place)
                )
                frame.condition = either(each.condition, frame.condition, self.library)
            else:
                self.memory.join(since, each.time, place, lambda cell, there, here: there)
                frame.live, frame.condition = True, each.condition
        return taken

    def switch(self, node: tree.Switch, place: Place, frame: Frame) -> Steps[None]:
        start, before, exits = self.memory.tick(place), frame.condition, len(frame.exits)
        yield self.run(node.body, self.block(place), frame)
        self.rejoin(["break"], start, place, frame)
        self.show(self.memory.written(start, place), place, frame)
        frame.condition = before if len(frame.exits) == exits else frame.condition

    def loop(self, node: tree.Loop, place: Place, frame: Frame) -> Steps[None]:
        items = (yield self.in_turn(node.items, place)) if node.items else None
        start = self.memory.tick(place)
        if frame.listed:
            yield self._any_turn(node, place, frame)
            self.memory.restore(start, place)
        trial = Frame(condition=frame.condition)
        is_outermost, steps = self.deadline is None, self.library.steps
        allowed = min(_STEPS_FOR_A_LOOP, _STEPS_FOR_ALL_LOOPS - self.unrolled)
        if is_outermost:
            self.deadline = steps + allowed
            self.library.most_steps += _LATER_STEPS * allowed
        try:
            failure = yield from attempt(self._unroll(node, items, place, trial))
        finally:
            if is_outermost:
                used, self.deadline = min(self.library.steps - steps, allowed), None
                self.unrolled += used
                self.library.most_steps -= _LATER_STEPS * (allowed - used)
        if failure:
            failure.span = failure.span or _opening(node.span)
            self.memory.restore(start, place)
            yield self._forget_loop(node, failure, place)
            if _may_return(node):
                self.may_leave("return", failure, place, frame, settled("", node.span, failure))
        else:
            frame.live, frame.exits = trial.live, frame.exits + trial.exits
            frame.condition = trial.condition if trial.exits else frame.condition
            frame.failures += trial.failures
        older = [(cell, cell.at(start)) for cell in self.memory.written(start, place)]
        self.show([cell for cell, old in older if old and not old.is_placeholder], place, frame)

    def _forget_loop(self, node: tree.Loop, cause: Error, place: Place) -> Steps[None]:
        start = self.memory.tick(place)
        for site in self.effects.sites(node):
            yield self.forget([site], self.unseen(site) or cause, place)
        for cell in self.memory.written(start, place) if self.library.carried else ():
            old, lost = cell.at(start), cell.at(place.now)
            if old and lost and cell.name and cell.name not in self.defines:
                kept = replace(lost, compute=partial(self._carried, node, old, lost), _state="new")
                self.memory.write(cell, kept, place)

    def _carried(self, node: tree.Loop, old: Binding, lost: Binding) -> Steps[Any]:
        value = yield from attempt(old.steps())
        is_kept = self.library.carried and self.library.carried(node, value)
        return (yield (old if is_kept else lost).steps())

    def _any_turn(self, node: tree.Loop, place: Place, frame: Frame) -> Steps[None]:
        """Run the body once with its counters free, to show what it binds in every turn."""
        inner = replace(frame, exits=[], failures=[])
        cause = Error("it differs from one turn of the loop to the next", _opening(node.span))
        yield self._forget_loop(node, cause, place)
        place = self.block(place)
        counters = [n for n in tree.walk(*node.step, *node.head) if isinstance(n, tree.Bind)]
        for counter in counters:
            is_new = counter.declares and not self.python
            cell = (
                self.memory.declare(counter.name, place)
                if is_new
                else (yield from self.variable(counter.name, place))
            )
            free = deferred(
                counter.name, counter.span, self._counter, counter, cell, self.memory.frozen(place)
            )
            self.memory.write(cell, free, place)
        frame.places[node] = self.memory.frozen(place)
        yield self._side(node.body, cause, place, inner)

    def _counter(self, node: tree.Bind, cell: Cell, place: Place) -> Steps[Any]:
        value = self.resolve(Free((node.name,), node.span), place)
        return (yield self.converted(value, node.type or cell.type, cell.home or place, place))

    def _unroll(self, node: tree.Loop, items: Any, place: Place, frame: Frame) -> Steps[None]:
        if isinstance(items, Error):
            raise items
        start, before, undecided, turn = self.memory.tick(place), frame.condition, 0, 0
        sources = yield from self._iterated_lists(node.items, place)
        first_step, gaps = self.library.steps, list[int | None]()
        while frame.live:
            expected = self.library.steps
            if turn == _SAMPLED_TURNS.stop and not _may_end_early(node):
                expected += (expected - first_step) // turn * _turns_left(gaps) // 2
            if expected > (self.deadline or 0) or undecided > _UNDECIDED_TURNS:
                raise Error("this loop has too many turns to follow")
            inner, began, exits = self.block(place), self.memory.tick(place), len(frame.exits)
            if node.items:
                # A list may grow or shrink while it is gone through.
                if not self.python and isinstance(node.items, tree.Name | tree.Member):
                    items = yield self.evaluate(node.items, place)
                if any(cell.at(place.now) is not cell.at(start) for cell in sources):
                    raise Error("this loop changes a list that its items are taken from")
                now = yield from self.memory.items(items, place)
                now = now if type(now) in (list, tuple) else (yield self.sequence(now, place))
                if turn >= len(now):
                    break
                self.define(node.item, node.span, now[turn], inner)
            yield self.run(node.head, inner, frame)
            if turn in _SAMPLED_TURNS:
                gap = len(now) - turn if node.items else (yield from self._gap(node, inner))
                gaps.append(gap)
            goes_on = (yield from self.decide(node.condition, inner)) if node.condition else True
            if isinstance(goes_on, Error):
                raise goes_on
            if goes_on is False or (turn == 1 and (yield from self._is_idle(node, place))):
                break
            if goes_on is not True:
                self.may_leave("end", negated(goes_on, self.library), place, frame)
            entered, left = frame.condition, len(frame.exits)
            yield self.run(node.body, self.block(inner), frame)
            self.rejoin(["continue"], began, place, frame)
            frame.condition = entered if len(frame.exits) == left else frame.condition
            yield self.run(node.step, inner, frame)
            turn, undecided = turn + 1, undecided + (len(frame.exits) > exits and not node.items)
            self.library.spend(1)
        self.rejoin(["end"], start, place, frame)
        frame.condition = frame.condition if frame.exits else before
        yield self.run(node.otherwise, place, outer := replace(frame, exits=[]))
        frame.live, frame.condition = outer.live, outer.condition
        self.rejoin(["break"], start, place, frame)
        frame.exits += outer.exits

    def _is_idle(self, node: tree.Loop, place: Place) -> Steps[bool]:
        """Whether more turns of a C++ loop change nothing that is followed: it fills a tensor."""
        if self.python or _may_return(node):
            return False
        start, is_idle = self.memory.tick(place), True
        yield self._forget_loop(node, Error("it may differ", _opening(node.span)), place)
        for cell in self.memory.written(start, place):
            if is_idle and not (cell.is_counter and place.scope.own(cell.name) is cell):
                old, new = cell.at(start), cell.at(place.now)
                before = old and (yield from attempt(old.steps()))
                after = new and (yield from attempt(new.steps()))
                # What is lost takes its define, which may happen to be the number that it holds.
                is_idle = before is after and not is_number(after)
        self.memory.restore(start, place)
        return is_idle

    def _gap(self, node: tree.Loop, place: Place) -> Steps[int | None]:
        """How far apart the two sides of a loop's `i < n` are."""
        test = node.condition
        is_bound = isinstance(test, tree.Operator) and test.symbol in ("<", "<=", ">", ">=", "!=")
        if not (test and is_bound) or self.effects.may_write(test):
            return None
        a, b = yield from self.each(tree.children(test), place, lazy=True)
        return abs(int(a) - int(b)) if isinstance(a, int) and isinstance(b, int) else None

    def _iterated_lists(self, items: Node | None, place: Place) -> Steps[list[Cell]]:
        """What an iterator such as `zip(a, b)` would read only as the loop goes on."""
        is_lazy = isinstance(items, tree.Call | tree.Comprehension) and self.effects.mutates
        if not items or not is_lazy or tree.last_name(getattr(items, "base", None)) in _EAGER:
            return []
        cells = []
        for node in tree.walk(items):
            if isinstance(node, tree.Name | tree.Member) and not self.effects.may_write(node):
                value = yield from attempt(self.evaluate(node, place))
                cells += [self.memory.contents(value)] if type(value) in (list, dict) else []
        return cells

    def comprehension(self, node: tree.Comprehension, place: Place) -> Steps[Any]:
        inner = place.within(self.memory.scope("block", place.scope, place))
        found: list[Any] = []

        def fill(depth: int) -> Steps[None]:
            if depth == len(node.loops):
                value = yield self.evaluate(node.element, inner)
                found.extend(value if node.kind == "dict" else [value])
                return
            loop = node.loops[depth]
            assert loop.items
            source = yield self.evaluate(loop.items, inner if depth else place)
            for item in (yield self.sequence(source, place)):
                self.define(loop.item, loop.span, item, inner)
                yield self.run(loop.head, inner, Frame())
                for condition in loop.body:
                    _, holds = yield from self.truth(condition, inner)
                    if not isinstance(holds, bool):
                        raise Error("a comprehension's condition must not vary", condition.span)
                    if not holds:
                        break
                else:
                    yield fill(depth + 1)

        yield fill(0)
        return self.display(node.kind, found, place)


def _is_own_value(value: Any) -> bool:
    """A vocabulary's value, such as a layout, for which to be equal is to be the same."""
    return is_dataclass(value) and not isinstance(value, Error | Free)


def _opening(span: Span) -> Span:
    """The keyword that a statement starts with."""
    word = span.text[span.start : span.start + 5]
    return span._replace(end=span.start + (5 if word == "while" else 2 if word[:2] == "do" else 3))


def _turns_left(gaps: Sequence[int | None]) -> int:
    """If the gap closes steadily; otherwise 0."""
    first, second, last = gaps
    if first is None or second is None or last is None:
        return 0
    return last // (second - last) if first - second == second - last > 0 else 0


def _may_end_early(node: tree.Loop) -> bool:
    jumps = (n for n in tree.statements(node.body) if isinstance(n, tree.Jump))
    return _may_return(node) or any(jump.kind == "break" for jump in jumps)


def _may_return(node: Node) -> bool:
    return any(
        isinstance(n, tree.Return) or (isinstance(n, tree.Unknown) and "return" in n.leaves)
        for n in tree.statements([node])
    )
