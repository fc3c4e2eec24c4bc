"""Find CuTe's types in what a compiler, a debugger or a profiler says.

>>> list(quoted_types("f() [with AShape=cute::_4, AStride=cute::_2, B=cute::Layout<cute::_8>]"))
[('AShape', 'cute::Layout<cute::_4, cute::_2>'), ('B', 'cute::Layout<cute::_8>')]

Only whole types are taken: the layout inside a tensor lacks its pointer's swizzle.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

_TYPE = re.compile(
    r"(?<![\w:])(?:::)?(?:cute::)?"
    r"(?:(?:Composed)?Layout|Tensor|Tiled(?:MMA|Copy)|(?:MMA|Copy)_Atom"
    r"|(?P<engine>(?:(?:Const)?View|Array)Engine)) ?<"
)
_MARKS = re.compile(r'[<>"\]]|\Z')
_PLACE = r"(?:\(\d{1,9}(?:,\d{1,9})?\) ?|:\d{1,9}(?::\d{1,9})?): +(?:\w+ )?"
_DIAGNOSTIC = re.compile(
    rf"{_PLACE}(?:error|note|warning|required)\b|\[with |nstantiation of |(?m:^(?:type = |error: ))"
)
_DEMANGLED = re.compile(r"cute::(?:tuple|ViewEngine|ArrayEngine|MMA_Atom|Copy_Atom)<")
_STATEMENT = re.compile(r"\b(?:using|typedef|constexpr) \w|\bauto \w+ ?=|[\w>)]\s?[{}]")
_NAMED = re.compile(r"(?:([A-Za-z_]\w*) ?= ?(?:const )?|(\w+)[\"'] \(aka [\"'](?:const )?)$")
_AKA = re.compile(r"""(["'])([^"'\n]*<[^"'\n]*)\1(?= \(aka ["'])""")
_ECHO = re.compile(r"(?m)^.*\n[ |]*+~*+\^[ ~]*+$")
_LAYOUT_AFTER = re.compile(r"[,;] ?(?:(\w+) ?= ?)?((?:cute::)?(?:Composed)?Layout<)")
_PARAMETER = re.compile(r"(?:\[with|[,;]) (?:[\w:]+ )?(\w+) ?= ?")
_ENUMERATOR = re.compile(r"\((?:\w+::)+(\w+)\)(-?\d+)")
_SPELLINGS = (
    (re.compile(r"\b(?:class|struct|enum) "), ""),
    (re.compile(r"\b(?:cuda::)?std::(?:__\w+::)?"), "std::"),
)
_COMMENTS = re.compile(r"(?<!\S)(?://.*|/\*(?s:.*?)(?:\*/|\Z))")
_LONGEST_NAME = 80


def is_message(text: str) -> bool:
    """Whether the text, outside its comments and strings, quotes types and does not use them."""
    if "cute::" not in text:
        return False
    code = _COMMENTS.sub(" ", text)
    unquoted = re.sub(r'(?:[(,]|<<) ?"[^"\n]*"', "", code)
    demangled = _DEMANGLED.search(code) and not _STATEMENT.search(code.replace("{lambda", ""))
    return bool(demangled or _DIAGNOSTIC.search(unquoted) or "(aka " in code)


def is_diagnostic(text: str) -> bool:
    return bool(_DIAGNOSTIC.search(text))


def quoted_types(text: str) -> Iterator[tuple[str, str]]:
    """Each type as C++, with the template parameter or alias that names it, if any."""
    # nvcc and clang give a type as it was written, and then in full.
    for line in _AKA.sub("", _unwrapped(_ECHO.sub("", text))).split("\n"):
        for (first, a), (second, b) in pairwise(_parameters(line)):
            if "Shape" in first and first.replace("Shape", "Stride") == second:
                yield first, _as_code(f"cute::Layout<{a}, {b}>")
        position = 0
        while start := _TYPE.search(line, position):
            position = _end(line, start.end())
            named = _NAMED.search(line[max(start.start() - _LONGEST_NAME, 0) : start.start()])
            name = (named[1] or named[2]) if named else ""
            spelling = line[start.start() : position]
            if start["engine"]:  # With the argument after it, this is a tensor.
                if not (after := _LAYOUT_AFTER.match(line, position)):
                    continue
                position, name = _end(line, after.end()), after[1] or ""
                spelling = f"cute::Tensor<{spelling}, {line[after.start(2) : position]}>"
            if not re.search(r"\w ?\.\.\.", spelling):
                yield name, _as_code(spelling)


def code_beside(text: str) -> str:
    """What was pasted with a message and is no part of it, on the lines that it had."""
    lines = _ECHO.sub(lambda echo: "\n" * echo[0].count("\n"), text).split("\n")
    rest = "\n".join("" if _DIAGNOSTIC.search(line) or "(aka " in line else line for line in lines)
    return rest if re.search(r"\b(?:using|auto|Tensor) \w+ ?=", rest) else ""


def _unwrapped(text: str) -> str:
    """Lines joined where a terminal or a formatter broke them inside a type."""
    lines: list[list[str]] = []
    depth = 0
    for line in text.split("\n"):
        if depth <= 0 or re.search(rf"^\S+{_PLACE}|^\s+instantiation of ", line):
            lines.append([])
            depth = 0
        lines[-1].append(line.strip() if depth and line[:2] == "  " else line)
        if "cute::" in line or depth:
            bare = re.sub(r"->|operator ?[<>]+=?", "", line)
            depth += bare.count("<") + bare.count("[") - bare.count(">") - bare.count("]")
    return "\n".join(map("".join, lines))


def _end(line: str, position: int) -> int:
    """Where the template that is open at `position` is closed, or cut off."""
    depth = 1
    for mark in _MARKS.finditer(line, position):
        depth += (mark[0] == "<") - (mark[0] == ">")
        if mark[0] not in ("<", ">") or not depth:
            break
    return mark.end() if mark[0] == ">" else mark.start()


def _parameters(line: str) -> Iterator[tuple[str, str]]:
    """`[with A=x, B=y]`, or gcc's `[with A = x; B = y]`."""
    position = line.find("[with ")
    while position >= 0 and (found := _PARAMETER.search(line, position)):
        value = re.compile(r"[^<,;\]]*(<)?").match(line, found.end())
        assert value
        position = _end(line, value.end()) if value[1] else value.end()
        yield found[1], line[found.end() : position]


def _as_code(spelling: str) -> str:
    for pattern, plain in _SPELLINGS:
        spelling = pattern.sub(plain, spelling)
    return _ENUMERATOR.sub(_enumerator, spelling)


def _enumerator(cast: re.Match[str]) -> str:
    """Of the enumerations that an atom takes, only `Major` can matter."""
    return f"Major::{'MN' if int(cast[2]) else 'K'}" if cast[1] == "Major" else cast[2]
