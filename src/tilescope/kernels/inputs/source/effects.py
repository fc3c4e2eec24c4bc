"""What a statement of host code may do, judged by its look. In doubt, the answer is yes."""

import re
from collections.abc import Container, Iterator
from itertools import pairwise
from typing import NamedTuple

from tilescope.kernels.inputs.source.lexemes import (
    Lexeme,
    Lexemes,
    after_angles,
    flattened,
    levels,
    split,
    text_at,
    words,
)
from tilescope.kernels.inputs.source.macros import LAUNCH_FUNCTIONS, has_launch, opens_launch
from tilescope.kernels.inputs.source.outline import INTEGER_WORD

ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--"}
_TAKES_VALUES = re.compile(
    r"(?:cuda|hip|cublas)[A-Z]\w+|f?printf|[mc]alloc|mem(?:set|cpy)|sizeof|dim3|min|max|assert"
    r"|if|while|switch|float|double|ceilf?|sqrtf?|CEIL_DIV|vector|static_cast"
)


class LaunchCall(NamedTuple):
    """A launch, or with no sizes a call of a function that leads to one."""

    name: str
    callee: Lexemes
    """With its namespaces and template arguments."""
    template_arguments: list[Lexemes]
    sizes: list[Lexemes]
    """Grid, block, and perhaps shared bytes and a stream."""
    arguments: list[Lexemes]


def launch_in(statement: Lexemes) -> LaunchCall | None:
    """The launch, if the statement is one, or hands just one to a macro that checks it."""
    if len(statement) == 2 and statement[0].text == "hipLaunchKernelGGL":
        callee, *rest = split(statement[1].inner) or [()]
        if text_at(callee, 0) in ("(", "HIP_KERNEL_NAME"):
            callee = callee[-1].inner
        sizes, arguments = rest[:4], rest[4:]
    elif len(statement) == 2 and statement[0].text in LAUNCH_FUNCTIONS:
        callee, *rest = split(statement[1].inner) or [()]
        while text_at(callee, 0) in ("(", "&"):  # A cast.
            callee = callee[1:]
        sizes, arguments = rest[:2] + rest[3:], []
    elif 0 < len(statement) <= 2 and statement[-1].text == "(":
        return launch_in(statement[-1].inner)
    else:
        at = next((i for i in range(len(statement)) if opens_launch(statement, i)), None)
        if at is None or [x.text for x in statement[-4:]] != [">", ">", ">", "("]:
            return None
        callee, sizes = statement[:at], split(statement[at + 3 : -4])
        arguments = split(statement[-1].inner)
    return _call_of(callee, sizes, arguments) if len(sizes) >= 2 else None


def _call_of(callee: Lexemes, sizes: list[Lexemes], arguments: list[Lexemes]) -> LaunchCall | None:
    angle = next((i for i, x in enumerate(callee) if x.text == "<"), len(callee))
    if not re.fullmatch(r"(?:w?:)*w", "".join(map(_sort, callee[:angle]))):
        return None
    return LaunchCall(
        callee[angle - 1].text, callee, split(callee[angle + 1 : -1]), sizes, arguments
    )


def pointed_at(launch: LaunchCall, body: Lexemes) -> Iterator[LaunchCall]:
    """A launch through a variable, as one for each kernel that the variable is given."""
    for level in levels(body):
        here = bool(level) and level[0].start <= launch.callee[0].start < level[-1].end
        for statement in split(level, ";", angles=False):
            at = next((i for i, x in enumerate(statement) if x.text == "="), 0)
            declares = text_at(statement, at - 2) not in ("", ":", "{", "(", "else")
            if text_at(statement, at - 1) == launch.name and (here or not declares):
                value = statement[at + 1 + (text_at(statement, at + 1) == "&") :]
                yield from filter(None, [_call_of(value, launch.sizes, launch.arguments)])


def calls_in(
    code: Lexemes, names: Container[str], *, runs: bool = True
) -> Iterator[tuple[LaunchCall, bool]]:
    """Each use of these functions, and whether it is a call that this code itself makes."""
    for index, lexeme in enumerate(code):
        yield from calls_in(lexeme.inner, names, runs=runs and lexeme.text != "{")
        if lexeme.text in names and text_at(code, index - 1) not in (".", "->"):
            start, end = index, index + 1
            while text_at(code, start - 1) == "::" and start > 1:
                start -= 2
            if text_at(code, end) == "<":
                end = after_angles(code, end) or end
            called = text_at(code, end) == "("
            if call := _call_of(code[start:end], [], split(code[end].inner) if called else []):
                yield call, runs and called


def called_names(code: Lexemes) -> set[str]:
    return {call.name for call, _ in calls_in(code, words(code)) if call.arguments}


def before_cleanup(body: Lexemes, launchers: Container[str]) -> Lexemes | None:
    """The body up to its labels, if each `goto` is as good as a `return`: no launch follows it."""
    texts = [lexeme.text for lexeme in flattened(body)]
    targets = {name for word, name in pairwise(texts) if word == "goto"}
    labels = {
        at: lexeme.text
        for at, lexeme in enumerate(body)
        if lexeme.text in targets and text_at(body, at + 1) == ":"
    }
    start = min(labels, default=len(body))
    rest = words(body[start:])
    goes_on = "goto" in rest or has_launch(body[start:]) or any(x in launchers for x in rest)
    return None if goes_on or targets != set(labels.values()) else body[:start]


def launching_lambdas(code: Lexemes) -> tuple[Lexemes, list[Lexemes]]:
    """A statement without the braces in it that hold a launch, and what they hold."""
    around: list[Lexeme] = []
    bodies: list[Lexemes] = []
    for lexeme in code:
        if lexeme.text == "{" and around and has_launch(lexeme.inner):
            bodies.append(lexeme.inner)
        else:
            inner, found = launching_lambdas(lexeme.inner)
            around.append(lexeme._replace(inner=inner) if found else lexeme)
            bodies += found
    return around if bodies else code, bodies


def is_not_fallen_into(before: Lexemes) -> bool:
    """Whether a label that follows this code is reached only by its own value."""
    if text_at(before, len(before) - 1) == "{" and text_at(before, len(before) - 2) == ":":
        return bool(before[-1].inner) and is_not_fallen_into(before[-1].inner)
    last = [text_at(before, len(before) - back) for back in (3, 2, 1)]
    return not before or (last[0] in (";", ":", "{", "") and last[1:] == ["break", ";"])


def _sort(lexeme: Lexeme) -> str:
    return "w" if lexeme.is_word else ":" if lexeme.text == "::" else "?"


def changed_names(code: Lexemes) -> set[str]:
    """Those that are assigned, read into, pointed at or bound to a reference."""
    found: set[str] = set()
    for level in levels(code):
        for index, lexeme in enumerate(level):
            before, two_before = text_at(level, index - 1), text_at(level, index - 2)
            after = text_at(level, index + (3 if text_at(level, index + 1) == "." else 1))
            binary = re.fullmatch(r"[\w\[]+", two_before) and two_before != "return"
            if before in (".", "->") or not (lexeme.is_word or lexeme.text == "("):
                continue
            if (
                after in ASSIGNMENTS
                or before in ("++", "--")
                or (before == "&" and not binary)
                or (before == ">" == two_before and lexeme.is_word)
            ):
                found |= words([lexeme])
            if before in ("&", "&&") and after in ("=", "(", "{", ":"):
                found |= words(level[index:])
    return found


def passed_names(code: Lexemes, by_value: Container[str]) -> set[str]:
    """Those that a function, which may take a reference, is given."""
    found: set[str] = set()
    for level in levels(code):
        for index, lexeme in enumerate(level):
            callee = text_at(level, index - 1)
            if callee == ">":
                opening = max((i for i in range(index) if level[i].text == "<"), default=0)
                callee = text_at(level, opening - 1) or "unnamed"
            if lexeme.text not in "({" or not (callee.isidentifier() or callee in ("(", "[")):
                continue
            if (
                callee in by_value
                or _TAKES_VALUES.fullmatch(callee)
                or INTEGER_WORD.fullmatch(callee)
            ):
                continue
            for argument in split(lexeme.inner, angles=False):
                if all(x.is_word or x.text in (".", "(", "?", ":") for x in flattened(argument)):
                    found |= words(argument)
    return found


def declared_names(code: Lexemes) -> set[str]:
    """Those that the statement may bring into its scope, where they would hide others."""
    found: set[str] = set()
    initializer = False
    for index, lexeme in enumerate(code):
        before, after = text_at(code, index - 1), text_at(code, index + 1)
        initializer = lexeme.text == "=" or (initializer and lexeme.text not in (",", ";"))
        if (lexeme.text == "[" and before in ("auto", "&", "&&")) or (
            lexeme.text == "{" and code[0].text == "enum"
        ):
            found |= words(lexeme.inner)
        typed = before.isidentifier() or before in ("*", "&", "&&", ">", ",", "{")
        ended = after in ("=", ",", ";", "(", "{", "[", ":", "")
        if lexeme.is_word and typed and ended and not initializer:
            found.add(lexeme.text)
    return found
