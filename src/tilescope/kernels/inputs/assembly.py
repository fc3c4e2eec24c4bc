"""PTX and AMDGCN assembly that someone else compiled."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Literal

from tilescope.errors import Error
from tilescope.kernels.compiled import Compiled, CompiledEntry, LoadOptions, MachineCode
from tilescope.kernels.compilers.sass import assembled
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
    return with_machine_code(compiled, options) if isa == "ptx" and found else compiled


def with_machine_code(
    compiled: Compiled, options: LoadOptions, read: Callable[[], MachineCode] | None = None
) -> Compiled:
    """It is read when it is first asked for: by `read`, or else through a ptxas."""

    @cache
    def machine_code() -> MachineCode:
        options.progress("reading the machine code")
        symbols = [entry.symbol for entry in compiled.kernels]
        try:
            return read() if read else assembled(compiled.text, _chip(compiled, options), symbols)
        except Error as error:
            return MachineCode({}, error.message)
        finally:
            options.progress("")

    kernels = tuple(replace(entry, machine_code=machine_code) for entry in compiled.kernels)
    return replace(compiled, kernels=kernels)


def _chip(compiled: Compiled, options: LoadOptions) -> str:
    """PTX runs on later chips too, unless it is for one alone. ptxas 13 knows none before sm_75."""
    if not compiled.target[-1].isdigit():
        return compiled.target
    numbers = re.findall(r"sm_(\d{2,3})", f"sm_75 {compiled.target} {options.target}")
    return f"sm_{max(map(int, numbers))}"
