"""Costs as text and as JSON."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from tilescope.analysis.conversion import LEVELS, ConversionCost, Journey
from tilescope.analysis.memory.banks import BankCost, ways_text
from tilescope.core.axes import HARDWARE, shape_text
from tilescope.wording import counted

if TYPE_CHECKING:
    from tilescope.analysis.memory.coalescing import SectorCost
    from tilescope.jobs.check.inputs import Question
    from tilescope.jobs.check.record import Costed

_WIDTH = 100
_DISTANCES = ("in place", "within a thread", "between lanes", "between warps", "between blocks")


def field_lines(label: str, text: str) -> list[str]:
    start = f"  {label:<11}"
    wrapped = textwrap.wrap(text, _WIDTH - len(start), break_on_hyphens=False)
    return [(" " * len(start) if i else start) + line for i, line in enumerate(wrapped)]


def assumption_lines(assumptions: Iterable[str]) -> list[str]:
    return [f"assumed: {assumption}" for assumption in dict.fromkeys(assumptions)]


def heading(question: Question, space: str = "shared") -> str:
    tile = f"{shape_text(question.shape)} " if question.shape else ""
    return f"{tile}{question.dtype} in {space} memory on {question.target}"


def picked_lines(question: Question) -> list[str]:
    parts = [f"{label} is {name}" for label, name in question.picked]
    return ["; ".join(parts)] if parts else []


def fault_word(access: Costed) -> str:
    return "misaligned" if "misaligned" in access.fault else "wrong element type"


def verdict(cost: BankCost | SectorCost) -> str:
    if isinstance(cost, BankCost):
        return ways_text(cost.ways)
    return f"{cost.sectors / cost.ideal:.3g}x the ideal traffic" if cost.excess else "coalesced"


def cost_lines(access: Costed) -> list[str]:
    """One access, without its assumptions."""
    if (cost := access.counts) is None:
        return [f"{access.name}: not possible", *field_lines("why", access.why_not)]
    if access.fault:
        return [f"{access.name}: {fault_word(access)}", *field_lines("why", access.fault)]
    if access.advisory:
        aside = " (not counted, since the layout allows vectors)" if cost.excess else ""
        return [f"{access.name}: {verdict(cost)}{aside}"]
    if isinstance(cost, BankCost):
        label, total, kind = "wavefronts", cost.wavefronts, cost.instruction
    else:
        label, total, kind = "sectors", cost.sectors, f"{cost.width}-byte {access.op}"
    lines = [
        f"{access.name}: {verdict(cost)}",
        *field_lines("vector", f"{counted(cost.vector, 'element')}: {access.limit or cost.limit}"),
        *field_lines(label, f"{total:,}, ideal {cost.ideal:,} ({cost.instructions:,} x {kind})"),
    ]
    return lines + (field_lines("why", cost.reason) if cost.excess else [])


def cost_json(access: Costed) -> dict[str, Any]:
    if (cost := access.counts) is None:
        return {"possible": False, "reason": access.why_not}
    if isinstance(cost, BankCost):
        group = cost.example
        lanes = [{**lane._asdict(), "banks": list(lane.banks)} for lane in group.lanes]
        own = {"instruction": cost.instruction, "ways": cost.ways, "wavefronts": cost.wavefronts}
        example = {**group._asdict(), "lanes": lanes}
    else:
        own, example = {"sectors": cost.sectors}, cost.example._asdict()
    return {
        "possible": True,
        **own,
        "ideal": cost.ideal,
        "excess": cost.excess,
        "instructions": cost.instructions,
        "vector": cost.vector,
        "bytes_per_lane": cost.width,
        "vector_limit": access.limit or cost.limit,
        "reason": access.reason,
        **({"fault": fault_word(access)} if access.fault else {}),
        "assumptions": list(cost.assumptions),
        "example": example,
    }


def conversion_cells(cost: ConversionCost) -> tuple[str, str]:
    """The farthest distance, and how many values go that far."""
    level = LEVELS.index(cost.level)
    if not level:
        return "free", cost.reason
    share = f"{cost.counts[level]:,} of {sum(cost.counts):,}"
    return _DISTANCES[level], f"{share} values change {HARDWARE[level - 1]}s"


def conversion_lines(cost: ConversionCost) -> list[str]:
    moved = [f"{n:,} {where}" for n, where in zip(cost.counts, _DISTANCES, strict=True) if n]
    lines = [f"{cost.level}: {cost.reason}", *field_lines("values", ", ".join(moved))]
    for position, move in enumerate(cost.moves):
        lines += field_lines("" if position else "bits", str(move))
    return lines + (field_lines("example", str(cost.example)) if cost.example else [])


def conversion_json(cost: ConversionCost) -> dict[str, Any]:
    return {
        "level": cost.level,
        "reason": cost.reason,
        "values": dict(zip(LEVELS, cost.counts, strict=True)),
        "moves": [
            {
                "element": move.element,
                "from": [f"{role}[{bit}]" for role, bit in move.sources],
                "to": "{}[{}]".format(*move.destination),
            }
            for move in cost.moves
        ],
        "example": cost.example and _journey_json(cost.example),
    }


def _journey_json(journey: Journey) -> dict[str, Any]:
    ends = {"from": journey.source, "to": journey.destination}
    places = {end: dict(zip(HARDWARE, place, strict=True)) for end, place in ends.items()}
    return {"element": journey.element, **places}
