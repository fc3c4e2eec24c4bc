"""Pictures of a cost: one lane group on the banks, or one request on its sectors."""

from collections.abc import Mapping, Sequence

import numpy as np

from tilescope.analysis.memory.banks import BankCost
from tilescope.analysis.memory.coalescing import SECTOR_BYTES, SectorCost
from tilescope.analysis.memory.reasons import numbered
from tilescope.core.gpus import BANK_BYTES
from tilescope.ir.evaluate import Array
from tilescope.jobs.draw.values import class_scene
from tilescope.render.color import ALERT, DISTINCT, EMPTY, PLAIN
from tilescope.render.scene import Scene
from tilescope.wording import counted

_BANK_LEGEND = {"idle": EMPTY, "served at once": DISTINCT[0], "has to wait": ALERT}
_SECTOR_LEGEND = {"fetched for nothing": PLAIN, "used": DISTINCT[0]}
_BRIEF_ROWS, _BRIEF_COLUMNS = 8, 16

BankCells = dict[tuple[int, int], list[int]]
"""The lanes in each (row, column)."""


def cost_scene(cost: BankCost | SectorCost, title: str = "", brief: bool = False) -> Scene:
    """`brief` is for a terminal: only the first rows, and of many banks only some."""
    if isinstance(cost, BankCost):
        return bank_scene(cost, title, brief)
    return sector_scene(cost, title, brief)


def _grid(cells: BankCells, rows: Sequence[int], columns: Sequence[int]) -> tuple[Array, Array]:
    """Which cells have a lane, and the label of each."""
    lanes = [[cells.get((row, column), []) for column in columns] for row in rows]
    labels = np.array([[f"{c[0]}{'+' * (len(c) > 1)}" if c else "" for c in r] for r in lanes])
    return labels != "", labels


def _notes(cells: BankCells, shown: Mapping[str, tuple[int, int]]) -> list[str]:
    shared = any(len(lanes) > 1 for lanes in cells.values())
    cut = [f"{some} of {every} {noun}" for noun, (some, every) in shown.items() if some < every]
    return [
        "a cell shows its lane" + "; + means that others share its word" * shared,
        *[f"showing {' and '.join(cut)}; -o FILE draws all"] * bool(cut),
    ]


def bank_scene(cost: BankCost, title: str = "", brief: bool = False) -> Scene:
    """The worst group: a row for each pass, a column for the banks that one lane covers."""
    group, banks, step = cost.example, cost.rule.banks, max(cost.width // BANK_BYTES, 1)
    cells: BankCells = {}
    for lane in group.lanes:
        cells.setdefault((lane.turn, lane.banks[0]), []).append(lane.lane)
    turns, firsts = range(group.passes), range(0, banks, step)
    if brief:
        most = _BRIEF_COLUMNS if step == 1 else _BRIEF_COLUMNS // 2
        start = group.busiest[0].banks[0] // step // most * most
        turns, firsts = turns[:_BRIEF_ROWS], firsts[start : start + most]
    busy, labels = _grid(cells, turns, firsts)
    who = numbered("lane", (lane.lane for lane in group.lanes))
    shown = {"passes": (len(turns), group.passes), "banks": (len(firsts) * step, banks)}
    return class_scene(
        busy * (1 + (np.array(turns)[:, None] > 0)),
        _BANK_LEGEND,
        title=title or cost.instruction,
        subtitle=f"{who} of warp {group.warp}: {counted(group.passes, 'pass')}",
        axes=["pass", "bank"],
        labels=labels,
        ticks={
            "pass": range(1, len(turns) + 1),
            "bank": [f"{at}-{at + step - 1}" if step > 1 else f"{at:3}" for at in firsts],
        },
        notes=_notes(cells, shown),
    )


def sector_scene(cost: SectorCost, title: str = "", brief: bool = False) -> Scene:
    """The worst request: a row for each sector that it touches."""
    request, step = cost.example, max(cost.width, BANK_BYTES)
    cells: BankCells = {}
    for lane, address in enumerate(request.addresses):
        if address is not None:
            sector, byte = divmod(address // step * step, SECTOR_BYTES)
            cells.setdefault((sector, byte), []).append(lane)
    sectors = sorted({sector for sector, _ in cells})[: _BRIEF_ROWS if brief else None]
    starts = range(0, SECTOR_BYTES, step)
    used, labels = _grid(cells, sectors, starts)
    return class_scene(
        used.astype(int),
        _SECTOR_LEGEND,
        title=title or f"{cost.width}-byte request",
        subtitle=f"warp {request.warp}: {request.sectors} sectors, ideal {request.ideal}",
        axes=["sector", "byte"],
        labels=labels,
        ticks={"sector": sectors, "byte": [f"{at}-{at + step - 1}" for at in starts]},
        notes=_notes(cells, {"sectors": (len(sectors), request.sectors)}),
    )
