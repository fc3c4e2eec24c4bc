"""Reading the comments that probes leave, and what a kernel's launches agree on."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from tilescope.kernels.compiled import KnownLaunch, Sizes, SourceLine

_Value = TypeVar("_Value")
_RECORD = re.compile(r"(?://|;) tilescope launch (\d+) ([^\n]*)")
_NOT_CONSTANT = -(2**63 - 1)  # As probes.h has it for AMD.


class LaunchSite(NamedTuple):
    kernel: str
    place: SourceLine
    positions: tuple[int, ...]
    """Of the arguments that are recorded, after grid, block and shared bytes."""
    any_instance: bool
    """It says nothing of template arguments, so it holds for whichever are chosen."""
    ordinal: int = 0
    """Among its function's launches. A macro may put several on one line."""

    @property
    def statement(self) -> tuple[SourceLine, int]:
        return self.place, self.ordinal


class LaunchRecord(NamedTuple):
    site: LaunchSite
    symbol: str | None
    launch: KnownLaunch
    from_top: bool
    """It was reached from a function that no other calls, such as `main`."""


def read_records(assembly: str, sites: Sequence[LaunchSite]) -> Iterator[LaunchRecord]:
    for function in assembly.split("\n}"):
        if " tilescope launch " not in function:
            continue
        writes = Counter(re.findall(r"^\s*(?:@\S+\s+)?[a-z][\w.]*\s+(%\w+),", function, re.M))
        moved = dict(re.findall(r"^\s*mov\.[ubs]64\s+(%\w+), ([\w$%-]+);", function, re.M))
        for number, operands in _RECORD.findall(function):
            if int(number) >= len(sites):
                continue
            kernel, top, *rest = (_followed(operand, moved, writes) for operand in operands.split())
            site, values = sites[int(number)], [_number(value) for value in rest]
            arguments = zip(site.positions, values[7:], strict=False)
            known = {position: value for position, value in arguments if value is not None}
            launch = KnownLaunch(_sizes(values[3:6]), _sizes(values[:3]), values[6], known)
            symbol = kernel if kernel[0].isalpha() or kernel[0] == "_" else None
            yield LaunchRecord(site, symbol, launch, _number(top) == 1)


def _followed(operand: str, moved: dict[str, str], writes: Counter[str]) -> str:
    for _ in range(8):
        operand = moved.get(operand, operand) if writes[operand] == 1 else operand
    return operand


def _number(text: str) -> int | None:
    if not re.fullmatch(r"-?\d+|0x[\da-f]+", text):
        return None
    value = (int(text, 0) + 2**63) % 2**64 - 2**63
    return None if value == _NOT_CONSTANT else value


def _sizes(values: Sequence[int | None]) -> Sizes | None:
    x, y, z = values
    return (x, y, z) if x and y and z else None


def best_informed(records: Sequence[LaunchRecord]) -> list[LaunchRecord]:
    """A function's callers know more about its launches than it does alone."""
    reached = {record.site.statement for record in records if record.from_top}
    return [record for record in records if record.from_top or record.site.statement not in reached]


def agreed(records: Sequence[LaunchRecord], main_file: str) -> KnownLaunch:
    if not records:
        return KnownLaunch()
    # A launch whose block is settled serves, though another one's is chosen at run time.
    unsettled = {record.site.statement for record in records if not record.launch.block}
    settled = [record for record in records if record.site.statement not in unsettled]
    records = sorted(settled or records, key=lambda record: record.site.statement)
    launches = [record.launch for record in records]
    (file, line), *others = sorted({record.site.place for record in records})
    where = f"line {line}" + (f" of {file}" if file != main_file else "")
    rest = " (others are sized at run time)" * bool(settled and unsettled)
    return KnownLaunch(
        _same([launch.block for launch in launches]),
        _same([launch.grid for launch in launches]),
        _same([launch.shared_bytes for launch in launches]),
        {p: v for p, v in launches[0].args.items() if all(o.args.get(p) == v for o in launches)},
        f"the launch on {where}" + (f" and {len(others)} more" if others else "") + rest,
        tuple(dict.fromkeys(launch.block for launch in launches if launch.block)),
    )


def _same(values: Sequence[_Value]) -> _Value | None:
    return values[0] if len(set(values)) == 1 else None
