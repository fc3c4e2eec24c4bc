"""NVRTC, nvcc and clang behind one face: each turns the workspace's unit.cu into assembly.

nvcc and hipcc hand their arguments to a shell, so no argument here holds text of the user's.
"""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from tilescope.kernels.compilers import installed
from tilescope.kernels.compilers.process import ToolOutput, Workspace

HEADERS = Path(__file__).parent / "headers"
STAND_INS = "stand-ins"
"""The workspace's folder of empty headers, which is searched last."""


class CompilerDriver(NamedTuple):
    name: str
    isa: Literal["ptx", "amdgcn"]
    command: Sequence[str | Path]
    """`{target}` stands for the chip."""
    result: str

    def run(self, space: Workspace, target: str, include: Sequence[str]) -> ToolOutput:
        command = [
            part.format(target=target) if isinstance(part, str) else part for part in self.command
        ]
        folders = [*include, STAND_INS] if self.name == "NVRTC" else include
        return space.run(self.name, [*command, *(f"-I{folder}" for folder in folders)])


def nvrtc() -> CompilerDriver | None:
    if not (files := installed.nvrtc_files()):
        return None
    child: list[str | Path] = [
        Path(sys.executable),
        "-I",
        "-S",
        HEADERS.with_name("nvrtc_child.py"),
        *files.libraries,
    ]
    options = ["-arch={target}", "-lineinfo", "-default-device", "-std=c++20", "-device-int128"]
    include: list[str | Path] = []
    for folder in files.include:
        include += ["-I", folder]
    return CompilerDriver("NVRTC", "ptx", [*child, "--", *options, *include], "unit.ptx")


def nvcc() -> CompilerDriver | None:
    if not (found := installed.cuda_tools("nvcc")):
        return None
    options = ["-ptx", "-arch={target}", "-lineinfo", "-std=c++20", "--expt-relaxed-constexpr"]
    options += ["--extended-lambda", "unit.cu", "-o", "unit.ptx"]
    if sys.platform != "win32":
        options += ["-Xcompiler", f"-idirafter,{STAND_INS}"]
    return CompilerDriver("nvcc", "ptx", [found[0], *options], "unit.ptx")


def hip() -> CompilerDriver | None:
    if not (found := installed.hip_compiler()):
        return None
    options = ["-x", "hip", "--offload-arch={target}", "--cuda-device-only", "-S", "-O3"]
    options += ["-gline-tables-only", "-std=c++20", "-ferror-limit=100", "-idirafter", STAND_INS]
    if not re.match("hipcc|amdclang", found.name):
        options += ["-nogpuinc", "-nogpulib", "-fdeclspec"]
    return CompilerDriver(
        found.stem, "amdgcn", [found, *options, "unit.cu", "-o", "unit.s"], "unit.s"
    )
