"""Splits PTX into its functions, variables and statements. Operands stay text until `link`."""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from tilescope import limits
from tilescope.errors import Error, Span, TooLarge, quoted

NAME = r"[A-Za-z_$%][\w$]*+"
_ASM_BEGINS, _ASM_ENDS = "\x1c", "\x1d"  # Both count as white space to `re` and `str`.
_COMMENT = re.compile(r'"[^"\n]*+"|//[^\n]*+|/\*(?:.*?\*/|.*)', re.DOTALL)
_PIECE = re.compile(
    rf"""[^\S\x1c\x1d]*+(?:
      (?P<label>{NAME})\s*+:(?!:)
    | (?:@\s*+(?P<guard>!?\s*+{NAME})\s++)?
      (?P<opcode>[a-z][\w.:]*+(?:\s++\.(?!loc\s|reg\b|pragma\b)[\w.:]++)*+)
      (?P<operands>[^;]*+)(?P<instruction>;)
    | \.loc\s++(?P<loc>[^\n]*+)
    | (?P<mark>[{{}};\x1c\x1d])
    | (?P<line>\.(?:version|target|address_size|file)\b[^\n]*+)
    | (?P<section>\.section\b[^{{}}]*+\{{[^}}]*+\}})
    | (?:\.(?:visible|extern|weak)\s++)*+\.(?P<kind>entry|func)\b(?P<header>[^{{;]*+)(?=[{{;])
    | (?P<declaration>\.[a-z][^;]*+);
    | (?P<end>\Z))""",
    re.VERBOSE,
)
_HEADER = re.compile(
    rf"\s*+(?:\.attribute\s*+\((?:[^()]|\([^()]*+\))*+\)\s*+)?(?:\(([^()]*+)\))?\s*+({NAME})\s*+"
    r"(?:\(([^()]*+)\))?((?:\s*+\.\w++[\d\s,]*+)*+)\s*+"
)
_QUALIFIERS = re.compile(r"(?:\s*+\.(?:align\s++\w++|attribute\s*+\(.*?\)|[\w:]++))++")
_DECLARED = re.compile(rf"\s*+({NAME})\s*+(?:<(\d{{1,9}})>|((?:\[\s*+\w*+\s*+\]\s*+)*+))\s*+")
_NUMBER = r"(\d{1,9})"
_LOC = re.compile(
    rf"{_NUMBER}\s+{_NUMBER}\s+{_NUMBER}(?:.*?inlined_at\s+{_NUMBER}\s+{_NUMBER}\s+{_NUMBER})?"
)
_FILE = re.compile(rf'\.file\s+{_NUMBER}\s+"([^"]*)"(?:\s+"([^"]*)")?')
_TYPE = re.compile(r"\.((?:[bsuf]|bf)(8|16|32|64|128)(x2)?|pred|(?:tex|sampler|surf)ref)\b")
_SPACE = re.compile(r"\.(reg|shared|local|const|global|param|tex)\b")
_INTEGER = re.compile(
    r"(-?)\s*(?:(0[xX][\da-fA-F]{1,32}|0[bB][01]{1,64}|[1-9]\d{0,30})|(0[0-7]{0,30}))U?"
)

Place = tuple[int, int, int]
"""A file's number, a line and a column."""


class PtxVariable(NamedTuple):
    """A declared register, parameter or array. `size` is in bytes, and 0 for `name[]`."""

    name: str
    size: int
    kind: str
    """The element's type, such as `u64`."""
    space: str
    array: bool = False
    pointer: bool = False
    initial: str = ""


class Statement(NamedTuple):
    opcode: str
    operands: str
    guard: str
    position: int
    scope: int
    places: tuple[Place, ...]


@dataclass
class BraceScope:
    """What is declared between one pair of braces."""

    parent: int | None
    variables: dict[str, PtxVariable] = field(default_factory=dict)
    register_rows: dict[str, int] = field(default_factory=dict)
    """`%r<9>` declares `%r0` to `%r8`."""
    labels: dict[str, int] = field(default_factory=dict)
    jump_tables: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class PtxFunction:
    name: str
    position: int
    params: list[PtxVariable]
    results: list[PtxVariable]
    required_block: tuple[int, int, int] | None
    most_threads: int | None
    statements: list[Statement] = field(default_factory=list)
    scopes: list[BraceScope] = field(default_factory=list)


@dataclass
class PtxModule:
    text: str
    target: str = ""
    files: dict[int, str] = field(default_factory=dict)
    variables: dict[str, PtxVariable] = field(default_factory=dict)
    kernels: dict[str, PtxFunction] = field(default_factory=dict)
    functions: dict[str, PtxFunction] = field(default_factory=dict)

    def span(self, position: int) -> Span:
        """From `position` to the end of its statement or line."""
        rest = self.text[position : position + 200].partition("\n")[0].partition(";")[0]
        return Span(self.text, position, position + len(rest.rstrip()))


def integer(text: str) -> int | None:
    """A PTX integer, which is written as in C."""
    found = _INTEGER.fullmatch(text)
    if not found:
        return None
    value = int(found[2], 0) if found[2] else int(found[3], 8)
    return -value if found[1] else value


def read_module(text: str) -> PtxModule:
    """
    >>> module = read_module(".target sm_80\\n.entry k(.param .u32 n) .reqntid 64 { ret; }")
    >>> module.target, module.kernels["k"].required_block
    ('sm_80', (64, 1, 1))
    """
    if len(text) > limits.TEXT_CHARACTERS:
        raise TooLarge(f"this PTX is longer than {limits.TEXT_CHARACTERS:,} characters")
    return _Reader(text).read()


def _blanked(found: re.Match[str]) -> str:
    text = found[0]
    if text[0] == '"':
        return text.replace(";", " ")
    mark = {"// begin inline asm": _ASM_BEGINS, "// end inline asm": _ASM_ENDS}.get(
        text.rstrip(), ""
    )
    return mark.ljust(len(text))


class _Reader:
    def __init__(self, text: str) -> None:
        self.module = PtxModule(text)
        self.code = _COMMENT.sub(_blanked, text).replace("\ufeff", " ").replace("\0", " ")
        self.at = 0
        self.chains: dict[Place, tuple[Place, ...]] = {}

    def read(self) -> PtxModule:
        while (piece := self.next()).lastgroup != "end":
            if piece["kind"]:
                self.function(piece)
            elif piece["line"]:
                self.directive(piece)
            elif piece["declaration"]:
                self.declare(piece, self.module.variables, {})
            elif piece["opcode"] or piece["label"] or piece["mark"] in ("{", "}"):
                raise self.error("this lies outside any function", piece)
        return self.module

    def next(self) -> re.Match[str]:
        piece = _PIECE.match(self.code, self.at)
        if piece:
            self.at = piece.end()
            return piece
        rest = self.code[self.at :].lstrip()
        span = self.module.span(len(self.code) - len(rest))
        if ";" not in rest and re.match(r"[.@a-z$]", rest):
            raise Error("the PTX ends in the middle of this", span, "was the text cut off?")
        raise Error(f"{quoted(rest.split()[0])} does not start a PTX statement", span)

    def error(self, message: str, piece: re.Match[str], hint: str | None = None) -> Error:
        return Error(message, self.module.span(piece.end() - len(piece[0].lstrip())), hint)

    def directive(self, piece: re.Match[str]) -> None:
        line = piece["line"]
        if line.startswith(".file"):
            found = _FILE.match(self.module.text, piece.start("line"))
            if not found:
                raise self.error("a .file needs a number and a name in quotes", piece)
            path = f"{found[2]}/{found[3]}" if found[3] else found[2]
            self.module.files[int(found[1])] = path.replace("\\\\", "\\")
        elif target := re.match(r"\.target\s+(\w+)", line):
            self.module.target = target[1]

    def variables(self, text: str, piece: re.Match[str], rows: dict[str, int]) -> list[PtxVariable]:
        text, _, initial = text.partition("=")
        head = _QUALIFIERS.match(text)
        space, kind = (p.search(head[0]) if head else None for p in (_SPACE, _TYPE))
        if not (head and space and kind):
            raise self.error("this declaration needs a space, a type and a name", piece)
        vector = re.search(r"\.v([248])\b", head[0])
        size = int(kind[2] or 8) // 8 * (2 if kind[3] else 1) * (int(vector[1]) if vector else 1)
        variables = []
        for part in text[head.end() :].split(","):
            found = _DECLARED.fullmatch(part)
            if not found:
                raise self.error("cannot read this declaration", piece, "is a ';' missing?")
            if found[2]:
                rows[found[1]] = int(found[2])
                continue
            sizes = [integer(n) or 0 for n in re.findall(r"\[\s*(\w*)", found[3])[:8]]
            what = size * math.prod(sizes), kind[1], space[1], bool(sizes), ".ptr" in head[0]
            variables.append(PtxVariable(found[1], *what, initial.strip()))
        return variables

    def declare(
        self, piece: re.Match[str], into: dict[str, PtxVariable], rows: dict[str, int]
    ) -> None:
        text = piece["declaration"]
        if text.startswith(".section"):
            raise self.error("this section is never closed", piece, "was the text cut off?")
        if not text.startswith((".pragma", ".alias", ".callprototype", ".calltargets")):
            into.update((v.name, v) for v in self.variables(text, piece, rows))

    def function(self, piece: re.Match[str]) -> None:
        text = piece["header"]
        while ".pragma" in text:  # The only directive of a header that ends in a semicolon.
            rest = re.compile(r";([^{;]*)").match(self.code, self.at)
            text = text.partition(".pragma")[0] + (rest[1] if rest else "")
            self.at = rest.end() if rest else self.at
        header = _HEADER.fullmatch(text)
        if not header:
            raise self.error("cannot read this function's name and parameters", piece)
        results, params = (
            [
                v
                for part in (listed or "").split(",")
                if part.strip()
                for v in self.variables(part, piece, {})
            ]
            for listed in (header[1], header[3])
        )
        most = _sizes("maxntid", header[4])
        bounds = _sizes("reqntid", header[4]), math.prod(most) if most else None
        function = PtxFunction(header[2], piece.start("kind") - 1, params, results, *bounds)
        if self.next()["mark"] == "{":
            self.body(function)
            table = self.module.kernels if piece["kind"] == "entry" else self.module.functions
            table[function.name] = function

    def body(self, function: PtxFunction) -> None:
        scopes, statements = function.scopes, function.statements
        scopes.append(BraceScope(None, {v.name: v for v in function.params + function.results}))
        open_scopes, label = [0], ""
        places: tuple[Place, ...] = ()
        locs_in_asm: int | None = None
        while open_scopes:
            piece = self.next()
            kind, scope = piece.lastgroup, scopes[open_scopes[-1]]
            if kind == "instruction":
                what = "".join(piece["opcode"].split()), piece["operands"], piece["guard"] or ""
                statements.append(Statement(*what, piece.start("opcode"), open_scopes[-1], places))
            elif kind == "loc":
                # Triton numbers the lines of an asm block as if they were lines of the source.
                places = places if locs_in_asm else self.places(piece)
                locs_in_asm = None if locs_in_asm is None else 1
            elif kind == "label":
                label = piece["label"]
                scope.labels[label] = len(statements)
            elif kind == "declaration" and piece[kind].startswith(".branchtargets"):
                scope.jump_tables[label] = piece[kind].replace(",", " ").split()[1:]
            elif kind == "declaration":
                self.declare(piece, scope.variables, scope.register_rows)
            elif kind == "line":
                self.directive(piece)
            elif kind != "mark":
                message = f"the body of {quoted(function.name)} is never closed"
                raise Error(message, self.module.span(function.position), "was the text cut off?")
            elif piece[kind] == "{":
                scopes.append(BraceScope(open_scopes[-1]))
                open_scopes.append(len(scopes) - 1)
                if len(open_scopes) > limits.NESTING:
                    span = self.module.span(self.at - 1)
                    raise TooLarge(f"braces nest more than {limits.NESTING} deep", span)
            elif piece[kind] == "}":
                open_scopes.pop()
            elif piece[kind] != ";":
                locs_in_asm = 0 if piece[kind] == _ASM_BEGINS else None

    def places(self, piece: re.Match[str]) -> tuple[Place, ...]:
        """`inlined_at` names only the next frame, whose own chain is the latest at that place."""
        found = _LOC.match(piece["loc"])
        if not found:
            raise self.error("a .loc needs a file, a line and a column", piece)
        place = int(found[1]), int(found[2]), int(found[3])
        outer: tuple[Place, ...] = ()
        if found[4]:
            caller = int(found[4]), int(found[5]), int(found[6])
            outer = self.chains.get(caller, (caller,))[-limits.NESTING :]
        self.chains[place] = (place, *outer)
        return self.chains[place]


def _sizes(directive: str, text: str) -> tuple[int, int, int] | None:
    found = re.search(rf"\.{directive}([\d\s,]+)", text)
    sizes = [int(size) for size in re.findall(_NUMBER, found[1])] if found else []
    x, y, z = [*sizes, 1, 1, 1][:3]
    return (x, y, z) if sizes else None
