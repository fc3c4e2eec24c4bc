"""What came of an attempt, in the user's own names."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from tilescope.errors import Error, Missing, TooLarge
from tilescope.kernels.compiled import Compiled, CompiledEntry, UnreadableKernel
from tilescope.kernels.compilers.installed import cuda_tools
from tilescope.kernels.inputs.assembly import entries_in
from tilescope.kernels.inputs.names import bare_name, is_called, told_apart
from tilescope.kernels.inputs.source.attempt import ASKED, CompileAttempt
from tilescope.kernels.inputs.source.lexemes import words
from tilescope.kernels.inputs.source.outline import SourceItem
from tilescope.kernels.inputs.source.project import SourceFile
from tilescope.kernels.inputs.source.records import (
    LaunchRecord,
    agreed,
    best_informed,
    read_records,
)
from tilescope.kernels.inputs.source.shared import measured_shared
from tilescope.wording import counted

_FILE = re.compile(r'^([ \t]*\.file\s+\d+\s+)(?:"[^"\n]*" )?"([^"\n]*)"[^\n]*', re.M)
_PTX_FUNCTION = re.compile(
    r"^(?:\.\w+ )?\.(?:entry|func)\s+(?:\([^()]*\)\s*)?([\w$]+)([^;{]*\{.*?\n\})", re.M | re.S
)


class CompiledSource:
    def __init__(self, attempt: CompileAttempt, target: str, records: list[LaunchRecord]) -> None:
        """Runs the attempt. `records` are the launches that an earlier one found."""
        self.attempt, self.project, self.records = attempt, attempt.project, list(records)
        self.compiled: Compiled | None = None
        self.kernels: tuple[CompiledEntry, ...] = ()
        self.names = list(self.project.kernels)
        try:
            text = attempt.run(target)
        except TooLarge:
            raise
        except Error as error:
            first = next(iter(attempt.failures.values()), error)
            self.unreadable = [UnreadableKernel(self.project.subject.name, first)]
            return
        self.records += read_records(text, attempt.probes.sites)
        self._functions = dict(_PTX_FUNCTION.findall(text))
        self._shared = measured_shared([x for one in attempt.shared.values() for x in one], text)
        self._aliases = dict(re.findall(r'\.file\s+(\d+)\s+"(.*)"', text))
        made = entries_in(text, attempt.driver.isa)
        entries = list(told_apart([e for e in made if "tilescope_probe" not in e.name]))
        self.names = [entry.name for entry in entries] + self.names
        self.kernels = tuple(map(self._described, self._chosen(entries)))
        # A template that nothing uses is the least of what stands in the way.
        self.unreadable = sorted(self._unreadable(), key=lambda one: not self._is_needed(one.name))
        self.compiled = Compiled(
            attempt.driver.isa,
            self._renamed(text),
            target,
            self.project.subject.name,
            self.kernels,
            {file.name: file.text for file in self.project.files},
            tuple(self._notes(target)),
        )

    @property
    def is_complete(self) -> bool:
        """Whether a compiler that reads host code has nothing to add."""
        return bool(self.kernels) and not any(self._is_needed(name) for name, _ in self.unreadable)

    def _is_needed(self, name: str) -> bool:
        return name in self.attempt.failures or name in self._used_by_host

    @cached_property
    def _used_by_host(self) -> set[str]:
        return set().union(*(words(item.lexemes) for item in self._lost))

    @property
    def _lost(self) -> list[SourceItem]:
        return [item for item in self.attempt.copies.cut if not item.is_kernel]

    def real_name(self, name: str) -> str:
        if found := re.search(r"tilescope_file_(\d+)_", name):
            return self.project.files[int(found[1]) % len(self.project.files)].name
        for link, folder in zip(self.attempt.folders, self.project.options.include, strict=True):
            name = name.replace(link, str(folder.resolve()).replace('"', "'"))
        return name.removeprefix(f"{self.attempt.space.folder}/")

    def _renamed(self, text: str) -> str:
        text = _FILE.sub(lambda found: f'{found[1]}"{self.real_name(found[2])}"', text)
        return re.sub(r"(?:\./)?tilescope_file_\d+_(?=:\d)", lambda f: self.real_name(f[0]), text)

    def _chosen(self, entries: list[CompiledEntry]) -> list[CompiledEntry]:
        asked = self.project.options.kernel
        if not asked:
            return [entry for entry in entries if self.project.concerns(bare_name(entry.name))]
        named = {record.symbol for record in self.records if record.site.kernel == ASKED}
        found = [entry for entry in entries if entry.symbol in named or is_called(entry, asked)]
        same = [entry for entry in entries if bare_name(entry.name) == bare_name(asked)]
        return found or (same if None in named and len(same) == 1 else [])

    def _definition(self, entry: CompiledEntry) -> tuple[SourceFile, SourceItem] | None:
        found = self.project.kernels.get(bare_name(entry.name), [])
        if len(found) > 1:
            place = re.search(r"\.loc\s+(\d+) (\d+)", self._functions.get(entry.symbol, ""))
            name = self.real_name(self._aliases.get(place[1], "")) if place else ""
            found = [
                (file, item)
                for file, item in found
                if place and file.name == name and file.items_on(int(place[2]), [item])
            ]
        return found[0] if found else None

    def _launches(self, entry: CompiledEntry) -> list[LaunchRecord]:
        name = bare_name(entry.name)
        own = [record for record in self.records if record.site.kernel == name]
        if exact := [record for record in own if record.symbol == entry.symbol]:
            return exact
        if len(self.project.kernels.get(name, ())) != 1:
            return []
        # clang's records have no symbols. They hold if all agree, for what they instantiated.
        from_source = self.attempt.driver.isa == "amdgcn" and self.attempt.probes.instantiates
        named = [record for record in own if from_source and not record.site.any_instance]
        return named or [record for record in own if record.site.any_instance]

    def _described(self, entry: CompiledEntry) -> CompiledEntry:
        used = self._reached(entry.symbol) if self.attempt.driver.isa == "ptx" else None
        shared = [
            one.declaration._replace(symbol="") if used is None else one.declaration
            for one in self._shared
            if one.is_used(entry.symbol, used)
        ]
        launch = agreed(best_informed(self._launches(entry)), self.project.subject.name)
        entry = replace(entry, launch=launch, shared=tuple(shared))
        if not (definition := self._definition(entry)):
            return entry
        file, item = definition
        named = next(lexeme for lexeme in item.head if lexeme.text == item.name)
        return replace(entry, place=file.place(named.start), parameters=tuple(item.parameters))

    def _reached(self, symbol: str) -> set[str]:
        """The words of a kernel's PTX, and of the functions that it calls."""
        found, waiting = {symbol}, [symbol]
        while waiting:
            new = (
                set(
                    re.findall(
                        r"(?<![%.\w$])[A-Za-z_][\w$]*", self._functions.get(waiting.pop(), "")
                    )
                )
                - found
            )
            found |= new
            waiting += new & self._functions.keys()
        return found

    def _unreadable(self) -> Iterator[UnreadableKernel]:
        made = {bare_name(entry.name) for entry in self.kernels}
        asked = self.project.options.kernel
        for name, ((file, item), *_) in self.project.kernels.items():
            if name not in self.attempt.wanted or not (asked or self.project.concerns(name)):
                continue
            if name in self.attempt.failures and not (asked and "<" in asked and name in made):
                yield UnreadableKernel(name, self.attempt.failures[name])
            elif name not in made and item.template_parameters:
                yield UnreadableKernel(name, self._not_instantiated(file, item))

    def _not_instantiated(self, file: SourceFile, item: SourceItem) -> Error:
        listed = ", ".join(p.name or p.type for p in item.template_parameters)
        hint = f"give them: --kernel '{item.name}<{listed}>', with values in place of the names"
        if item.name in self._used_by_host and not cuda_tools("nvcc"):
            hint += "; or put nvcc on the PATH, which follows types that host code makes"
        users = sorted(x.name for x in self._lost if item.name in words(x.lexemes))
        if cause := next(filter(None, map(self.attempt.refused.get, users)), None):
            hint += f"; the code that gives them did not compile: {cause.message}"
            hint += f" (line {cause.span.line})" if cause.span else ""
            hint += f"; {cause.hint}" if cause.hint else ""
        message = f"{item.name} is a template, and its arguments are not known"
        message += f", in {file.name}" * (file.name != self.project.subject.name)
        return Missing(message, file.span(file.line_at(item.start)), hint, option="kernel")

    def _notes(self, target: str) -> Iterator[str]:
        attempt = self.attempt
        functions = sum(item.body is not None for item in attempt.host)
        without = f", without {counted(functions, 'host function')}" if functions else ""
        yield f"Compiled for {target} by {attempt.driver.name}{without}."
        if attempt.stands_in_for_hip:
            yield "ROCm was not found, so a small header of tilescope's stood in for HIP's."
        if absent := [n for n in attempt.missing_by_name() if not n.startswith("hip/hip_runtime")]:
            yield f"Empty headers stood in for {_some(absent)}."
        if refused := [name for name in attempt.refused if name]:
            yield f"Cut, because they did not compile: {_some(refused)}."


def _some(names: list[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
