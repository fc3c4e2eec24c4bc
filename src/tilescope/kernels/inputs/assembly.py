"""PTX and AMDGCN assembly that someone else compiled."""

import re
from dataclasses import replace
from typing import Literal

from tilescope.kernels.compiled import Compiled, CompiledEntry, LoadOptions
from tilescope.kernels.compilers.process import Workspace, workspace
from tilescope.kernels.compilers.sass import MachineCode, machine_code
from tilescope.kernels.inputs.names import chosen, plain_name

_SYMBOLS = {
    "ptx": re.compile(r"^[ \t]*+(?:\.(?:visible|weak)\s+)?\.entry\s+([\w$%]+)", re.M),
    "amdgcn": re.compile(r"^[ \t]*+\.amdhsa_kernel[ \t]+(\S+)", re.M),
}
_TARGETS = {
    "ptx": re.compile(r"^[ \t]*+\.target\s+(sm_\d{2,3}[af]?)\b", re.M),
    "amdgcn": re.compile(r"^[ \t]*+\.amdgcn_target[^\n]{0,80}?\b(gfx[\da-f]+)", re.M),
}


def entries_in(text: str, isa: str) -> list[CompiledEntry]:
    symbols = dict.fromkeys(_SYMBOLS[isa].findall(text))
    return [CompiledEntry(symbol, plain_name(symbol)) for symbol in symbols]


def load_assembly(
    text: str, isa: Literal["ptx", "amdgcn"], name: str, options: LoadOptions
) -> Compiled:
    """Malformed text passes: the reader of its language has the better message."""
    found = _TARGETS[isa].search(text)
    entries = entries_in(text, isa)
    kernels = chosen(entries, options.kernel) if entries else ()
    compiled = Compiled(isa, text, found[1] if found else "", name, kernels)
    if isa != "ptx" or not (kernels and found):
        return compiled
    if not re.search(r"\b(?:ld|st)[\w.]{0,30}\.shared|\bcvta\.shared", text):
        return replace(compiled, kernels=tuple(replace(entry, sass=()) for entry in kernels))
    options.progress(f"assembling {name or 'the PTX'} with ptxas")
    with workspace() as space:
        return with_sass(compiled, assembled(space, compiled, options.target))


def assembled(space: Workspace, compiled: Compiled, asked: str | None) -> MachineCode:
    target = compiled.target
    newer = re.fullmatch(r"sm_(\d{2,3})[af]?", asked or "")
    if newer and target[-1].isdigit() and int(newer[1]) > int(target[3:]):
        target = newer[0]
    # ptxas 13 knows no older chip, and refuses a file with any other character, even in a comment.
    target = "sm_75" if int(target[3:].rstrip("af")) < 75 else target
    names = {
        _ascii(name): name for name in re.findall(r'\.file\s+\d+\s+"([^"\n]*)"', compiled.text)
    }
    space.write("unit.ptx", _ascii(compiled.text))
    symbols = [entry.symbol for entry in compiled.kernels]
    return machine_code(space, symbols, target, lambda name: names.get(name, name))


def _ascii(text: str) -> str:
    return text.encode("ascii", "replace").decode()


def with_sass(compiled: Compiled, code: MachineCode) -> Compiled:
    kernels = tuple(replace(k, sass=code.accesses.get(k.symbol)) for k in compiled.kernels)
    notes = (f"The machine code was not read: {code.why_not}.",) if code.why_not else ()
    return replace(compiled, kernels=kernels, notes=compiled.notes + notes)
