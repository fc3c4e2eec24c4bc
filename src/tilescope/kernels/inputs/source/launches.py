"""Finding launches, in host code that cannot be compiled.

A host function that launches is rewritten as a *probe*: device code that keeps its integer
variables and its control flow, and leaves a comment with each launch's sizes in the assembly.
The compiler folds what is constant, and instantiates the templates that are launched. What a
probe cannot keep becomes unknown, never a guess. Probes, like all else, are never run.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from tilescope.kernels.inputs.source.deduction import deduced_callee
from tilescope.kernels.inputs.source.effects import (
    ASSIGNMENTS,
    LaunchCall,
    before_cleanup,
    calls_in,
    changed_names,
    is_not_fallen_into,
    launch_in,
    launching_lambdas,
    pointed_at,
)
from tilescope.kernels.inputs.source.lexemes import (
    Lexemes,
    flattened,
    spelled,
    split,
    text_at,
    words,
)
from tilescope.kernels.inputs.source.outline import SourceItem, is_integer, is_macro_call
from tilescope.kernels.inputs.source.probes import (
    UNKNOWN,
    LaunchProbes,
    ProbeLine,
    ProbeVariables,
    Unfollowable,
    record,
    unknown_value,
)
from tilescope.kernels.inputs.source.project import SourceFile
from tilescope.kernels.inputs.source.records import LaunchSite

_MOST_ARGUMENTS = 20  # An `asm` takes 30 operands.
_DIM3 = re.compile(r"(?:const )?dim3|const dim3 ?&")


def probe_lines(shared: LaunchProbes, file: SourceFile, item: SourceItem) -> Iterator[ProbeLine]:
    """The probes that stand in for `item`: one for others to call, and one on its own."""
    if item not in shared.leading or not (item.body or text_at(item.head, 0) == "template"):
        return
    is_callee = item.body and (item.template_parameters or item.name in shared.called)
    for callable_ in (True, False) if is_callee else (False,):
        if (item, callable_) not in shared.refused:
            try:
                yield from _Probe(shared, file, item, callable_).lines()
            except Unfollowable:
                shared.refused.add((item, callable_))


def _followed_parameters(item: SourceItem) -> dict[int, str]:
    """The types, by position, of the parameters whose values a probe is given."""
    return {
        position: type_ if is_integer(type_) else "dim3"
        for position, (name, type_) in enumerate(item.parameters)
        if name and (is_integer(type_) or _DIM3.fullmatch(type_))
    }


class _Probe(ProbeVariables):
    def __init__(
        self, shared: LaunchProbes, file: SourceFile, item: SourceItem, callable_: bool
    ) -> None:
        super().__init__(shared, item, callable_)
        self.file, self.launches = file, 0
        self.switches: list[tuple[str, int, str]] = []
        """For each enclosing `switch`: its variable, that one's scope, and its only value here."""

    def lines(self) -> list[ProbeLine]:
        body = before_cleanup(self.item.body or self.item.head[1:], self.shared.launchers)
        conditions = [x.directive for x in flattened(self.item.lexemes) if x.directive]
        balanced = sum(x.startswith("if") for x in conditions) == conditions.count("endif")
        if not balanced or body is None or {"undef", "include"} & set(conditions):
            raise Unfollowable
        first_site = len(self.shared.sites)
        for _ in range(10):
            before = len(self.unstable), len(self.assigned)
            del self.shared.sites[first_site:]
            self._function(body)
            if before == (len(self.unstable), len(self.assigned)):
                return self.written
        raise Unfollowable

    def _function(self, body: Lexemes) -> None:
        item, state = self.item, "constant" if self.is_callable else "unknown"
        self.scopes, self.written = [{p.name: state for p in item.template_parameters}], []
        self.launches = 0
        self.scopes[0] |= {p.name: "unknown" for p in item.parameters}
        followed = {item.parameters[at].name: t for at, t in _followed_parameters(item).items()}
        self.scopes[0] |= dict.fromkeys(followed.keys() - self.unstable, "variable")
        if self.is_callable:
            listed = "".join(f", {type_} {name}" for name, type_ in followed.items())
            self._write(spelled(item.template))
            self._write(
                f"TILESCOPE_DEVICE void tilescope_probe_{item.name}(int tilescope_top{listed}) {{"
            )
        else:
            self._write("__global__ void TILESCOPE_PROBE() {")
            self._write(f"const int tilescope_top = {int(item.name not in self.shared.called)};")
            for name, type_ in followed.items():
                self._write(f"{type_} {name} = {unknown_value(type_)};")
        self._block(body)
        self._write("}")

    def _block(self, lexemes: Lexemes) -> None:
        lexemes = [x for x in lexemes if x.directive not in ("pragma", "define")]
        self._enter("{")
        index = 0
        while index < len(lexemes):
            index = self._statement(lexemes, index)
        self._leave("}")

    def _nested(self, opening: str, lexemes: Lexemes, index: int) -> int:
        if index >= len(lexemes) or lexemes[index].directive:
            raise Unfollowable
        self._enter(opening + " {")
        index = self._statement(lexemes, index)
        self._leave("}")
        return index

    def _statement(self, lexemes: Lexemes, index: int) -> int:
        """Copies the statement at `index`, and gives the index of the next."""
        first = lexemes[index]
        if first.directive:
            self._leave_out([first])
        elif first.text == "{":
            self._block(first.inner)
        elif first.text in ("if", "switch"):
            return self._choice(lexemes, index)
        elif first.text in ("case", "default"):
            return self._label(lexemes, index)
        elif first.text == "do":
            index = self._nested(f"while ({UNKNOWN})", lexemes, index + 1)
            self._leave_out(lexemes[index : index + 2], declares=False)
            return index + 3
        elif text_at(lexemes, index + 1) == "(" and (
            first.text in ("for", "while") or text_at(lexemes, index + 2) == "{"
        ):
            return self._loop(lexemes, index)
        elif first.text == "else":
            raise Unfollowable
        elif first.text not in ("try", ";"):
            end = index
            while text_at(lexemes, end) not in (";", ""):
                end += 1
                bare_macro = end == index + 2 and is_macro_call(lexemes[index:end])
                if bare_macro and text_at(lexemes, end).isidentifier():
                    self._simple(lexemes[index:end])
                    return end
            self._simple(lexemes[index:end])
            return end + 1
        return index + 1

    def _loop(self, lexemes: Lexemes, index: int) -> int:
        """Also a `catch`, and a macro with a block: each runs any number of times."""
        self._enter("{")
        for part in split(lexemes[index + 1].inner, ";", angles=False):
            self._leave_out(part)
        if lexemes[index].text not in ("for", "while"):
            self.scopes[-1] |= dict.fromkeys(words(lexemes[index + 1].inner), "unknown")
        index = self._nested(f"while ({UNKNOWN})", lexemes, index + 2)
        self._leave("}")
        return index

    def _choice(self, lexemes: Lexemes, index: int) -> int:
        at = index + 1 + (text_at(lexemes, index + 1) == "constexpr")
        if text_at(lexemes, at) != "(":
            raise Unfollowable
        condition = lexemes[at].inner
        self._enter("{")
        if self._usable(condition) and not any(x.text in (";", "=") for x in condition):
            self._keep(spelled(lexemes[index : at + 1]), condition)
        else:
            self._leave_out(condition)
            self._write(f"{lexemes[index].text} ({UNKNOWN})")
        plain = [x.text for x in flattened(condition) if x.text != "("]
        name = plain[0] if len(plain) == 1 and self._usable(condition) else ""
        is_switch = lexemes[index].text == "switch"
        self.switches += [(name * bool(self._state(name)), self._home(name), "")] * is_switch
        index = self._nested("", lexemes, at + 1)
        del self.switches[len(self.switches) - is_switch :]
        if text_at(lexemes, index) == "else":
            index = self._nested("else", lexemes, index + 1)
        self._leave("}")
        return index

    def _label(self, lexemes: Lexemes, index: int) -> int:
        end = next((i for i in range(index, len(lexemes)) if lexemes[i].text == ":"), None)
        value = lexemes[index + 1 : end]
        if end is None or (value and not self._usable(value)):
            raise Unfollowable
        self._write(spelled(lexemes[index:end]) + ": ;")
        if self.switches:
            name, home, _ = self.switches[-1]
            number = len(value) == 1 and value[0].text.isdigit()
            only = name and number and is_not_fallen_into(lexemes[:index])
            self.switches[-1] = name, home, value[0].text if only else ""
        return end + 1

    def _simple(self, lexemes: Lexemes) -> None:
        first = lexemes[0].text
        assigns = ASSIGNMENTS & {text_at(lexemes, 3 if text_at(lexemes, 1) == "." else 1)}
        around, bodies = launching_lambdas(lexemes)
        for call, is_made in calls_in(around, self.shared.launchers):
            self._call(call, is_made)
        if launch := launch_in(lexemes):
            self.launches += 1
            for part in (*launch.sizes, *launch.arguments):
                self._leave_out(part, declares=False)
            direct = launch.name in self.shared.project.kernels and not self._state(launch.name)
            for call in [launch] if direct else pointed_at(launch, self.item.body or ()):
                self._launch(call)
        elif bodies:
            self._leave_out(around)
            for body in bodies:
                self._lambda(body, around)
        elif first == "goto":
            self._write("return;")
        elif first in ("break", "continue", "return"):
            self._leave_out(lexemes, declares=False)
            # A `do` has become a `while`, so each of these still has its loop.
            self._write(first + ";")
        elif first in ("using", "typedef"):
            named = lexemes[1 if text_at(lexemes, 2) == "=" else -1].text
            usable = self._usable(lexemes, named) or text_at(lexemes, 1) == "namespace"
            usable = usable and self._key(lexemes) not in self.shared.refused and named != "std"
            self.scopes[-1][named] = "constant" if usable else "unknown"
            if usable:
                self._keep(spelled(lexemes) + ";", lexemes)
        elif assigns and self._state(first) == "variable" and self._usable(lexemes):
            self._write(spelled(lexemes).replace("std::m", "m") + ";", self._key(lexemes))
            self.assigned.add(first)
            self.unstable |= changed_names(lexemes[3 if lexemes[1].text == "." else 1 :])
        elif not self._declaration(lexemes):
            self._leave_out(lexemes)

    def _lambda(self, body: Lexemes, around: Lexemes) -> None:
        """It may run at any time, and the macro or the brackets around it may declare names."""
        self.unstable |= {x for x in changed_names(body) if self._state(x) == "variable"}
        self.unstable |= self._names_in(body) & self.assigned
        self._enter(f"while ({UNKNOWN}) {{")
        self.scopes[-1] |= dict.fromkeys(words(around) | {"scalar_t"}, "unknown")
        if re.match("AT_DISPATCH_(FLOATING|ALL)_TYPES", around[0].text):
            self._write("using scalar_t = float;")  # Each of these macros has that case.
            self.scopes[-1]["scalar_t"] = "constant"
        self._block(body)
        self._leave("}")

    def _call(self, call: LaunchCall, is_made: bool) -> None:
        """Calls a function's probe, or only instantiates it if the call is not made here."""
        (file, callee), *overloads = self.shared.launchers[call.name]
        named = self._callee(call, callee)
        comes_later = file is self.file and callee.start >= self.item.start
        if (
            (comes_later and not self.shared.goes_last(self.file, self.item))
            or (callee, True) in self.shared.refused
            or not named
            or self._state(call.name)
            or self._key(call.callee) in self.shared.refused
            or not (callee.template_parameters or (is_made and not overloads))
        ):
            return
        at = next(i for i, x in enumerate(named) if x.text == call.name)
        if named[at + 1 :] and not self._usable(named[at + 1 :]):
            return
        given: Sequence[Lexemes] = call.arguments if is_made and not overloads else []
        self._write("{")
        values = ["tilescope_top" if is_made else "0"]
        for position, type_ in _followed_parameters(callee).items():
            values.append(unknown_value(type_))
            if position < len(given) and self._usable(given[position]):
                values[-1] = f"tilescope_{position}"
                self._keep(f"auto {values[-1]} = ({spelled(given[position])});", given[position])
        name = f"{spelled(named[:at])}tilescope_probe_{spelled(named[at:])}"
        self._write(f"{name}({', '.join(values)});", self._key(call.callee))
        self._write("}")

    def _launch(self, call: LaunchCall) -> None:
        if call.name not in self.shared.kernels or self._state(call.name):
            return
        kernel, *overloads = (item for _, item in self.shared.project.kernels[call.name])
        callee = self._callee(call, kernel) if not overloads else call.callee
        named = self._usable(callee) and self._key(call.callee) not in self.shared.refused
        named = named and (self.shared.instantiates or not kernel.template_parameters)
        open_ = all("unknown" in map(self._state, words(x)) for x in call.template_arguments)
        if not named and (overloads or not open_ or (self.is_callable and self.item.template)):
            return
        self._write("{ TILESCOPE_SIZES;")
        for name, home, value in self.switches[-1:]:
            if value and self._home(name) == home and name not in words(callee):
                self.written += self._again_with(name, value)
        if named:
            self._write(f"TILESCOPE_KERNEL({spelled(callee)});", self._key(call.callee), call.name)
        for variable, size in zip(("grid", "block", "bytes"), [*call.sizes, None], strict=False):
            if size is None:
                self._write("tilescope_bytes = 0;")
            elif self._usable(size):
                self._keep(f"tilescope_{variable} = ({spelled(size)});", size)
        positions = () if overloads else tuple(self._arguments(call, kernel))
        self._write(record(len(self.shared.sites), [f"tilescope_{p}" for p in positions]) + " }")
        place = self.file.place(call.sizes[0][0].start if call.sizes[0] else call.callee[0].start)
        self.shared.sites.append(LaunchSite(call.name, place, positions, not named, self.launches))

    def _callee(self, call: LaunchCall, kernel: SourceItem) -> Lexemes:
        """Empty if the template arguments cannot be told."""
        if not kernel.template_parameters:
            return call.callee
        written = call.callee if call.callee[-1].text == ">" else ()
        return deduced_callee(call, kernel, self.item) or written

    def _arguments(self, call: LaunchCall, kernel: SourceItem) -> Iterator[int]:
        """Copies the integer arguments, and gives their positions."""
        if len(kernel.parameters) == len(call.arguments):
            pairs = enumerate(zip(kernel.parameters, call.arguments, strict=True))
            for position, ((_, type_), value) in islice(pairs, _MOST_ARGUMENTS):
                if is_integer(type_) and self._usable(value):
                    self._keep(f"auto tilescope_{position} = ({type_})({spelled(value)});", value)
                    yield position
