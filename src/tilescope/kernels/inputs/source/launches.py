"""Finding launches, in host code that cannot be compiled.

A host function that launches is rewritten as a *probe*: device code that keeps its integer
variables and its control flow, and leaves a comment with each launch's sizes in the assembly.
The compiler folds what is constant, and instantiates the templates that are launched. What a
probe cannot keep becomes unknown, never a guess. Probes, like all else, are never run.
"""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from tilescope import limits
from tilescope.kernels.inputs.source.deduction import deduced_callee
from tilescope.kernels.inputs.source.effects import (
    ASSIGNMENTS,
    LaunchCall,
    changed_names,
    declared_names,
    launch_in,
    passed_names,
)
from tilescope.kernels.inputs.source.lexemes import (
    Lexemes,
    after_angles,
    flattened,
    levels,
    spelled,
    split,
    text_at,
    words,
)
from tilescope.kernels.inputs.source.macros import has_launch
from tilescope.kernels.inputs.source.outline import (
    INTEGER_WORD,
    QUALIFIERS,
    SourceItem,
    is_integer,
    is_macro_call,
)
from tilescope.kernels.inputs.source.project import SourceFile, SourceProject
from tilescope.kernels.inputs.source.records import LaunchSite

_UNKNOWN = "tilescope_unknown()"
_VALUE_TYPES = {"dim3", "auto", "float", "double"}
_BUILT_IN = {
    *("sizeof", "static_cast", "true", "false", "and", "or", "not", "min", "max", "ceil", "ceilf"),
    *("using", "typedef", "typename", "enum", "x", "y", "z", "half", "float2", "float4", "int4"),
    *_VALUE_TYPES,
    *QUALIFIERS,
}
_MOST_ARGUMENTS = 20  # An `asm` takes 30 operands.


class ProbeLine(NamedTuple):
    text: str
    key: Hashable
    """What to do without, if the compiler refuses this line."""
    kernel: str = ""
    """The kernel that this line instantiates."""


class _Unfollowable(Exception):
    """The function's control flow cannot be copied."""


@dataclass
class LaunchProbes:
    """What the probes of one project share."""

    project: SourceProject
    kernels: set[str]
    """Those whose launches matter."""
    available: set[str]
    """Words that may mean something once host code is cut."""
    instantiates: bool = True
    """Whether a probe names the template that it launches."""
    refused: set[Hashable] = field(default_factory=set)
    sites: list[LaunchSite] = field(default_factory=list)

    def __post_init__(self) -> None:
        functions = [item for _, item in self.project.declarations() if item.is_function]
        by_reference = {f.name for f in functions if any("&" in p.type for p in f.parameters)}
        self.by_value = {f.name for f in functions if f.body is not None} - by_reference
        self.launchers: set[str] = set()
        """Function templates that lead to a launch."""
        self._leading: set[SourceItem] = set()
        used = {f: words(f.lexemes) for f in functions if f.is_plainly_host or not f.body}
        direct = {f for f in used if used[f] & self.kernels and has_launch(f.lexemes)}
        while new := {f for f in used if f in direct or used[f] & self.launchers} - self._leading:
            self._leading |= new
            self.launchers |= {f.name for f in new if f.template_parameters and f.body}

    def lines(self, file: SourceFile, item: SourceItem) -> Iterator[ProbeLine]:
        """The probes that stand in for `item`."""
        if item not in self._leading or not (item.body or text_at(item.head, 0) == "template"):
            return
        for as_template in (True, False) if item.template_parameters else (False,):
            if (item, as_template) not in self.refused:
                try:
                    yield from _Probe(self, file, item, as_template).lines()
                except _Unfollowable:
                    self.refused.add((item, as_template))


class _Probe:
    def __init__(
        self, shared: LaunchProbes, file: SourceFile, item: SourceItem, template: bool
    ) -> None:
        self.shared, self.file, self.item, self.as_template = shared, file, item, template
        self.macros = shared.project.macros
        self.unstable: set[str] = set()
        """Variables that code which is left out may change."""
        self.scopes: list[dict[str, str]] = []
        """For each name in sight: 'constant', 'variable' or 'unknown'."""
        self.written: list[ProbeLine] = []

    def lines(self) -> list[ProbeLine]:
        body = self.item.body or self.item.head[1:]
        conditions = [x.directive for x in flattened(self.item.lexemes) if x.directive]
        balanced = sum(x.startswith("if") for x in conditions) == conditions.count("endif")
        if not balanced or "goto" in words(body) or {"undef", "include"} & set(conditions):
            raise _Unfollowable
        first_site = len(self.shared.sites)
        for _ in range(10):
            before = set(self.unstable)
            del self.shared.sites[first_site:]
            self._function(body)
            if before == self.unstable:
                return self.written
        raise _Unfollowable

    def _function(self, body: Lexemes) -> None:
        state = "constant" if self.as_template else "unknown"
        self.scopes, self.written = [{p.name: state for p in self.item.template_parameters}], []
        if self.as_template:
            self._write(spelled(self.item.template))
            self._write(f"__device__ void tilescope_probe_{self.item.name}() {{")
        else:
            self._write("__global__ void TILESCOPE_PROBE() {")
        for name, type_ in self.item.parameters:
            known = name and is_integer(type_) and name not in self.unstable
            self.scopes[0][name] = "variable" if known else "unknown"
            if known:
                self._write(f"{type_} {name} = {_unknown(type_)};")
        self._block(body)
        self._write("}")

    def _write(self, text: str, key: Hashable = None, kernel: str = "") -> None:
        self.written.append(ProbeLine(text, key or (self.item, self.as_template), kernel))

    def _key(self, lexemes: Lexemes) -> Hashable:
        return self.item, self.as_template, id(lexemes[0]), len(lexemes)

    def _state(self, name: str) -> str:
        return next((scope[name] for scope in reversed(self.scopes) if name in scope), "")

    def _usable(self, lexemes: Lexemes, new: str = "") -> bool:
        """Whether this code means in the probe what it means on the host."""
        if not lexemes or self._key(lexemes) in self.shared.refused:
            return False
        if any(x.directive or x.text[0] == '"' for x in flattened(lexemes)):
            return False
        said = words(lexemes) - {new}
        hidden = set().union(*map(words, self.macros.bodies(said)))
        return all(self._state(name) != "unknown" for name in said | hidden) and all(
            self._state(name)
            or name in self.macros
            or name in _BUILT_IN
            or name in self.shared.available
            or INTEGER_WORD.fullmatch(name)
            or name.isupper()  # A library's macro, perhaps. The compiler will say.
            for name in said
        )

    def _leave_out(self, lexemes: Lexemes, *, declares: bool = True) -> None:
        for code in (lexemes, *self.macros.bodies(words(lexemes))):
            changed = changed_names(code) | passed_names(code, self.shared.by_value)
            self.unstable |= {name for name in changed if self._state(name) == "variable"}
            if declares:
                self.scopes[-1] |= dict.fromkeys(declared_names(code), "unknown")
        for lexeme in flattened(lexemes):
            if lexeme.directive.startswith(("if", "el", "endif")):
                self._write(re.sub(r"\\?\n", " ", lexeme.text))

    def _keep(self, text: str, lexemes: Lexemes) -> None:
        changed = changed_names(lexemes[1:])
        self.unstable |= {name for name in changed if self._state(name) == "variable"}
        self._write(text.replace("std::m", "m"), self._key(lexemes))

    def _block(self, lexemes: Lexemes) -> None:
        lexemes = [x for x in lexemes if x.directive not in ("pragma", "define")]
        self._enter("{")
        index = 0
        while index < len(lexemes):
            index = self._statement(lexemes, index)
        self._leave("}")

    def _enter(self, text: str) -> None:
        if len(self.scopes) > 2 * limits.NESTING:
            raise _Unfollowable
        self.scopes.append({})
        self._write(text)

    def _leave(self, text: str) -> None:
        self.scopes.pop()
        self._write(text)

    def _nested(self, opening: str, lexemes: Lexemes, index: int) -> int:
        if index >= len(lexemes) or lexemes[index].directive:
            raise _Unfollowable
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
            index = self._nested(f"while ({_UNKNOWN})", lexemes, index + 1)
            self._leave_out(lexemes[index : index + 2], declares=False)
            return index + 3
        elif text_at(lexemes, index + 1) == "(" and (
            first.text in ("for", "while") or text_at(lexemes, index + 2) == "{"
        ):
            return self._loop(lexemes, index)
        elif first.text == "else":
            raise _Unfollowable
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
        index = self._nested(f"while ({_UNKNOWN})", lexemes, index + 2)
        self._leave("}")
        return index

    def _choice(self, lexemes: Lexemes, index: int) -> int:
        at = index + 1 + (text_at(lexemes, index + 1) == "constexpr")
        if text_at(lexemes, at) != "(":
            raise _Unfollowable
        condition = lexemes[at].inner
        self._enter("{")
        if self._usable(condition) and not any(x.text in (";", "=") for x in condition):
            self._keep(spelled(lexemes[index : at + 1]), condition)
        else:
            self._leave_out(condition)
            self._write(f"{lexemes[index].text} ({_UNKNOWN})")
        index = self._nested("", lexemes, at + 1)
        if text_at(lexemes, index) == "else":
            index = self._nested("else", lexemes, index + 1)
        self._leave("}")
        return index

    def _label(self, lexemes: Lexemes, index: int) -> int:
        end = next((i for i in range(index, len(lexemes)) if lexemes[i].text == ":"), None)
        value = lexemes[index + 1 : end]
        if end is None or (value and not self._usable(value)):
            raise _Unfollowable
        self._write(spelled(lexemes[index:end]) + ": ;")
        return end + 1

    def _simple(self, lexemes: Lexemes) -> None:
        first = lexemes[0].text
        assigns = ASSIGNMENTS & {text_at(lexemes, 3 if text_at(lexemes, 1) == "." else 1)}
        for level in levels(lexemes):
            self._calls(level)
        if call := launch_in(lexemes):
            self._launch(call)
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
            self.unstable |= changed_names(lexemes[3 if lexemes[1].text == "." else 1 :])
        elif not self._declaration(lexemes):
            self._leave_out(lexemes)

    def _declaration(self, lexemes: Lexemes) -> bool:
        count = 0
        while (word := text_at(lexemes, count)) in QUALIFIERS | _VALUE_TYPES or (
            INTEGER_WORD.fullmatch(word)
        ):
            count += 1
        said = {x.text for x in lexemes[:count]}
        constant = bool(said & {"const", "constexpr"})
        if not said - QUALIFIERS or "extern" in said or ("static" in said and not constant):
            return False
        type_ = spelled([x for x in lexemes[:count] if x.text != "static"])
        for part in filter(None, split(lexemes[count:])):
            name = part[0].text
            plain = part[0].is_word and text_at(part, 1) in ("=", "(", "{", "")
            lambda_ = text_at(part, 2) == "["
            if plain and not lambda_ and name not in self.unstable and self._usable(part, name):
                unset = f" = {_UNKNOWN}" if len(part) == 1 and "dim3" not in said else ""
                self._keep(f"{type_} {spelled(part)}{unset};", part)
                self.scopes[-1][name] = "constant" if constant else "variable"
            else:
                self._leave_out(part[plain:], declares=False)
                if plain and is_integer(type_) and "constexpr" not in said and self._free(part):
                    # It has one value from here on, which a `switch` on it may reveal.
                    self._write(f"{type_} {name} = {_unknown(type_)};", self._key(part[:1]))
                    self.scopes[-1][name] = "constant" if constant else "variable"
                    continue
                self.scopes[-1] |= dict.fromkeys(declared_names([lexemes[0], *part]), "unknown")
        return True

    def _free(self, declarator: Lexemes) -> bool:
        name = declarator[:1]
        return name[0].text not in self.unstable and self._key(name) not in self.shared.refused

    def _calls(self, lexemes: Lexemes) -> None:
        """Instantiates the probes of the function templates that this statement calls."""
        for index, lexeme in enumerate(lexemes):
            if lexeme.text in self.shared.launchers and text_at(lexemes, index + 1) == "<":
                arguments = lexemes[index + 1 : after_angles(lexemes, index + 1) or 0]
                if self._usable(arguments):
                    start = index
                    while text_at(lexemes, start - 1) == "::" and start > 1:
                        start -= 2
                    callee = f"{spelled(lexemes[start:index])}tilescope_probe_{lexeme.text}"
                    self._write(f"{callee}{spelled(arguments)}();", self._key(arguments))

    def _launch(self, call: LaunchCall) -> None:
        for part in (*call.sizes, *call.arguments):
            self._leave_out(part, declares=False)
        if call.name not in self.shared.kernels or self._state(call.name):
            return
        kernel, *overloads = (item for _, item in self.shared.project.kernels[call.name])
        callee = self._callee(call, kernel) if not overloads else call.callee
        named = self._usable(callee) and self._key(call.callee) not in self.shared.refused
        named = named and (self.shared.instantiates or not kernel.template_parameters)
        open_ = all("unknown" in map(self._state, words(x)) for x in call.template_arguments)
        if not named and (self.as_template or overloads or not open_):
            return
        self._write("{ TILESCOPE_SIZES;")
        if named:
            self._write(f"TILESCOPE_KERNEL({spelled(callee)});", self._key(call.callee), call.name)
        for variable, size in zip(("grid", "block", "bytes"), [*call.sizes, None], strict=False):
            if size is None:
                self._write("tilescope_bytes = 0;")
            elif self._usable(size):
                self._keep(f"tilescope_{variable} = ({spelled(size)});", size)
        positions = () if overloads else tuple(self._arguments(call, kernel))
        self._write(record(len(self.shared.sites), [f"tilescope_{p}" for p in positions]) + " }")
        place = self.file.place(call.callee[0].start)
        self.shared.sites.append(LaunchSite(call.name, place, positions, not named))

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


def _unknown(type_: str) -> str:
    return _UNKNOWN if re.search("long|size_t|ptrdiff_t|64", type_) else "tilescope_unknown_int()"


def record(site: int, arguments: list[str]) -> str:
    """The statement that leaves a launch's comment. `records.read_records` reads it."""
    sizes = [f"tilescope_{name}.{axis}" for name in ("grid", "block") for axis in "xyz"]
    values = ["tilescope_kernel", *sizes, "tilescope_bytes", *arguments]
    slots = " ".join(f"%{index}" for index in range(len(values)))
    operands = ", ".join(f"TILESCOPE_VALUE({value})" for value in values)
    return f'asm volatile(TILESCOPE_COMMENT " tilescope launch {site} {slots}" :: {operands});'
