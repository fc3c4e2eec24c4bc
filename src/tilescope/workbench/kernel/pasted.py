"""A kernel in the editor. PTX and assembly are read as they stand, and no tool is run on them."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Literal

from tilescope.errors import Error, quoted
from tilescope.jobs.check.asked import Asked
from tilescope.jobs.kernel.choice import is_whole_kernel
from tilescope.jobs.kernel.options import KernelOptions, checked_kernel_options
from tilescope.jobs.kernel.report import KernelReport
from tilescope.jobs.kernel.run import KernelChecker, load_options
from tilescope.kernels.compiled import MachineCode
from tilescope.kernels.inputs.assembly import load_assembly
from tilescope.kernels.inputs.files import plain_lines
from tilescope.kernels.inputs.kinds import is_pasted, kind_of
from tilescope.syntax.paste import cleaned
from tilescope.workbench.sources import Json, Source

_UNASSEMBLED = MachineCode({}, "pasted text is not assembled, but `tilescope view FILE` does that")
_COMMANDS = {
    "cuda": ("a CUDA kernel", "Save it to a file", "tilescope view kernel.cu"),
    "hip": ("a HIP kernel", "Save it to a file", "tilescope view kernel.hip"),
    "triton source": ("a Triton kernel", "Run it once", "tilescope view ~/.triton/cache"),
}


@lru_cache(maxsize=2)
def pasted_report(source: Source) -> KernelReport:
    text = cleaned(source.text) if is_pasted(source.text) else source.text
    asked = Asked(text, options=source.reading, launch=_launch(dict(source.launch)))
    isa: Literal["ptx", "amdgcn"] = "ptx" if kind_of(text) == "ptx" else "amdgcn"
    compiled = load_assembly(plain_lines(text), isa, "", load_options(asked))
    kernels = tuple(replace(k, machine_code=lambda: _UNASSEMBLED) for k in compiled.kernels)
    checker = KernelChecker(asked)
    checker.add(replace(compiled, kernels=kernels))
    return checker.report()


def _launch(fields: dict[str, str]) -> KernelOptions:
    args = {}
    for pair in re.findall(r"[^\s,]+", re.sub(r"\s*+=\s*+", "=", fields.get("args", "")[:4096])):
        name, _, value = pair.rpartition("=")
        if not (name and value):
            raise Error(f"args takes NAME=VALUE, not {quoted(pair)}", hint="such as 2=1024 3=64")
        args[name] = value
    block, grid, shared = (fields.get(key) for key in ("block", "grid", "shared"))
    return checked_kernel_options(block=block, grid=grid, args=args, shared_bytes=shared)


def command_for(text: str) -> Json | None:
    """What to run for source that only a compiler can read."""
    if (kind := kind_of(text) or "") not in _COMMANDS:
        return None
    what, first, command = _COMMANDS[kind]
    flag = "" if "~" in command or is_whole_kernel(Asked(text)) else " --kernel NAME"
    words = (
        f"This holds {what}, and text here is never compiled. {first}, then for each line's cost:"
    )
    return {"words": words, "command": command + flag}
