"""The copies of a project's files that the compiler is given. Every line keeps its number."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tilescope.kernels.inputs.source.launches import probe_lines
from tilescope.kernels.inputs.source.lexemes import flattened, spelled
from tilescope.kernels.inputs.source.outline import SourceItem
from tilescope.kernels.inputs.source.probes import LaunchProbes, ProbeLine
from tilescope.kernels.inputs.source.project import SourceFile, is_binding
from tilescope.kernels.inputs.source.shared import WrittenShared

PROBE_FILE = "tilescope_probes"
MISSING = "tilescope has no header"
_CUB_BLOCKS = ("block_load", "block_store", "block_reduce", "block_scan", "block_radix_sort")
_FOR_NVRTC = {
    "cub/cub.cuh": [f"cub/block/{name}.cuh" for name in _CUB_BLOCKS]
    + ["cub/warp/warp_reduce.cuh", "cub/warp/warp_scan.cuh"],
}
_HOST_ONLY = re.compile(r"thrust/(?!complex|pair|tuple)|cub/device/|cutlass/util/|nvrtc\.h")
_BRINGS_TYPES = re.compile(r"cublas|cudnn|cusparse|nccl|torch/|ATen/|c10/")

Edit = tuple[int, int, str]


@dataclass
class SourceCopies:
    """What is changed in the copies. The compiler's errors add to it, round by round."""

    probes: LaunchProbes
    shapes: dict[SourceFile, list[WrittenShared]]
    for_nvrtc: bool
    cut: set[SourceItem] = field(default_factory=set)
    formulas: set[SourceItem] = field(default_factory=set)
    """Host functions that probes may call. NVRTC takes them for device code unasked."""
    type_headers: list[str] = field(default_factory=list)
    """Those of the narrow floats that the source uses, which some missing headers would bring."""
    host_headers: set[str] = field(default_factory=set)
    probe_lines: list[ProbeLine] = field(default_factory=list)

    def numbered(self, lines: list[ProbeLine]) -> str:
        """Probes, with line numbers that lead back to `probe_lines`."""
        text = "".join(f"{line.text}\n" for line in lines)
        text = f'\n#line {len(self.probe_lines) + 1} "{PROBE_FILE}"\n{text}'
        self.probe_lines += lines
        return text

    def text_of(self, file: SourceFile) -> str:
        pieces, at = [_resume(file, 0)], 0
        for start, end, text in sorted(self._edits(file), key=lambda edit: edit[:2]):
            if start >= at:
                pieces += [file.text[at:start], text]
                at = end
        return "".join([*pieces, file.text[at:], "\n"])

    def _edits(self, file: SourceFile) -> Iterator[Edit]:
        for lexeme in file.directives:
            if header := file.includes.get(lexeme.start):
                yield lexeme.start, lexeme.end, self._include(header) + _resume(file, lexeme.end)
            elif lexeme.directive.startswith(("el", "endif")):
                # A `#line` in the branch before this may have been skipped.
                yield lexeme.end, lexeme.end, _resume(file, lexeme.end)
        last: list[Edit] = []
        for item in file.items:
            parts = file.parts(item)
            if gone := [m for m in (*parts, *item.methods) if m in self.cut]:
                for piece in gone if gone[0] in item.methods else [item]:
                    yield from _blanked(file, piece)
            if item in self.formulas and item not in self.cut:
                at = next(x for x in item.head if x.text != "extern" and x.text[0] != '"').start
                yield at, at, "__attribute__((host, device)) "
            added = ""
            for part in parts:
                if item in file.made_by_macros and part not in self.cut and self.cut & {*parts}:
                    added += _resume(file, item.start) + spelled(part.lexemes)
                lines = list(probe_lines(self.probes, file, part))
                if lines and self.probes.goes_last(file, part):
                    reached, end = f"TILESCOPE_REACHED_{file.alias}{item.start}", len(file.text)
                    added += f"\n#define {reached}"
                    last.append((end, end, f"\n\n#ifdef {reached}{self.numbered(lines)}#endif"))
                elif lines:
                    added += self.numbered(lines)
            if added:
                yield item.end, item.end, added + _resume(file, item.end)
        yield from last
        for one in self.shapes.get(file, ()):
            if not self.cut & {*file.parts(one.item), *one.item.methods}:
                yield one.end, one.end, one.shape_table()

    def _include(self, header: SourceFile | str) -> str:
        if isinstance(header, SourceFile):
            return f'#include "{header.alias}.h"'
        absent = f'#warning "{MISSING} <{header}>"'
        if _BRINGS_TYPES.match(header):
            for name in self.type_headers:
                absent += f"\n#if __has_include(<{name}>) && !__HIP__\n#include <{name}>\n#endif"
        for_host = header in self.host_headers or _HOST_ONLY.match(header)
        if is_binding(header) or (self.for_nvrtc and for_host):
            return absent
        names = _FOR_NVRTC.get(header, [header]) if self.for_nvrtc else [header]
        included = "".join(f"#include <{name}>\n" for name in names)
        return f"#if __has_include(<{header}>)\n{included}#else\n{absent}\n#endif"


def _resume(file: SourceFile, offset: int) -> str:
    return f'\n#line {file.line_at(offset)} "{file.alias}"\n'


def _blanked(file: SourceFile, item: SourceItem) -> Iterator[Edit]:
    """Its directives stay, since code after it may need them."""
    start = item.start
    for lexeme in (*(x for x in flattened(item.lexemes) if x.directive), None):
        end = lexeme.start if lexeme else item.end
        if end > start:
            yield start, end, "\n" * file.text.count("\n", start, end) or " "
        start = lexeme.end if lexeme else end
