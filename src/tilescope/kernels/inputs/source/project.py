"""A source file, and the user's own headers that it includes."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from pathlib import Path

from tilescope import limits
from tilescope.errors import Error, Span, TooLarge
from tilescope.kernels.compiled import LoadOptions, SourceLine
from tilescope.kernels.inputs.files import plain_lines, read_text
from tilescope.kernels.inputs.source.lexemes import Lexeme, Lexemes, flattened, lex, words
from tilescope.kernels.inputs.source.macros import MacroTable
from tilescope.kernels.inputs.source.outline import SourceItem, outline

_INCLUDE = re.compile(r'#\s*include\s*(?:"([^"\n]+)"|<([^>"\n]+)>)')
# These are written for device compilers, and are left as they are.
_LIBRARIES = re.compile(r"(?:cute|cutlass|cub|thrust|cuda|nv|hip|ck|ck_tile|rocwmma)/|cuda_runtime")
_BINDINGS = re.compile(r"(?:torch|ATen|c10|pybind11|nanobind)/|Python\.h")


@dataclass(eq=False)
class SourceFile:
    name: str
    text: str
    alias: str
    """Its name while it is compiled, so that none of the user's reaches a command line."""
    lexemes: Lexemes = ()
    items: list[SourceItem] = field(default_factory=list)
    made_by_macros: dict[SourceItem, list[SourceItem]] = field(default_factory=dict)
    """What a declaration comes to, where a macro in it hides a kernel or a launch."""
    includes: dict[int, "SourceFile | str"] = field(default_factory=dict)
    """By where the directive starts: the user's header, or the name of any other."""

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]

    @cached_property
    def directives(self) -> list[Lexeme]:
        return [lexeme for lexeme in flattened(self.lexemes) if lexeme.directive]

    @cached_property
    def words(self) -> set[str]:
        return {x for item in self.items for part in self.parts(item) for x in words(part.lexemes)}

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def place(self, offset: int) -> SourceLine:
        return SourceLine(self.name, self.line_at(offset))

    def span(self, line: int) -> Span:
        start = self._line_starts[max(min(line, len(self._line_starts)), 1) - 1]
        content = self.text[start : start + 1_000].partition("\n")[0]
        return Span(self.text, start + len(content) - len(content.lstrip()), start + len(content))

    def parts(self, item: SourceItem) -> list[SourceItem]:
        return self.made_by_macros.get(item, [item])

    def items_on(self, line: int, among: list[SourceItem] | None = None) -> list[SourceItem]:
        items = self.items if among is None else among
        return [x for x in items if self.line_at(x.start) <= line <= self.line_at(x.end - 1)]


def is_binding(header: str) -> bool:
    """Headers of host frameworks take long to compile, and no device compiler needs them."""
    return bool(_BINDINGS.match(header))


class SourceProject:
    def __init__(
        self, text: str, name: str, options: LoadOptions, header: "SourceProject | None" = None
    ) -> None:
        """`header` is what the user asked about, if this file is read only for its launches."""
        self.name, self.header = name, header
        self.options, self.macros = options, MacroTable()
        self.files: list[SourceFile] = []
        self._by_path: dict[Path, SourceFile] = {}
        for macro, value in options.defines.items():
            self.macros.define(f"#define {macro} {value}")
        self.main = self._add(text, name or "source", Path(name) if name else None, depth=0)

    @property
    def subject(self) -> SourceFile:
        """The file that the user named."""
        return (self.header or self).main

    def concerns(self, kernel: str) -> bool:
        """Kernels of headers count if the file names them, or if it has none of its own."""
        return kernel in self.subject.words or not self.subject.words & self.kernels.keys()

    def declarations(self) -> Iterator[tuple[SourceFile, SourceItem]]:
        for file in self.files:
            yield from ((file, part) for item in file.items for part in file.parts(item))

    @cached_property
    def kernels(self) -> dict[str, list[tuple[SourceFile, SourceItem]]]:
        found: dict[str, list[tuple[SourceFile, SourceItem]]] = {}
        for file, item in self.declarations():
            if item.is_kernel:
                found.setdefault(item.name, []).append((file, item))
        return found

    def _add(self, text: str, name: str, path: Path | None, depth: int) -> SourceFile:
        name = re.sub(r'["\x00-\x1f]', "'", name.replace("\\", "/"))
        text = plain_lines(self.options.replaced.get(name, text))
        if len(text) > limits.KERNEL_SOURCE_CHARACTERS:
            most = limits.KERNEL_SOURCE_CHARACTERS
            raise TooLarge(f"{name} has {len(text):,} characters; the limit is {most:,}")
        file = SourceFile(name, text, f"tilescope_file_{len(self.files)}_", lex(text))
        self.files.append(file)
        if path:
            self._by_path[path.resolve()] = file
        file.items = list(outline(file.lexemes))
        for met in sorted([*file.directives, *file.items], key=attrgetter("start")):
            if isinstance(met, SourceItem):
                if (expanded := self.macros.expanded(met.lexemes)) != met.lexemes:
                    file.made_by_macros[met] = list(outline(expanded, met.scope))
            elif isinstance(met, Lexeme):
                self.macros.follow(met)
                if found := _INCLUDE.match(met.text):
                    beside = [path.parent] if path and found[1] else []
                    file.includes[met.start] = self._header(found[1] or found[2], beside, depth)
        return file

    def _header(self, name: str, beside: list[Path], depth: int) -> SourceFile | str:
        if _LIBRARIES.match(name) or is_binding(name) or len(name.encode(errors="replace")) > 250:
            return name
        for folder in [*beside, *self.options.include]:
            path = folder / name
            if (folder / "cuda_runtime.h").is_file() or not path.exists():
                continue
            if known := self._by_path.get(path.resolve()):
                return known
            if not path.is_file():
                raise Error(f"the header {path} is not a file")
            if len(self.files) >= limits.KERNEL_HEADERS or depth >= limits.NESTING:
                return str(path.resolve())
            if self.header and path.resolve() == Path(self.subject.name).resolve():
                return self._add(self.subject.text, self.subject.name, path, depth + 1)
            return self._add(read_text(path, self.options), str(path), path, depth + 1)
        return name
