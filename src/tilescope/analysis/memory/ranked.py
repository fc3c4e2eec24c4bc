"""The totals of a plain load or store from its bases alone, at the same speed for any tile.

It answers only where threads and memory are both linear over F2 and every lane takes part. All
else, every refusal included, is left to the tables, which the tests hold it equal to.
"""

from collections.abc import Sequence
from typing import NamedTuple

from tilescope import limits
from tilescope.analysis.memory.bitwise import bit_access
from tilescope.core.axes import Role
from tilescope.core.f2 import combine
from tilescope.core.gpus import MATRIX_OPS, WIDEST_BYTES, Op, Target
from tilescope.core.layout import Layout
from tilescope.core.views import by_role, storage
from tilescope.ir.bits import affine_form, bit_count, is_power_of_two
from tilescope.ir.node import ONE, UOp

Columns = Sequence[int]


class Totals(NamedTuple):
    vector: int
    width: int
    ways: int
    wavefronts: int
    ideal: int
    instructions: int


def ranked_totals(
    threads: Layout, memory: Layout | None, bits: int, op: Op, chip: Target, most: int | None
) -> Totals | None:
    sound = (
        is_power_of_two(bits) and bits <= 8 * WIDEST_BYTES and threads.points <= limits.HELD_VALUES
    )
    if op in MATRIX_OPS or not sound or (digits := _digits(threads, chip)) is None:
        return None
    variables, registers = digits
    offsets = _offsets(_columns(threads, variables), memory)
    if offsets is None or 2 * max(offsets) > limits.ACCESSED_OFFSET:
        return None
    warps = registers + bit_count(chip.warp_size)
    access = bit_access(
        op, offsets[:registers], offsets[registers:warps], offsets[warps:], bits, chip,
        vectors=range(1, most + 1) if most else None,
    )  # fmt: skip
    served = access.served(access.bases)
    assert served, "single elements can always be moved"
    mode, ways = served
    width = max((bits << mode.length) // 8, 1)
    return Totals(1 << mode.length, width, ways, mode.ideal * ways, mode.ideal, mode.instructions)


def _digits(threads: Layout, chip: Target) -> tuple[list[UOp], int] | None:
    """The variables from the lowest register bit to the highest warp bit, and the register bits."""
    if any(axis.threads or not is_power_of_two(axis.size) for axis in threads.in_axes):
        return None
    groups = by_role(threads.in_axes)
    bits = {role: sum(bit_count(axis.size) for axis in axes) for role, axes in groups.items()}
    lanes = bit_count(chip.warp_size)
    if bits[Role.BLOCK] or not (bits[Role.LANE] == lanes or bits[Role.THREAD] >= lanes):
        return None
    order = (Role.REGISTER, Role.THREAD, Role.LANE, Role.WARP, Role.BLOCK)
    return [axis.variable for role in order for axis in groups[role][::-1]], bits[Role.REGISTER]


def _columns(layout: Layout, variables: Sequence[UOp]) -> list[Columns] | None:
    """For each output, its value at each input bit."""
    forms = affine_form(layout.expressions, variables) if layout.mask is ONE else None
    if forms is None or any(form.constant for form in forms):
        return None
    return [form.columns for form in forms]


def _offsets(coordinates: list[Columns] | None, memory: Layout | None) -> Columns | None:
    if coordinates is None or memory is None:
        return coordinates[0] if coordinates and len(coordinates) == 1 else None
    stored = storage(memory)
    fits = len(coordinates) == len(stored.in_axes) and all(
        is_power_of_two(size) and max(columns) < size
        for columns, size in zip(coordinates, stored.in_sizes, strict=True)
    )
    if not fits or len(stored.out_axes) != 1 or not (placed := _columns(stored, stored.variables)):
        return None
    elements, shift = [0] * len(coordinates[0]), 0
    for columns, size in zip(coordinates, stored.in_sizes, strict=True):
        elements = [low | value << shift for low, value in zip(elements, columns, strict=True)]
        shift += bit_count(size)
    return [combine(placed[0], element) for element in elements]
