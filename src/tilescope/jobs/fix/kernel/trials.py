"""Try each change on a copy of the source, and keep the best of each kind."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tilescope.analysis.memory.reasons import numbered
from tilescope.core.gpus import WIDEST_BYTES
from tilescope.errors import Error
from tilescope.jobs.check.asked import Asked
from tilescope.jobs.fix.kernel.answer import ArrayChange, ArrayFix, SourceEdit
from tilescope.jobs.fix.kernel.buffers import SharedBuffer, buffers_of
from tilescope.jobs.fix.kernel.drafts import Draft, Drafter
from tilescope.jobs.fix.kernel.spelling import ArraySource, RowLength, declared_as, edited, operand
from tilescope.jobs.kernel.launch import reader
from tilescope.jobs.kernel.outcome import CheckedKernel, checked_kernel
from tilescope.jobs.kernel.ran import KernelRun
from tilescope.jobs.kernel.run import load_options
from tilescope.kernels.compiled import Compiled, CompiledEntry
from tilescope.kernels.inputs.load import units

_ROUNDS = 3
"""Copies compiled for each kind of change."""
_KINDS = {"padding": "padding", "xor": "XOR"}


class _Tried(NamedTuple):
    predicted: ArrayChange
    found: ArrayChange
    """As a copy has it, if there is one."""


class _Copies(NamedTuple):
    """Compiles one kernel again with edits. The user's files are never written."""

    asked: Asked
    run: KernelRun

    def compiled(self, edits: Sequence[SourceEdit]) -> tuple[Compiled, CompiledEntry]:
        asked, own = self.asked, self.run.entry
        options = replace(
            load_options(asked),
            kernel=own.name,
            target=self.run.compiled.target,
            replaced=edited(self.run.compiled.sources, edits),
        )
        for unit in units(asked.content, str(asked.path or ""), options):
            for compiled in unit():
                if not isinstance(compiled, Compiled):
                    raise compiled.error
                for entry in compiled.kernels:
                    if entry.symbol == own.symbol:
                        return compiled, entry
        raise Error(f"it has no {own.name}")

    def checked(self, edits: Sequence[SourceEdit]) -> CheckedKernel:
        compiled, entry = self.compiled(edits)
        trace = reader(compiled)(entry.symbol).run(self.run.trace.launch)
        return checked_kernel(KernelRun(compiled, entry, self.run.target, trace), ())


def array_fixes(kernel: CheckedKernel, asked: Asked, keep_vectors: bool) -> list[ArrayFix]:
    """For each buffer that has a conflict, the worst first."""
    run, buffers = kernel.run, [buffer for buffer in buffers_of(kernel) if buffer.conflicts]
    buffers.sort(key=lambda buffer: sum(line.ideal - line.wavefronts for line in buffer.lines))
    sound, copies = [buffer for buffer in buffers if not buffer.is_overrun], _Copies(asked, run)
    sources = {
        buffer: ArraySource(declared, run.compiled.sources.get(declared.place.file, ""))
        for buffer in sound
        if (declared := buffer.declaration)
    }
    rows = _row_lengths(sources, copies)
    drafters = {b: Drafter(b, sources.get(b), rows.get(b), keep_vectors) for b in sound}
    tried = {
        "padding": _tried({b: drafter.paddings() for b, drafter in drafters.items()}, copies),
        "xor": _tried({b: drafter.xors() for b, drafter in drafters.items()}, copies),
    }
    return [
        _array_fix(b, {kind: found.get(b, []) for kind, found in tried.items()}, keep_vectors)
        for b in buffers
    ]


def _row_lengths(
    sources: Mapping[SharedBuffer, ArraySource], copies: _Copies
) -> dict[SharedBuffer, RowLength]:
    """The compiler tells a constant's value, by how much longer it makes an array."""
    constants = {b: text for b, source in sources.items() if (text := source.row_constant())}
    values = {b: int(text) for b, text in constants.items() if text.isdigit()}
    named = {b: sources[b].declared for b in constants if b not in values}
    edits = [
        edit
        for b, declared in named.items()
        for edit in sources[b].redeclared([f"{operand(declared.extents[0], '+')} + {constants[b]}"])
    ]
    try:
        longer = copies.compiled(edits)[1].shared if edits else ()
    except Error:
        longer = ()
    for buffer, old in named.items():
        for new in longer:
            if (new.name, new.place) == (old.name, old.place) and new.shape and old.shape:
                values[buffer] = new.shape[0] - old.shape[0]
    return {
        buffer: RowLength(constants[buffer], value)
        for buffer, value in values.items()
        if 1 < value < (size := (sources[buffer].declared.shape or (0,))[0]) and size % value == 0
    }


def _tried(
    drafts: Mapping[SharedBuffer, Iterator[Draft]], copies: _Copies
) -> dict[SharedBuffer, list[_Tried]]:
    """One copy tries a change to every array. An array goes on until one keeps its promise."""
    found: dict[SharedBuffer, list[_Tried]] = {buffer: [] for buffer in drafts}
    waiting = list(drafts)
    for _ in range(_ROUNDS):
        batch = {}
        for buffer in waiting:
            known = [one.predicted.advice for one in found[buffer]]
            if draft := next((d for d in drafts[buffer] if d.change.advice not in known), None):
                batch[buffer] = draft
        changes = _recounted({b: draft for b, draft in batch.items() if draft.change.edits}, copies)
        waiting = []
        for buffer, draft in batch.items():
            change = changes.get(buffer, draft.change)
            found[buffer].append(_Tried(draft.change, change))
            kept = change.recounted and change.wavefronts <= draft.change.wavefronts
            waiting += [buffer] * bool(draft.change.edits and not kept)
    return found


def _recounted(
    batch: Mapping[SharedBuffer, Draft], copies: _Copies
) -> dict[SharedBuffer, ArrayChange]:
    if not batch:
        return {}
    try:
        after = buffers_of(copies.checked([e for d in batch.values() for e in d.change.edits]))
    except Error as error:
        if len(batch) > 1:
            return {b: _recounted({b: draft}, copies)[b] for b, draft in batch.items()}
        why = "a copy with only these edits does not compile: " + error.message.partition("\n")[0]
        return {buffer: _unproved(draft, why) for buffer, draft in batch.items()}
    return {buffer: _compared(buffer, draft, after) for buffer, draft in batch.items()}


def _unproved(draft: Draft, why: str) -> ArrayChange:
    return draft.change._replace(edits=(), remarks=(why,))


def _compared(buffer: SharedBuffer, draft: Draft, after: Sequence[SharedBuffer]) -> ArrayChange:
    """A copy counts only if each thread still reads and writes the elements that it did."""
    wanted = buffer.footprint(draft.unit, draft.move)
    for new in (new for new in after if new.name == buffer.name and not new.is_overrun):
        found = new.footprint(draft.unit)
        common = len(np.intersect1d(wanted, found, assume_unique=True))
        needed = (min if buffer.is_sampled or new.is_sampled else max)(len(wanted), len(found))
        if common == needed and len(list(new.uncounted())) <= len(list(buffer.uncounted())):
            return draft.change._replace(after=new.lines, recounted=True)
    return _unproved(
        draft,
        f"that alone makes threads touch other elements: code that reaches {buffer.name} through "
        "a pointer, or with a stride of its own, must follow by hand",
    )


def _array_fix(
    buffer: SharedBuffer, tried: Mapping[str, Sequence[_Tried]], keep_vectors: bool
) -> ArrayFix:
    now, changes, remarks = sum(line.wavefronts for line in buffer.lines), [], []
    for kind, found in tried.items():
        allowed = (c for _, c in found if not (keep_vectors and _narrower(buffer, c)))
        best = min(allowed, key=lambda c: (not c.recounted, c.wavefronts), default=None)
        if best and best.wavefronts < now:
            changes.append(best._replace(remarks=(*best.remarks, *_cautions(buffer, best))))
        elif found and found[0].found.recounted:
            remarks.append(_undone(buffer, found[0]))
        else:
            remarks.append(
                f"no {_KINDS[kind]} that fits and keeps its vectors whole was found to help"
            )
    if buffer.is_overrun:
        remarks = ["an access falls outside it, and that must be put right first"]
    changes.sort(key=lambda change: (change.wavefronts, not change.recounted))
    declared = declared_as(buffer.declaration) if buffer.declaration else ""
    left = (f"the {a.op} on line {a.line} is {a.status}: {a.reason}" for a in buffer.uncounted())
    unseen = tuple(dict.fromkeys(left))
    return ArrayFix(buffer.name, declared, buffer.lines, tuple(changes), unseen, tuple(remarks))


def _undone(buffer: SharedBuffer, tried: _Tried) -> str:
    predicted, found = tried
    said = f"tried in vain: {found.advice}. A copy takes {found.wavefronts:,} wavefronts"
    if not (narrower := _narrower(buffer, found)):
        return said
    return (
        f"{said}, as the compiler merges fewer accesses on {numbered('line', narrower)}. "
        f"Written there as vectors, they would give {predicted.wavefronts:,}, a prediction"
    )


def _narrower(buffer: SharedBuffer, change: ArrayChange) -> list[int]:
    widths = {line[:3]: line.widths for line in buffer.lines}
    return [new.line for new in change.after if new.widths[0] < widths.get(new[:3], (0,))[0]]


def _cautions(buffer: SharedBuffer, change: ArrayChange) -> Iterator[str]:
    if narrower := _narrower(buffer, change):
        lines = numbered("line", narrower)
        yield f"the compiler merges fewer accesses on {lines}, which the count includes"
    elif buffer.is_merged and not change.recounted:
        yield "it assumes that the compiler still merges neighbouring accesses"
    if buffer.is_sampled and not change.recounted:
        yield "it assumes that a long loop goes on as it began"
    if change.extra_bytes and not buffer.declaration:
        yield "whatever lies behind it must move up, and the memory must grow"
    elif change.extra_bytes % WIDEST_BYTES and len(buffer.kernel.run.entry.shared) > 1:
        yield f"it can shift the next array off {WIDEST_BYTES} bytes: give that its __align__"
