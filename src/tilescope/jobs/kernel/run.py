"""Compile what was brought, run a block of each kernel, and cost it."""

from dataclasses import replace

from tilescope.core.gpus import Target, target_named
from tilescope.errors import Error, Missing
from tilescope.jobs.check.asked import Asked
from tilescope.jobs.kernel.launch import (
    Runnable,
    launch_of,
    names_of,
    no_such_argument,
    position_of,
    reader,
)
from tilescope.jobs.kernel.outcome import CheckedKernel, checked_kernel
from tilescope.jobs.kernel.ran import KernelRun
from tilescope.jobs.kernel.report import KernelReport
from tilescope.kernels.compiled import Compiled, CompiledEntry, LoadOptions, UnreadableKernel
from tilescope.kernels.inputs.kinds import is_pasted
from tilescope.kernels.inputs.load import units
from tilescope.kernels.inputs.names import none_checked
from tilescope.syntax.paste import cleaned, decoded


def load_options(asked: Asked) -> LoadOptions:
    launch, options = asked.launch, asked.options
    return LoadOptions(
        decoded, launch.kernel, options.target and options.target.name, options.defines,
        launch.include, progress=launch.doing,
    )  # fmt: skip


def checked_kernels(source: object, asked: Asked) -> KernelReport:
    if isinstance(source, str) and is_pasted(source):
        source = cleaned(source)
    work = units(source, str(asked.path or ""), load_options(asked))
    checker = KernelChecker(asked)
    with asked.launch.progress("kernels", len(work)) as advance:
        for unit in work:
            for compiled in unit():
                checker.add(compiled, with_bar=len(work) == 1)
            advance(1)
    return checker.report()


class KernelChecker:
    """Gathers kernels. One that cannot be checked does not stop the rest."""

    def __init__(self, asked: Asked) -> None:
        self.asked, self.options = asked, asked.launch
        self.kernels: list[CheckedKernel] = []
        self.failures: list[UnreadableKernel] = []
        self._names: set[tuple[str, ...]] = set()

    def add(self, compiled: Compiled | UnreadableKernel, with_bar: bool = False) -> None:
        if isinstance(compiled, UnreadableKernel):
            return self.failures.append(compiled)
        try:
            runnable, target = reader(compiled), self._target(compiled)
        except Error as error:
            names = ", ".join(entry.name for entry in compiled.kernels)
            return self.failures.append(UnreadableKernel(names or compiled.file, error))
        # Among launched kernels, a block is given for the sake of those that have none.
        launched = {entry.launch.block is not None for entry in compiled.kernels}
        fills = bool(self.options.block) and launched == {True, False}
        with self.options.progress("kernels", len(compiled.kernels) * with_bar) as advance:
            for entry in compiled.kernels:
                try:
                    code = runnable(entry.symbol)
                    self.kernels.append(self._check(compiled, entry, target, code, fills))
                except Error as error:
                    self.failures.append(UnreadableKernel(entry.name, error))
                advance(1)
        return None

    def _target(self, compiled: Compiled) -> Target:
        """PTX runs on any later chip. Assembly is for one."""
        given = self.asked.options.target
        if not (compiled.target or given):
            hint = "name the GPU, for example --target sm_90"
            raise Missing("the text does not say its target", hint=hint, option="target")
        own = target_named(compiled.target or given)
        if given and given != own and (compiled.isa != "ptx" or given.vendor != own.vendor):
            raise Error(f"this code was compiled for {own.name}, not for {given.name}")
        return given or own

    def _check(
        self, compiled: Compiled, entry: CompiledEntry, target: Target, code: Runnable, fills: bool
    ) -> CheckedKernel:
        self._names.add(names_of(entry, code))
        own = fills and entry.launch.block
        launch, notes = launch_of(
            entry, code, replace(self.options, block=None) if own else self.options
        )
        notes += ["--block is used only for kernels whose launches give none"] * fills
        return checked_kernel(KernelRun(compiled, entry, target, code.run(launch)), notes)

    def report(self) -> KernelReport:
        if not self.kernels:
            raise (
                none_checked(self.failures)
                if self.failures
                else Error("there is no kernel to check")
            )
        for key in self.options.args if self._names else ():
            if not any(position_of(key, names) for names in self._names):
                raise no_such_argument(key, [name for names in self._names for name in names])
        return KernelReport(self.kernels, self.failures, self.asked)
