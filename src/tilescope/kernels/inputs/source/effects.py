"""What a statement of host code may do, judged by its look. In doubt, the answer is yes."""

import re
from collections.abc import Container
from typing import NamedTuple

from tilescope.kernels.inputs.source.lexemes import (
    Lexeme,
    Lexemes,
    flattened,
    levels,
    split,
    text_at,
    words,
)
from tilescope.kernels.inputs.source.macros import opens_launch
from tilescope.kernels.inputs.source.outline import INTEGER_WORD

ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--"}
_TAKES_VALUES = re.compile(
    r"(?:cuda|hip|cublas)[A-Z]\w+|f?printf|[mc]alloc|mem(?:set|cpy)|sizeof|dim3|min|max|assert"
    r"|if|while|switch|float|double|ceilf?|sqrtf?|CEIL_DIV|vector|static_cast"
)


class LaunchCall(NamedTuple):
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
    elif 0 < len(statement) <= 2 and statement[-1].text == "(":
        return launch_in(statement[-1].inner)
    else:
        at = next((i for i in range(len(statement)) if opens_launch(statement, i)), None)
        if at is None or [x.text for x in statement[-4:]] != [">", ">", ">", "("]:
            return None
        callee, sizes = statement[:at], split(statement[at + 3 : -4])
        arguments = split(statement[-1].inner)
    angle = next((i for i, x in enumerate(callee) if x.text == "<"), len(callee))
    if len(sizes) < 2 or not re.fullmatch(r"(?:w?:)*w", "".join(map(_sort, callee[:angle]))):
        return None
    return LaunchCall(
        callee[angle - 1].text, callee, split(callee[angle + 1 : -1]), sizes, arguments
    )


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
