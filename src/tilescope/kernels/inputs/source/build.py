"""From source to a compiled unit: which compiler, for which chip, and what came of it."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from tilescope.errors import Error, TooLarge, quoted
from tilescope.kernels.compiled import Compiled, LoadOptions, UnreadableKernel
from tilescope.kernels.compilers import drivers
from tilescope.kernels.compilers.installed import INSTALL_CUDA
from tilescope.kernels.compilers.process import workspace
from tilescope.kernels.compilers.sass import disassembled
from tilescope.kernels.inputs.assembly import with_machine_code
from tilescope.kernels.inputs.files import read_text
from tilescope.kernels.inputs.names import no_such_kernel, none_checked
from tilescope.kernels.inputs.source.attempt import CompileAttempt
from tilescope.kernels.inputs.source.describe import CompiledSource
from tilescope.kernels.inputs.source.macros import has_launch
from tilescope.kernels.inputs.source.nearby import folders_holding, sources_near
from tilescope.kernels.inputs.source.project import SourceProject, is_binding

_SEARCHES = 3  # A header that is found may include others that are not.
_NEWER_CHIPS = {
    "sm_100a": r"tcgen05|SM100_",
    "sm_90a": r"wgmma\.|cp\.async\.bulk|stmatrix\.|setmaxnreg|__cluster_dims__|this_cluster|SM90_",
}


def compile_source(
    text: str, name: str, is_hip: bool, options: LoadOptions
) -> list[Compiled | UnreadableKernel]:
    _check(options)
    project = SourceProject(text, name, options)
    is_hip = options.target.startswith("gfx") if options.target else is_hip
    try:
        if launching := _launching_file(project):
            try:
                return _built(launching, is_hip)
            except TooLarge:
                raise
            except Error:
                pass  # The header may compile alone, and else its own error is the one to give.
        return _built(project, is_hip)
    finally:
        options.progress("")


def _launching_file(header: SourceProject) -> SourceProject | None:
    """For a header that launches nothing: the nearest source that includes it, and does."""
    path, own = Path(header.main.name), header.main.words & header.kernels.keys()
    if path.suffix not in (".cuh", ".h", ".hpp") or has_launch(header.main.lexemes):
        return None
    for source in sources_near(path):
        with suppress(Error):
            text = read_text(source, header.options)
            if "<<<" in text and own.intersection(re.findall(r"\w+", text)):
                project = SourceProject(text, str(source), header.options, header)
                if any(file.name == header.main.name for file in project.files):
                    return project
    return None


def _built(project: SourceProject, is_hip: bool) -> list[Compiled | UnreadableKernel]:
    options, text, name = project.options, project.main.text, project.name
    first = drivers.hip() if is_hip else drivers.nvrtc() or drivers.nvcc()
    if first is None:
        raise _no_compiler(is_hip)
    target = _target(project, is_hip)
    outcome = _tried(project, first, target, None)
    for _ in range(_SEARCHES):
        absent = [x for x in outcome.attempt.missing_by_name() if not is_binding(x)]
        folders = folders_holding(absent, Path(name)) if name and not outcome.is_complete else []
        if not (new := [folder for folder in folders if folder not in project.options.include]):
            break
        wider = replace(options, include=(*project.options.include, *new))
        project = SourceProject(text, name, wider, project.header)
        outcome = _tried(project, first, target, None)
    if not (is_hip or options.target) and (newer := _chip_wanted(outcome, target)):
        target, outcome = newer, _tried(project, first, newer, None)
    if not is_hip and not outcome.is_complete and (host_compiler := drivers.nvcc()):
        second = _tried(project, host_compiler, target, outcome)
        # With no kernel from either, nvcc's objection is to the file as the user builds it.
        objects = not (outcome.kernels or outcome.attempt.failures) and second.compiled
        outcome = second if objects or len(second.kernels) > len(outcome.kernels) else outcome
    if outcome.compiled and outcome.kernels:
        found = project.options.include[len(options.include) :]
        notes = [f"Headers were taken from {folder}, in the same repository." for folder in found]
        compiled = replace(outcome.compiled, notes=(*outcome.compiled.notes, *notes))
        return [compiled, *outcome.unreadable]
    if outcome.unreadable:
        raise none_checked(outcome.unreadable)
    if options.kernel:
        raise no_such_kernel(options.kernel, outcome.names)
    raise Error(
        f"{project.main.name} compiles to no kernel",
        hint="give -I DIR if its kernels are in headers, or -D NAME if an #if hides them",
    )


def _tried(
    project: SourceProject,
    driver: drivers.CompilerDriver,
    target: str,
    before: CompiledSource | None,
) -> CompiledSource:
    with workspace() as space:
        attempt = CompileAttempt(project, driver, space, whole=before is not None)
        outcome = CompiledSource(attempt, target, before.records if before else [])
        if outcome.compiled and driver.isa == "ptx":
            cubin = space.folder / "unit.cubin"  # NVRTC makes one, and nvcc was not asked to.
            read = cubin.exists() and partial(disassembled, cubin.read_bytes(), outcome.real_name)
            outcome.compiled = with_machine_code(outcome.compiled, project.options, read or None)
    return outcome


def _check(options: LoadOptions) -> None:
    """These go into the text that is compiled, or onto a command line."""
    if options.target and not re.fullmatch(r"sm_\d{2,3}[af]?|gfx[\da-f]{3,4}", options.target):
        raise Error(f"no compiler knows {quoted(options.target)}", hint="write sm_90 or gfx942")
    if options.kernel and not re.fullmatch(r"[\w$ :<>,*&+()/%.@-]+", options.kernel):
        raise Error(f"{quoted(options.kernel)} is no kernel's name", hint="write 'gemm<128, 8>'")
    for name, value in options.defines.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name) or re.search(r"[\n\r\0]|\\$", str(value)):
            raise Error(f"{quoted(f'{name}={value}')} is no definition of a macro")
    for folder in options.include:
        if not folder.is_dir():
            raise Error(f"{folder}, given for headers, is not a folder")


def _target(project: SourceProject, is_hip: bool) -> str:
    """The chip that was named, or else the oldest usual one that has the source's instructions."""
    asked = project.options.target
    if is_hip:
        return asked or "gfx942"
    if asked:
        return f"{asked}a" if asked in ("sm_90", "sm_100", "sm_120") else asked
    return next(
        (c for c, sign in _NEWER_CHIPS.items() if re.search(sign, project.main.text)), "sm_80"
    )


def _chip_wanted(outcome: CompiledSource, tried: str) -> str | None:
    """A newer chip, if the compiler says that an instruction needs it."""
    said = " ".join(one.error.message for one in outcome.unreadable)
    if re.search(r"requires \.target sm_10\d|tcgen05", said):
        return "sm_100a" if tried != "sm_100a" else None
    older = re.search(
        r"requires \.target sm_(?:89|90)|not supported (?:on \.target|for this)", said
    )
    return "sm_90a" if older and tried == "sm_80" else None


def _no_compiler(is_hip: bool) -> Error:
    if is_hip:
        return Error(
            "HIP source needs a compiler, and neither hipcc nor clang is on the PATH",
            hint="install ROCm, or clang 17 or newer; or check the assembly (hipcc -S -g)",
        )
    return Error(
        "CUDA source needs a compiler, and neither NVRTC nor nvcc was found",
        hint=f"{INSTALL_CUDA} brings one, with no toolkit; or check the PTX (nvcc -ptx -lineinfo)",
    )
