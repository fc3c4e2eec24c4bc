"""What probes share, and how one keeps track of variables. `launches.py` says what they are."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tilescope import limits
from tilescope.kernels.inputs.source.effects import (
    called_names,
    changed_names,
    declared_names,
    passed_names,
)
from tilescope.kernels.inputs.source.lexemes import (
    Lexemes,
    flattened,
    spelled,
    split,
    text_at,
    words,
)
from tilescope.kernels.inputs.source.macros import has_launch
from tilescope.kernels.inputs.source.outline import INTEGER_WORD, QUALIFIERS, SourceItem, is_integer
from tilescope.kernels.inputs.source.project import SourceFile, SourceProject
from tilescope.kernels.inputs.source.records import LaunchSite

UNKNOWN = "tilescope_unknown()"
_VALUE_TYPES = {"dim3", "auto", "float", "double"}
_BUILT_IN = {
    *("sizeof", "static_cast", "true", "false", "and", "or", "not", "min", "max", "ceil", "ceilf"),
    *("using", "typedef", "typename", "enum", "x", "y", "z", "half", "float2", "float4", "int4"),
    *_VALUE_TYPES,
    *QUALIFIERS,
}


class ProbeLine(NamedTuple):
    text: str
    key: Hashable
    """What to do without, if the compiler refuses this line."""
    kernel: str = ""
    """The kernel that this line instantiates."""


class Unfollowable(Exception):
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
        files = {item: file for file, item in self.project.declarations() if item.is_function}
        by_reference = {f.name for f in files if any(_may_change(p.type) for p in f.parameters)}
        self.by_value = {f.name for f in files if f.body is not None} - by_reference
        self.leading: set[SourceItem] = set()
        """Functions that lead to a launch, and their explicit instantiations."""
        self.launchers: dict[str, list[tuple[SourceFile, SourceItem]]] = {}
        """The definitions among those, by name."""
        used = {f: words(f.lexemes) for f in files if f.is_plainly_host or not f.body}
        new = [f for f in used if used[f] & self.kernels and has_launch(f.lexemes)]
        while new:
            self.leading.update(new)
            for item in (f for f in new if f.body):
                self.launchers.setdefault(item.name, []).append((files[item], item))
            new = [f for f in used if f not in self.leading and used[f] & self.launchers.keys()]
        self.called = {x for f in self.leading for x in called_names(f.body or ()) - {f.name}}

    def goes_last(self, file: SourceFile, item: SourceItem) -> bool:
        """The probe of `main` moves to the end of its file, to call what is defined after it."""
        if item.name != "main" or any(x.directive == "undef" for x in file.directives):
            return False
        found = (one for same in self.launchers.values() for one in same)
        return any(home is file and other.start > item.start for home, other in found)


def _may_change(type_: str) -> bool:
    return "&" in type_ and "const" not in re.findall(r"\w+", type_)


class _KeptVariable(NamedTuple):
    name: str
    line: ProbeLine
    homes: dict[str, int]
    """The scope of each name in it, where it stands."""


class ProbeVariables:
    """The part of a probe that declares variables, and knows which of them can be trusted."""

    def __init__(self, shared: LaunchProbes, item: SourceItem, callable_: bool) -> None:
        self.shared, self.item, self.is_callable = shared, item, callable_
        self.macros = shared.project.macros
        self.unstable: set[str] = set()
        """Variables that code which is left out may change."""
        self.assigned: set[str] = set()
        """Variables that code which is kept changes."""
        self.scopes: list[dict[str, str]] = []
        """For each name in sight: 'constant', 'variable' or 'unknown'."""
        self.definitions: list[_KeptVariable] = []
        """Of the variables in sight."""
        self.written: list[ProbeLine] = []

    def _write(self, text: str, key: Hashable = None, kernel: str = "") -> None:
        self.written.append(ProbeLine(text, key or (self.item, self.is_callable), kernel))

    def _key(self, lexemes: Lexemes) -> Hashable:
        return self.item, self.is_callable, id(lexemes[0]), len(lexemes)

    def _state(self, name: str) -> str:
        return next((scope[name] for scope in reversed(self.scopes) if name in scope), "")

    def _home(self, name: str) -> int:
        """The depth of the scope that declares it, and -1 outside the function."""
        return max((at for at, scope in enumerate(self.scopes) if name in scope), default=-1)

    def _names_in(self, lexemes: Lexemes) -> set[str]:
        """With those that its macros hide."""
        return words(lexemes).union(*map(words, self.macros.bodies(words(lexemes))))

    def _usable(self, lexemes: Lexemes, new: str = "") -> bool:
        """Whether this code means in the probe what it means on the host."""
        if not lexemes or self._key(lexemes) in self.shared.refused:
            return False
        if any(x.directive or x.text[0] == '"' for x in flattened(lexemes)):
            return False
        said = words(lexemes) - {new}
        return all(
            self._state(name) != "unknown" for name in self._names_in(lexemes) - {new}
        ) and all(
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

    def _enter(self, text: str) -> None:
        if len(self.scopes) > 2 * limits.NESTING:
            raise Unfollowable
        self.scopes.append({})
        self._write(text)

    def _leave(self, text: str) -> None:
        self.scopes.pop()
        self.definitions = [x for x in self.definitions if x.homes[x.name] < len(self.scopes)]
        self._write(text)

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
                unset = f" = {UNKNOWN}" if len(part) == 1 and "dim3" not in said else ""
                self._keep(f"{type_} {spelled(part)}{unset};", part)
                self.scopes[-1][name] = "constant" if constant else "variable"
                self._define(name, part)
            else:
                self._leave_out(part[plain:], declares=False)
                if plain and is_integer(type_) and "constexpr" not in said and self._free(part):
                    # It has one value from here on, which a `switch` on it may reveal.
                    self._write(f"{type_} {name} = {unknown_value(type_)};", self._key(part[:1]))
                    self.scopes[-1][name] = "constant" if constant else "variable"
                    continue
                self.scopes[-1] |= dict.fromkeys(declared_names([lexemes[0], *part]), "unknown")
        return True

    def _free(self, declarator: Lexemes) -> bool:
        name = declarator[:1]
        return name[0].text not in self.unstable and self._key(name) not in self.shared.refused

    def _define(self, name: str, part: Lexemes) -> None:
        """Notes the declaration that was just written."""
        homes = {word: self._home(word) for word in self._names_in(part)}
        self.definitions.append(_KeptVariable(name, self.written[-1], homes))

    def _again_with(self, name: str, value: str) -> Iterator[ProbeLine]:
        """Declares again all that was worked out from `name`, now that its value is known."""
        if name in self.assigned:
            return
        key, known = (self.item, self.is_callable), {name}
        yield ProbeLine(f"auto tilescope_case = (decltype({name}))({value});", key)
        yield ProbeLine(f"const auto {name} = tilescope_case;", key)
        for one in self.definitions:
            same = all(self._home(word) == home for word, home in one.homes.items())
            unchanged = not one.homes.keys() & self.assigned and one.name not in known
            if same and unchanged and one.homes.keys() & known:
                known.add(one.name)
                yield one.line


def unknown_value(type_: str) -> str:
    if type_ == "dim3":
        return f"dim3({UNKNOWN}, {UNKNOWN}, {UNKNOWN})"
    return UNKNOWN if re.search("long|size_t|ptrdiff_t|64", type_) else "tilescope_unknown_int()"


def record(site: int, arguments: list[str]) -> str:
    """The statement that leaves a launch's comment. `records.read_records` reads it."""
    sizes = [f"tilescope_{name}.{axis}" for name in ("grid", "block") for axis in "xyz"]
    values = ["tilescope_kernel", "tilescope_top", *sizes, "tilescope_bytes", *arguments]
    slots = " ".join(f"%{index}" for index in range(len(values)))
    operands = ", ".join(f"TILESCOPE_VALUE({value})" for value in values)
    return f'asm volatile(TILESCOPE_COMMENT " tilescope launch {site} {slots}" :: {operands});'
