"""Questions about a counted line: which thread touches what, and why it costs what it does."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from tilescope import limits
from tilescope.analysis.memory.coalescing import SECTOR_BYTES
from tilescope.core.dtypes import find_dtype
from tilescope.core.gpus import BANK_BYTES
from tilescope.core.positions import by_name, position
from tilescope.core.story import Section
from tilescope.errors import CannotTell, Error, TooLarge, did_you_mean, quoted
from tilescope.jobs.check.asked import Asked
from tilescope.jobs.check.report import assumption_lines
from tilescope.jobs.kernel.accesses import KernelAccess
from tilescope.jobs.kernel.choice import kernel_report
from tilescope.jobs.kernel.ran import KernelRun
from tilescope.jobs.kernel.report import KernelReport
from tilescope.jobs.kernel.touches import LaneTouch, LineRequest, in_order, left_out, requests_of
from tilescope.jobs.status import CANNOT_TELL, FINE
from tilescope.kernels.trace import PERIOD, Lanes, Region
from tilescope.wording import aligned, counted

_ELEMENT = re.compile(r"([\w$]+)\s*((?:\[\s*-?\d{1,18}\s*\]\s*)+)")
_BYTE = re.compile(r"byte\s+([\d,]{1,18})\s+of\s+(.+)")
_THREAD_AXES = ("thread", "warp", "lane", "x", "y", "z")
_HOW = "ask for an element (tile[3][5], or 'byte 404 of smem') or a thread (thread=5, x=3 y=1)"
_SHOWN = 32


class AskedLine(NamedTuple):
    accesses: list[KernelAccess]
    assumptions: tuple[str, ...]


def asked_line(asked: Asked, line: int | None) -> AskedLine:
    """The accesses of one kernel on a line, or that a call on it leads to. None is every line."""
    report = kernel_report(replace(asked, launch=replace(asked.launch, insist=True)))
    if not isinstance(report, KernelReport):
        raise Error("a line is asked of a whole kernel: CUDA, HIP, PTX, AMDGCN or a Triton cache")
    found = [one for access in report.accesses for one in _on_line(access, line)]
    name = asked.path.name if asked.path else ""
    found = [a for a in found if line and PurePath(a.file).name == name] or found
    kernels = [kernel for kernel in report.kernels if any(a.run is kernel.run for a in found)]
    if len(kernels) > 1:
        names = ", ".join(kernel.run.entry.name for kernel in kernels[:8])
        raise Error(
            f"this could mean {counted(len(kernels), 'kernel')}", hint=f"give --kernel: {names}"
        )
    if not kernels:
        lines = sorted(
            {access.line for access in report.accesses}, key=lambda n: abs(n - (line or 0))
        )
        hints = [f"the nearest that have one are {', '.join(map(str, sorted(lines[:6])))}"] * bool(
            lines
        )
        hints += [f"{name} was not checked: {error.message}" for name, error in report.failures[:1]]
        where = f" on line {line}" * bool(line)
        raise Error(
            f"no access to shared or global memory ran{where}", hint="; ".join(hints) or None
        )
    return AskedLine(found, kernels[0].assumptions)


def _on_line(access: KernelAccess, line: int | None) -> list[KernelAccess]:
    if line in (None, access.line):
        return [access]
    return [call for call in access.calls if any(frame.line == line for frame in call.callers)]


class Toucher(NamedTuple):
    access: KernelAccess
    warp: int
    touch: LaneTouch
    times: int


class WhoTouches(NamedTuple):
    question: str
    found: list[Toucher]
    unseen: list[str]
    """What could touch it too."""
    assumptions: tuple[str, ...]

    @property
    def status(self) -> int:
        return CANNOT_TELL if self.unseen and not self.found else FINE

    def lines(self) -> Iterator[str]:
        rows = [
            [
                str(access.line), access.name, _thread_text(touch, access.run), str(warp),
                str(touch.lane), _span_text(access, touch), f"{times:,}",
            ]
            for access, warp, touch, times in self.found[:_SHOWN]
        ]  # fmt: skip
        titles = ["line", "access", "threadIdx", "warp", "lane", "element", "times"]
        yield from aligned([titles, *rows], right=[0, 3, 4, 6]) if rows else ()
        if len(self.found) > _SHOWN:
            yield f"and {len(self.found) - _SHOWN:,} more, in --json"
        if not rows:
            yield f"no {'counted ' * bool(self.unseen)}access of block 0 matches {self.question}"
        yield from (f"not searched: {text}" for text in self.unseen)
        yield from assumption_lines(self.assumptions)

    def json(self) -> dict[str, Any]:
        keys = ("kernel", "file", "line", "space", "op", "width")
        matches = [
            {key: getattr(access, key) for key in keys}
            | {"warp": warp, **touch._asdict(), "times": times}
            for access, warp, touch, times in self.found
        ]
        return {"matches": matches, "not_searched": self.unseen, "assumptions": self.assumptions}


def _thread_text(touch: LaneTouch, run: KernelRun) -> str:
    used = max(axis for axis, size in enumerate(run.trace.launch.block) if size > 1 or not axis)
    return ",".join(map(str, touch.thread[: used + 1]))


def _span_text(access: KernelAccess, touch: LaneTouch) -> str:
    return touch.element + f", {access.width} bytes" * (access.width != BANK_BYTES)


def who_touches(line: AskedLine, question: str) -> WhoTouches:
    """`question` names an element, a byte of an array, or some threads."""
    run, question = line.accesses[0].run, question.strip()
    space, first, end = _bytes_asked(run, question) or ("", 0, 0)
    threads = np.True_ if space else _threads_asked(run, question)
    found: list[Toucher] = []
    unseen = []
    for access in (access for access in line.accesses if space in ("", access.space)):
        if any(trace.status == "unknown" or not trace.patterns for trace in access.traces):
            unseen.append(f"the {access.name} on line {access.line}: {access.reason}")
            continue
        if more := left_out(access):
            unseen.append(f"the last {counted(more, 'execution')} of line {access.line}")
        times: Counter[tuple[int, int, int]] = Counter()
        requests = {}
        for execution, (trace, nth) in enumerate(in_order(access.traces)):
            addresses, active = trace.execution(nth)
            hit = (addresses < end) & (addresses + access.width > first) if space else threads
            for warp, lane in np.argwhere(active & hit).tolist():
                times[key := (warp, lane, int(addresses[warp, lane]))] += 1
                requests[key] = LineRequest(
                    run, trace, execution, warp, addresses[warp], active[warp]
                )
            if len(found) + len(times) > limits.OWNERS:
                message = f"that is more than the limit of {limits.OWNERS:,} for one answer"
                raise TooLarge(message, hint="ask about one line, or fewer threads")
        found += (Toucher(access, k[0], requests[k].touch(k[1]), n) for k, n in times.items())
    assumed = [a for a in line.assumptions if any(f"{n} = " in a for n in run.trace.assumed)]
    return WhoTouches(question, found, unseen, tuple(assumed))


def _bytes_asked(run: KernelRun, question: str) -> tuple[str, int, int] | None:
    """The space, and the addresses from the first up to the end."""
    if byte := _BYTE.fullmatch(question):
        region = _region_named(run, byte[2])
        first = region.start + int(byte[1].replace(",", "") or 0)
        return region.space, first, first + 1
    if not (element := _ELEMENT.fullmatch(question)):
        return None
    name, indices = element[1], [int(index) for index in re.findall(r"-?\d+", element[2])]
    region = _region_named(run, name)
    declared = run.declaration(region)
    if not (size := declared.element_bytes if declared else pointee_bytes(run, name)):
        raise CannotTell(
            f"the size of the elements of {name} is not known", hint=f"ask for 'byte N of {name}'"
        )
    shape = declared.shape if declared and declared.shape else None
    if len(indices) != len(shape or "1"):
        raise Error(f"{name} takes {counted(len(shape or '1'), 'subscript')}, not {len(indices)}")
    if shape and not all(0 <= index < n for index, n in zip(indices, shape, strict=True)):
        raise Error(f"{question} is outside {name}{''.join(f'[{n}]' for n in shape)}")
    first = region.start + size * int(np.ravel_multi_index(indices, shape) if shape else indices[0])
    return region.space, first, first + size


def _region_named(run: KernelRun, name: str) -> Region:
    regions = {run.array_name(region): region for region in run.trace.regions}
    if name not in regions:
        hint = did_you_mean(name, list(regions)) or f"it has {', '.join(regions) or 'none'}"
        raise Error(f"{run.entry.name} has no array {quoted(name)}", hint=hint)
    return regions[name]


def pointee_bytes(run: KernelRun, name: str) -> int | None:
    written = next((own.type for own in run.entry.parameters if own.name == name), "")
    words = re.sub(r"\b(?:const|volatile|__restrict_*)\b", "", written).strip()
    dtype = find_dtype(words[:-1].strip()) if words.endswith("*") else None
    return dtype.bits // 8 if dtype else None


def _threads_asked(run: KernelRun, question: str) -> Lanes:
    """[warp, lane]."""
    launch, lanes = run.trace.launch, run.trace.lanes
    number = np.arange(-(-launch.threads // lanes) * lanes).reshape(-1, lanes)
    width, height, _ = launch.block
    tables = number, number // lanes, number % lanes
    xyz = number % width, number // width % height, number // (width * height)
    axes, chosen = dict(zip(_THREAD_AXES, (*tables, *xyz), strict=True)), number < launch.threads
    for word, value in by_name(question):
        name, part = word.removeprefix("threadIdx."), position(value) if value else None
        if name not in axes or part is None or (isinstance(part, slice) and part.step == 0):
            raise Error(f"{quoted(question)} is no question about a line", hint=_HOW)
        every = range(int(axes[name].max()) + 1)
        if isinstance(part, int) and part not in every:
            raise Error(f"{name} = {part} is outside 0 to {every[-1]}")
        chosen &= np.isin(axes[name], every[part])
    return chosen


def line_sections(access: KernelAccess) -> list[Section]:
    """What `explain` says of one access."""
    said = [access.run.text(access.place) or access.traces[0].site.instruction]
    title = f"Line {access.line}: {access.name}" + f", {access.width} bytes a lane" * bool(
        access.width
    )
    if not (access.counts and (layout := access.layout)):
        return [Section(title, (*said, f"{access.status}: {access.reason}"))]
    from tilescope.jobs.explain import formula

    requests = counted(access.requests or 0, "request")
    unit = "wavefronts" if access.banks else "sectors"
    said += [f"{requests}: {access.cost:,} {unit}, ideal {access.ideal:,}"]
    said += [access.reason] * bool(access.reason)
    about = "register counts a thread's executions of the line"
    return [
        Section(title, tuple(said)),
        _worst_request(access),
        Section("Formula, in bytes", (*formula(layout), about, *layout.notes)),
    ]


def _worst_request(access: KernelAccess) -> Section:
    different: dict[tuple[bytes, bytes], LineRequest] = {}
    for one in requests_of(access):
        steps = (one.addresses - one.addresses[one.active][0] // PERIOD * PERIOD) * one.active
        different.setdefault((steps.tobytes(), one.active.tobytes()), one)
    costs = ((one, one.counts()) for one in different.values())
    request, counts = max(costs, key=lambda pair: pair[1].excess)
    banks = access.banks.rule.banks if access.banks else None
    rows: list[Sequence[str]] = [["lane", "threadIdx", "element", "bank" if banks else "sector"]]
    for touch in request.touches():
        address = int(request.addresses[touch.lane])
        place = address // BANK_BYTES % banks if banks else touch.byte // SECTOR_BYTES
        rows.append([str(touch.lane), _thread_text(touch, access.run), touch.element, f"{place:,}"])
    cost = f"{counts.ideal + counts.excess}, ideal {counts.ideal}"
    title = f"Its {'worst' if counts.excess else 'first'} request: warp {request.warp} takes {cost}"
    return Section(title, tuple(aligned(rows, right=[0, 3])))
