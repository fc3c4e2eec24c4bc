r"""Grids that name an owner in each cell: `T5:1`, `B0:T5:1|B1:T5:1` or `T5V1`.

>>> read_owners("[[T0:0, T0:1]\n [T1:0, T1:1]]").coordinates[0].tolist()
[[0, 0], [1, 1]]
"""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tilescope import limits
from tilescope.core.axes import Axis, Role
from tilescope.errors import Error, Span, TooLarge
from tilescope.ir.evaluate import Array

_OWNER = re.compile(r"(?:B(\d{1,9}):\s*)?T\s*(\d{1,9})\s*[:V]\s*(\d{1,9})", re.ASCII)
_CELL = re.compile(rf"{_OWNER.pattern}(?:\s*\|\s*{_OWNER.pattern})*", re.ASCII)


class OwnerTable(NamedTuple):
    """For each owner or offset, the coordinates held; -1 if it never appears."""

    axes: tuple[Axis, ...]
    shape: tuple[int, ...]
    coordinates: tuple[Array, ...]


def names_owners(text: str) -> bool:
    return bool(_OWNER.search(text))


def read_owners(text: str) -> OwnerTable:
    # Inside brackets, as Triton prints, a bar joins the owners of one cell. Elsewhere it is a rule.
    bracketed = re.search(r"\[\s*[BT]\s*\d", text)
    cells = list((_CELL if bracketed else _OWNER).finditer(text))
    shape = grid_shape(text, cells, bool(bracketed))
    slots = [
        (int(thread), int(register), int(block or 0), position)
        for position, cell in enumerate(cells)
        for block, thread, register in _OWNER.findall(cell[0])
    ]
    return owners_from(np.array(slots), shape)


def grid_shape(text: str, cells: list[re.Match[str]], bracketed: bool) -> tuple[int, ...]:
    """From how many brackets (or line ends) lie between each cell and the next."""
    gaps = (text[a.end() : b.start()] for a, b in pairwise(cells))
    depths = [gap.count("]") if bracketed else int("\n" in gap) for gap in gaps]
    opening = re.findall(r"\[[\[\s]*$", text[: cells[0].start()][-200:])
    rank = max(max(depths, default=0) + 1, opening[0].count("[") if opening else 1)
    spans = [
        next((i + 1 for i, depth in enumerate(depths) if depth >= level), len(cells))
        for level in range(rank + 1)
    ]
    wrong = [
        i for i, depth in enumerate(depths) if depth != sum((i + 1) % n == 0 for n in spans[1:])
    ]
    if wrong or len(cells) % spans[-2]:
        place = Span(text, *cells[wrong[0] if wrong else -1].span())
        raise Error("this row is not as long as the first", place)
    return tuple(spans[level] // spans[level - 1] for level in range(rank, 0, -1))


def owners_of_threads(threads: Array) -> OwnerTable:
    """From a table of thread numbers. A thread's elements take its registers in row-major order."""
    if threads.dtype.kind not in "iu" or threads.min() < 0:
        raise Error("a table of owners holds thread numbers: integers from 0")
    order = np.argsort(threads, axis=None, kind="stable")
    ordered = threads.ravel()[order].astype(np.int64)
    registers = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    return owners_from(np.stack([ordered, registers, 0 * order, order], 1), threads.shape)


def owners_from(slots: Array, shape: tuple[int, ...]) -> OwnerTable:
    """Each row of `slots` is (thread, register, block, row-major position)."""
    sizes = [int(top) + 1 for top in slots[:, :3].max(axis=0)]
    if sizes[0] * sizes[1] * sizes[2] > limits.INVERSE_POINTS:
        raise TooLarge(f"the owners' numbers pass the limit of {limits.INVERSE_POINTS:,} registers")
    positions = np.full(sizes, -1)
    positions[tuple(slots[:, :3].T)] = slots[:, 3]
    if (twice := np.flatnonzero(positions[tuple(slots[:, :3].T)] != slots[:, 3])).size:
        thread, register = slots[twice[0], :2]
        raise Error(f"register {register} of thread {thread} appears in two cells")
    roles = (Role.THREAD, Role.REGISTER, Role.BLOCK)[: 2 + (sizes[2] > 1)]
    positions = positions.reshape(sizes[: len(roles)])
    found = np.unravel_index(np.maximum(positions, 0), shape)
    axes = tuple(Axis(role.value, size, role) for role, size in zip(roles, sizes, strict=False))
    return OwnerTable(axes, shape, tuple(np.where(positions < 0, -1, axis) for axis in found))
