"""AMDGCN assembly as clang and Triton print it: code, line information and kernel descriptors."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

from tilescope import limits
from tilescope.errors import Error, Span, TooLarge, quoted
from tilescope.kernels.trace import SourceFrame

_NUMBER = r"\d{1,9}"
_LABEL = re.compile(r'([\w.$]+|"[^"]*"):\s*')
_OPCODE = re.compile(r"[a-z][a-z\d]*_\w+(?=\s|$)")
_FILE = re.compile(rf'\.file\s+({_NUMBER})\s+"([^"]*)"(?:\s+"([^"]*)")?')
_LOC = re.compile(rf"\.loc\s+({_NUMBER})\s+({_NUMBER})(?:\s+({_NUMBER}))?")
_CALLER = re.compile(rf"@\[ ([^@]*?):({_NUMBER})(?::({_NUMBER}))? (?=@|\])")
_SETTING = re.compile(rf"\.amdhsa_(\w+)\s+({_NUMBER})$")
_TARGET = re.compile(r'\.amdgcn_target\s+"[^"]*?(gfx\w+)')
_YAML = re.compile(r"( *)(- +)?(?:([\w.]+):)? *(.*)")
_WHOLE = "give the whole file, as `hipcc -S` or Triton wrote it"


class AsmStatement(NamedTuple):
    text: str
    span: Span
    line: int
    frames: tuple[SourceFrame, ...]


class AsmArgument(NamedTuple):
    offset: int
    size: int
    kind: str
    """`global_buffer`, `by_value`, or one that the runtime adds, such as `hidden_group_size_x`."""
    name: str


@dataclass
class AsmKernel:
    name: str
    span: Span
    settings: dict[str, int] = field(default_factory=dict)
    """The descriptor's `.amdhsa_` lines, without that prefix."""
    arguments: list[AsmArgument] = field(default_factory=list)
    most_threads: int | None = None
    required_block: tuple[int, int, int] | None = None

    @property
    def parameters(self) -> list[AsmArgument]:
        return [argument for argument in self.arguments if not argument.kind.startswith("hidden")]


@dataclass
class AsmModule:
    target: str = ""
    files: dict[int, str] = field(default_factory=dict)
    statements: list[AsmStatement] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    """The index of the statement after each."""
    ends: list[int] = field(default_factory=list)
    """The indices at which functions end."""
    kernels: dict[str, AsmKernel] = field(default_factory=dict)

    def body(self, kernel: AsmKernel) -> range:
        start = self.labels[kernel.name]
        return range(start, min((e for e in self.ends if e > start), default=len(self.statements)))


Lines = Iterator[tuple[int, str, Span]]


def read_assembly(text: str) -> AsmModule:
    if len(text) > limits.TEXT_CHARACTERS:
        raise TooLarge(f"the assembly is past the limit of {limits.TEXT_CHARACTERS:,} characters")
    module, lines, described = AsmModule(), _lines(text), set()
    frames: tuple[SourceFrame, ...] = ()
    for number, line, span in lines:
        while label := _LABEL.match(line):
            module.labels[label[1].strip('"')] = len(module.statements)
            line = line[label.end() :]
        code = line.partition(";")[0].partition("//")[0].strip()
        word = code.split(maxsplit=1)[0] if code else ""
        if word == ".loc":
            frames = _frames(line, span, module.files)
        elif word == ".amdgpu_metadata":
            described |= _describe(module, _until(".end_amdgpu_metadata", lines, span), span)
        elif word == ".amdhsa_kernel":
            _add_kernel(module, code, _until(".end_amdhsa_kernel", lines, span), span)
        elif word.startswith("."):
            _directive(module, word, line)
        elif _OPCODE.match(code):
            module.statements.append(AsmStatement(code, span, number, frames))
        elif code and "=" not in code:
            raise Error(f"{quoted(word)} is no instruction, label or directive", span)
    _require_whole(module, described, Span(text, len(text.rstrip()), len(text)))
    return module


def _lines(text: str) -> Lines:
    start = 0
    for number, line in enumerate(text.split("\n"), 1):
        if (bare := line.strip()) and not bare.startswith((";", "#")):
            yield number, bare, Span(text, start + line.index(bare[0]), start + len(line.rstrip()))
        start += len(line) + 1


def _until(end: str, lines: Lines, opening: Span) -> list[Span]:
    found: list[Span] = []
    for _, line, span in lines:
        if line.startswith(end):
            return found
        found.append(span)
    raise Error(f"the text ends before {end}", opening, _WHOLE)


def _directive(module: AsmModule, word: str, line: str) -> None:
    if file := _FILE.match(line):
        module.files[int(file[1])] = str(PurePosixPath(file[2], file[3] or ""))
    elif target := _TARGET.match(line):
        module.target = target[1]
    elif word == ".size":
        module.ends.append(len(module.statements))


def _frames(line: str, span: Span, files: dict[int, str]) -> tuple[SourceFrame, ...]:
    """Only the comment tells where a line was inlined, and it may name files without folders."""
    if not (place := _LOC.match(line)):
        raise Error(".loc takes the number of a file and a line", span)
    if int(place[1]) not in files:
        raise Error(f"no .file line declares file {place[1]}", span)
    frames = [SourceFrame(files[int(place[1])], int(place[2]), int(place[3] or 0))]
    for name, number, column in _CALLER.findall(line[:4096]):
        short = str(PurePosixPath(name))
        file = next((f for f in files.values() if f"/{f}".endswith(f"/{short}")), short)
        frames.append(SourceFrame(file, int(number), int(column or 0)))
    return tuple(frame for frame in frames if frame.line)


def _add_kernel(module: AsmModule, opening: str, lines: list[Span], span: Span) -> None:
    kernel = AsmKernel(opening.removeprefix(".amdhsa_kernel").strip().strip('"'), span)
    if kernel.name not in module.labels:
        raise Error(f"the code of the kernel {quoted(kernel.name)} is missing", span, _WHOLE)
    for line in lines:
        if setting := _SETTING.match(line.text[line.start : line.end].partition(";")[0].strip()):
            kernel.settings[setting[1]] = int(setting[2])
    module.kernels[kernel.name] = kernel


def _describe(module: AsmModule, lines: list[Span], opening: Span) -> set[str]:
    """Add what the metadata says to the kernels, and return their names."""
    described = set()
    for fields, arguments, block in _entries(lines):
        if kernel := module.kernels.get(fields.get(".name", "")):
            described.add(kernel.name)
            kernel.arguments = [
                AsmArgument(
                    _size(a.get(".offset"), opening), _size(a.get(".size"), opening),
                    a.get(".value_kind", ""), a.get(".name", ""),
                )
                for a in arguments
            ]  # fmt: skip
            if len(block) == 3:
                x, y, z = (max(_size(size, opening), 1) for size in block)
                kernel.required_block = x, y, z
            kernel.most_threads = _size(fields.get(".max_flat_workgroup_size", "0"), opening)
    return described


Entry = tuple[dict[str, str], list[dict[str, str]], list[str]]


def _entries(lines: list[Span]) -> list[Entry]:
    """Each kernel's fields, arguments and required block, from the YAML that LLVM prints."""
    entries: list[Entry] = []
    depth, section = None, ""
    for text, start, end in lines:
        parts = _YAML.match(text[text.rfind("\n", 0, start) + 1 : end].expandtabs())
        assert parts, "every part is optional"
        indent, dash, key, value = len(parts[1]), parts[2], parts[3], parts[4].strip("'\"")
        if dash and key and depth in (None, indent):
            depth = indent
            entries.append(({}, [], []))
        if depth is None:
            continue
        fields, arguments, block = entries[-1]
        if key and indent + len(dash or "") <= depth + 2:
            section, fields[key] = key, value
        elif section == ".args" and key and (dash or arguments):
            arguments += [{}] * bool(dash)
            arguments[-1][key] = value
        elif section == ".reqd_workgroup_size":
            block.append(value)
    return entries


def _size(text: str | None, span: Span) -> int:
    if text is None or not re.fullmatch(r"[0-9]{1,5}", text):
        raise Error("the metadata lacks a size or an offset, or has one that is no number", span)
    return int(text)


def _require_whole(module: AsmModule, described: set[str], end: Span) -> None:
    if not module.kernels:
        raise Error("the text ends before any .amdhsa_kernel descriptor", end, _WHOLE)
    for kernel in module.kernels.values():
        if kernel.name not in described:
            problem = f"no .amdgpu_metadata gives the arguments of {quoted(kernel.name)}"
            raise Error(problem, kernel.span, _WHOLE)
