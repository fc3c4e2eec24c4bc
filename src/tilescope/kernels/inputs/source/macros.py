"""The user's macros. Only those that hide a kernel or a launch are expanded here."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tilescope import limits
from tilescope.errors import TooLarge
from tilescope.kernels.inputs.source.lexemes import (
    Lexeme,
    Lexemes,
    levels,
    lex,
    split,
    text_at,
    words,
)

LAUNCH_FUNCTIONS = {"hipLaunchKernelGGL"} | {
    f"{api}Launch{kind}Kernel" for api in ("cuda", "hip") for kind in ("", "Cooperative")
}
_DEFINE = re.compile(r"#\s*define\s+(\w+)(?:\(([^()]*)\))?(.*)", re.DOTALL)


class _Definition(NamedTuple):
    parameters: list[str] | None
    body: Lexemes


def opens_launch(lexemes: Lexemes, index: int) -> bool:
    """Whether `<<<` stands at `index`, also as clang-format spaces it."""
    return lexemes[index].text == "<" == text_at(lexemes, index + 1) == text_at(lexemes, index + 2)


def has_launch(lexemes: Lexemes) -> bool:
    return any(
        level[index].text in LAUNCH_FUNCTIONS
        or (opens_launch(level, index) and text_at(level, index - 1) != "operator")
        for level in levels(lexemes)
        for index in range(len(level))
    )


class MacroTable:
    """Every definition met so far. Conditions are the compiler's, so a name may have several."""

    def __init__(self) -> None:
        self._definitions: dict[str, dict[str, _Definition]] = {}
        self._certain: dict[str, _Definition] = {}
        """Those made in a branch that has not ended."""
        self._branches: list[set[str]] = [set()]
        self._hiding: set[str] = set()
        self._budget = limits.EXPANDED_WORDS

    def __contains__(self, name: str) -> bool:
        return name in self._definitions

    def follow(self, directive: Lexeme) -> None:
        if directive.directive.startswith(("el", "endif")) and len(self._branches) > 1:
            for name in self._branches.pop():
                self._certain.pop(name, None)
        if directive.directive.startswith(("if", "el")):
            self._branches.append(set())
        self.define(directive.text)

    def define(self, directive: str) -> None:
        if not (found := _DEFINE.match(directive)):
            return
        name, listed, text = found.groups()
        parameters = None if listed is None else re.findall(r"\w+|\.\.\.", listed)
        body = lex(text, directives=False)
        self._certain[name] = _Definition(parameters, body)
        self._branches[-1].add(name)
        self._definitions.setdefault(name, {})[" ".join(text.split())] = self._certain[name]
        if has_launch(body) or "__global__" in (used := words(body)) or used & self._hiding:
            self._hiding.add(name)

    def bodies(self, names: Iterable[str]) -> list[Lexemes]:
        """Of the macros among `names`, and of those that they use. Parameters become 0."""
        found: list[Lexemes] = []
        seen, waiting = set(), list(names)
        while waiting:
            if (name := waiting.pop()) not in seen:
                seen.add(name)
                for parameters, body in self._definitions.get(name, {}).values():
                    zero = dict.fromkeys(parameters or (), (Lexeme("0", 0, 0),))
                    found.append(_substituted(body, zero))
                    waiting += words(found[-1])
        return found

    def expanded(self, lexemes: Lexemes, within: tuple[str, ...] = (), depth: int = 0) -> Lexemes:
        """What an expansion makes has the place of the macro's use."""
        if not self._hiding:
            return lexemes
        if depth > limits.NESTING:
            raise TooLarge(f"macros are nested more than {limits.NESTING} deep")
        result: list[Lexeme] = []
        index = 0
        while index < len(lexemes):
            lexeme, index = lexemes[index], index + 1
            self._spend(len(within) > 0)
            known = None if lexeme.text in within else self._to_expand(lexeme.text)
            called = known is not None and known.parameters is not None
            if known is None or (called and text_at(lexemes, index) != "("):
                inner = lexeme.inner and self.expanded(lexeme.inner, within, depth + 1)
                result.append(lexeme._replace(inner=inner))
                continue
            arguments = _bound(known.parameters or [], lexemes[index].inner if called else ())
            index += called
            body = _substituted(known.body, arguments)
            body = self._placed(body, lexeme.start, lexemes[index - 1].end, depth)
            result += self.expanded(body, (*within, lexeme.text), depth + 1)
        return result

    def _to_expand(self, name: str) -> _Definition | None:
        if name not in self._hiding:
            return None
        only, *others = self._definitions[name].values()
        return self._certain.get(name, None if others else only)

    def _placed(self, lexemes: Lexemes, start: int, end: int, depth: int) -> Lexemes:
        self._spend(len(lexemes))
        if depth > limits.NESTING:
            raise TooLarge(f"macros are nested more than {limits.NESTING} deep")
        return [
            Lexeme(x.text, start, end, x.glued, self._placed(x.inner, start, end, depth + 1))
            for x in lexemes
        ]

    def _spend(self, count: int) -> None:
        self._budget -= count
        if self._budget < 0:
            raise TooLarge(f"macros make more than {limits.EXPANDED_WORDS:,} words")


def _bound(parameters: list[str], given: Lexemes) -> dict[str, Lexemes]:
    arguments = split(given, angles=False)
    bound = dict(zip(parameters, arguments, strict=False))
    if parameters[-1:] == ["..."]:
        before = sum(len(argument) + 1 for argument in arguments[: len(parameters) - 1])
        bound["__VA_ARGS__"] = given[before:]
    return bound


def _substituted(body: Lexemes, arguments: Mapping[str, Lexemes]) -> Lexemes:
    result: list[Lexeme] = []
    for index, lexeme in enumerate(body):
        before = text_at(body, index - 1)
        if lexeme.text in ("#", "##"):
            continue
        if before == "#":
            result.append(Lexeme('""', 0, 0))
            continue
        made = list(arguments.get(lexeme.text, ()))
        if lexeme.text not in arguments:
            made = [lexeme._replace(inner=lexeme.inner and _substituted(lexeme.inner, arguments))]
        if (
            made
            and before == "##"
            and result
            and re.fullmatch(r"\w+", result[-1].text + made[0].text)
        ):
            made[0] = made[0]._replace(text=result.pop().text[:1_000] + made[0].text[:1_000])
        if made and (index == 0 or lexeme.text in arguments or before in arguments):
            made[0] = made[0]._replace(glued=False)
        result += made
    return result
