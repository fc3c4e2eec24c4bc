"""The shared memory instructions of NVIDIA's machine code, which are wider than the PTX's."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal

from tilescope.kernels.compiled import MachineCode, SassAccess, SourceLine
from tilescope.kernels.compilers import installed
from tilescope.kernels.compilers.diagnostics import complaint_in
from tilescope.kernels.compilers.process import workspace

_OPS: dict[str, Literal["load", "store", "ldmatrix", "stmatrix", "atomic"]] = {
    "LDS": "load",
    "STS": "store",
    "LDGSTS": "store",
    "LDSM": "ldmatrix",
    "STSM": "stmatrix",
    "ATOMS": "atomic",
}
_WIDTHS = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "U64": 8, "S64": 8, "128": 16}
_LINE = re.compile(
    rf"""^[ \t]*(?: \.section\s+\.text\.(?P<section>[^,\s]+)
      | //\#\#\ File\ "(?P<file>[^"\n]*)",\ line\ (?P<line>\d+)(?P<inlined>\ inlined)?
      | /\*\w+\*/[ {{]+(?P<guard>@!?\w+\ +)?(?P<opcode>(?:{"|".join(_OPS)})\b[\w.]*)
        [^\[\n]*\[(?P<address>[^\]\n]*)\] )""",
    re.MULTILINE | re.VERBOSE,
)


def assembled(ptx: str, target: str, symbols: Sequence[str]) -> MachineCode:
    cubin = cubin_from(ptx, target, symbols)
    if isinstance(cubin, str):
        return MachineCode({}, cubin)
    names = {_ascii(name): name for name in re.findall(r'\.file\s+\d+\s+"([^"\n]*)"', ptx)}
    return disassembled(cubin, lambda name: names.get(name, name))


def cubin_from(ptx: str, target: str, symbols: Sequence[str]) -> bytes | str:
    """By the first ptxas that takes this PTX, or else why there is none."""
    options = [f"-arch={target}", "-lineinfo", "unit.ptx", "-o", "unit.cubin"]
    if len(symbols) == 1 and re.fullmatch(r"\w{1,2000}", symbols[0]):
        options.append(f"--entry={symbols[0]}")
    reason = "no ptxas was found (the CUDA toolkit has one, and so has Triton's wheel)"
    with workspace() as space:
        for ptxas in installed.cuda_tools("ptxas"):
            space.write("unit.ptx", _ascii(ptx))
            output = space.run("ptxas", [ptxas, *options])
            if known := re.search(r"current version is '([\d.]+)'", output.text):
                older = re.sub(r"(?m)^\s*?\.version\s+\S+", f".version {known[1]}", ptx, count=1)
                space.write("unit.ptx", _ascii(older))
                output = space.run("ptxas", [ptxas, *options])
            if output.succeeded:
                return (space.folder / "unit.cubin").read_bytes()
            reason = f"ptxas refused the PTX ({complaint_in(output.text)})"
    return reason


def _ascii(text: str) -> str:
    """ptxas refuses any other character, even in a comment."""
    return text.encode("ascii", "replace").decode()


def disassembled(cubin: bytes, rename: Callable[[str], str]) -> MachineCode:
    reason = f"no nvdisasm was found ({installed.INSTALL_CUDA})"
    with workspace() as space:
        (space.folder / "unit.cubin").write_bytes(cubin)
        for nvdisasm in installed.cuda_tools("nvdisasm"):
            output = space.run("nvdisasm", [nvdisasm, "-c", "-gi", "-ndf", "unit.cubin"])
            if output.succeeded:
                return MachineCode(read_sass(output.text, cache(rename)))
            reason = f"nvdisasm failed ({complaint_in(output.text)})"
    return MachineCode({}, reason)


def read_sass(text: str, rename: Callable[[str], str] = str) -> dict[str, tuple[SassAccess, ...]]:
    """From `nvdisasm -gi`. A kernel's section also holds the functions that it calls."""
    sections: dict[str, list[SassAccess]] = {}
    accesses: list[SassAccess] = []
    frames: list[SourceLine] = []
    continued = False
    for found in _LINE.finditer(text):
        if found["section"]:
            accesses, frames = sections.setdefault(found["section"], []), []
        elif found["line"]:
            place = SourceLine(rename(found["file"]), int(found["line"]))
            frames, continued = [*frames, place] if continued else [place], bool(found["inlined"])
        elif (found["guard"] or "").strip() != "@!PT":  # ptxas pads with loads that never run.
            accesses.append(_access(found["opcode"], found["address"], tuple(frames)))
    return {name: tuple(found) for name, found in sections.items()}


def _access(opcode: str, address: str, frames: tuple[SourceLine, ...]) -> SassAccess:
    name, *suffixes = opcode.split(".")
    width = next((_WIDTHS[suffix] for suffix in suffixes if suffix in _WIDTHS), 4)
    terms = address.split("+")
    offset = sum(int(term, 16) for term in terms if "0x" in term)
    base = "+".join(term for term in terms if "0x" not in term and term not in ("RZ", "URZ"))
    return SassAccess(
        _OPS[name], 16 if name.endswith("SM") else width, frames, opcode, base, offset
    )
