"""ptxas joins neighbouring shared accesses into wider ones. The SASS says where it did.

PTX tells which accesses could be one: they run together, and lie in one aligned window in every
lane. ptxas unrolls again, so the SASS is asked for the widths on a line before their number.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tilescope.kernels.compiled import SassAccess, SourceLine
from tilescope.kernels.trace import RequestPattern, SiteTrace, SourceFrame

_WIDTHS = (16, 8, 4, 2)

_Place = tuple[str, str, int]
"""An op, and the file and line of the innermost frame."""


class Merged(NamedTuple):
    sites: list[SiteTrace]
    doubtful: set[SiteTrace]
    """On their lines the SASS has other widths, which no joining of neighbours explains."""


class _Window(NamedTuple):
    start: int
    members: list[SiteTrace]


def _place(op: str, frames: Sequence[SourceFrame | SourceLine]) -> _Place:
    return (op, frames[0].file, frames[0].line) if frames else (op, "", 0)


def _place_of(trace: SiteTrace) -> _Place:
    return _place(trace.site.op, trace.site.frames)


def merged(sites: Sequence[SiteTrace], sass: Sequence[SassAccess] | None) -> Merged:
    """With no SASS, all that could be joined is."""
    shown = Counter((_place(access.op, access.frames), access.width) for access in sass or ())
    shared = [trace for trace in sites if trace.site.space == "shared"]
    spare = shown - Counter((_place_of(trace), trace.site.width) for trace in shared)
    current, touched = dict.fromkeys(sites), set[_Place]()
    for width in _WIDTHS:
        windows = sorted(_windows([t for t in shared if t in current], width), key=_emptiness)
        for window in windows:
            places = [_place_of(member) for member in window.members]
            touched.update(places)
            for member, place in zip(window.members, places, strict=True):
                # Where narrower accesses remain, only the count says how many were joined.
                alone = not any(shown[place, less] for less in (1, 2, 4, 8) if less < width)
                if sass is None or spare[place, width] > 0 or (alone and shown[place, width]):
                    spare[place, width] -= 1
                    for gone in window.members:
                        del current[gone]
                    current[_widened(member, window.start, width)] = None
                    break
    found = sorted(current, key=lambda trace: trace.site.order)
    ours = {(_place_of(trace), trace.site.width) for trace in found if trace.site.space == "shared"}
    odd = {place for place, _ in ours - set(shown)} & {place for place, _ in shown} & touched
    return Merged(found, {t for t in found if t.site.space == "shared" and _place_of(t) in odd})


def _emptiness(window: _Window) -> tuple[int, int]:
    return -sum(member.site.width for member in window.members), window.members[0].site.order


def _windows(sites: Sequence[SiteTrace], width: int) -> Iterator[_Window]:
    windows: dict[tuple[object, ...], list[SiteTrace]] = defaultdict(list)
    seen: Counter[tuple[str, str, int]] = Counter()
    for trace in sites:
        site = trace.site
        if not (site.base and site.op in ("load", "store") and 0 < site.width < width):
            continue
        found = [pattern.addresses[pattern.active] % width for pattern in trace.patterns]
        if found and (places := np.concatenate(found)).min() == places.max():
            key = site.base, site.op, site.offset
            seen[key] += 1  # A second access to one address belongs to a second instruction.
            windows[site.base, site.op, seen[key], site.offset - int(places[0])].append(trace)
    for (_, op, _, start), members in windows.items():
        assert isinstance(start, int)
        halves = {2 * (member.site.offset - start) // width for member in members}
        covered = sum(member.site.width for member in members)
        if len(halves) == 2 and (covered == width or op == "load"):
            yield _Window(start, sorted(members, key=lambda member: member.site.offset))


def _widened(trace: SiteTrace, start: int, width: int) -> SiteTrace:
    back = trace.site.offset - start
    patterns = [
        RequestPattern(p.addresses - back * p.active, p.active, p.repeats) for p in trace.patterns
    ]
    return replace(trace, site=replace(trace.site, width=width, offset=start), patterns=patterns)
