"""One kernel after its run, and the user's own names for its lines, arrays and threads."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tilescope.core.gpus import Target
from tilescope.kernels.compiled import Compiled, CompiledEntry, SharedDeclaration
from tilescope.kernels.trace import Addresses, Region, Site, SourceFrame, Trace


@dataclass(frozen=True, eq=False)
class KernelRun:
    compiled: Compiled
    entry: CompiledEntry
    target: Target
    trace: Trace

    def chain(self, frames: tuple[SourceFrame, ...], text_line: int) -> tuple[SourceFrame, ...]:
        """The innermost frame in the kernel's own file, and then its callers there."""
        if not frames:
            return (SourceFrame(self.code_file, text_line),)
        own = self.entry.place.file if self.entry.place else frames[-1].file
        return tuple(frame for frame in frames if frame.file == own) or frames[-1:]

    def place(self, site: Site) -> SourceFrame:
        return self.chain(site.frames, site.text_line)[0]

    @property
    def code_file(self) -> str:
        """What to call the PTX or assembly, whose own lines serve where there are no others."""
        file, isa = self.compiled.file, self.compiled.isa
        given = file.lower().endswith((".ptx", ".s", ".amdgcn")) or not self.compiled.sources
        return file if given else f"{file} ({isa.upper()})"

    @cached_property
    def _lines(self) -> dict[str, list[str]]:
        texts = {self.code_file: self.compiled.text, **self.compiled.sources}
        return {file: text.split("\n") for file, text in texts.items()}

    def text(self, place: SourceFrame) -> str:
        """Empty if the source is not at hand."""
        lines = self._lines.get(place.file, [])
        return " ".join(lines[place.line - 1].split()) if 0 < place.line <= len(lines) else ""

    def declaration(self, region: Region | None) -> SharedDeclaration | None:
        return next((d for d in self.entry.shared if region and d.symbol == region.name), None)

    def array_name(self, region: Region) -> str:
        """Without the source, the last name in a mangled one is that of the variable."""
        if declared := self.declaration(region):
            return declared.name
        if region.space == "global":
            return f"argument {region.name}" if region.name[:1].isdigit() else region.name
        for found in re.finditer(r"E(\d{1,3})(\w+)$", region.name * region.name.startswith("_Z")):
            return found[2][: int(found[1])]
        return region.name

    def element(self, space: str, address: int) -> str:
        """Such as `tile[3][5]`, or `byte 404 of tile`."""
        if (region := self.trace.region_of(space, address)) is None:
            return f"byte {address:,}"
        offset, declared = address - region.start, self.declaration(region)
        if declared and declared.shape and declared.element_bytes:
            index = offset // declared.element_bytes
            if 0 <= index < np.prod(declared.shape):
                indices = np.unravel_index(index, declared.shape)
                return declared.name + "".join(f"[{int(i)}]" for i in indices)
        return f"byte {offset:,} of {self.array_name(region)}"

    def axis_names(self, place: SourceFrame) -> list[str]:
        """For x, y and z: the line's own variable that is just that index, or else `threadIdx`."""
        if place.file.endswith(".py"):
            return ["the thread index", "the thread's y", "the thread's z"]
        first = self.entry.place.line - 1 if self.entry.place else 0
        above = "\n".join(self._lines.get(place.file, [])[first : place.line])
        used = set(re.findall(r"(?<![\w.])\w+", self.text(place)))
        changes = Counter(re.findall(r"\b(\w++)\s*+(?:[-+*/^|&]?=(?!=)|\+\+|--)", above))
        names = []
        for axis in "xyz":
            copies = re.findall(rf"\b(\w+)\s*=\s*threadIdx\s*\.\s*{axis}\s*[,;]", above)
            kept = (name for name in copies if name in used and changes[name] == 1)
            names.append(next(kept, f"threadIdx.{axis}"))
        return names

    def by_thread(self, table: Addresses) -> Addresses:
        """A table of [warp, lane] as one of [z, y, x]."""
        launch = self.trace.launch
        return table.ravel()[: launch.threads].reshape(launch.block[::-1])
