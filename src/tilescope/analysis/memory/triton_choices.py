"""Which instructions a compiler uses to move a tile between registers and shared memory.

These are Triton's choices, which `oracles/test_banks.py` compares with its LLVM IR: ldmatrix or
stmatrix wherever the layouts allow and the memory is not padded, and otherwise the widest vector.
In padded memory a vector is registers in their own order, wherever it starts.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from tilescope.analysis.memory.addresses import Reach, bit_offsets, holdings, reach
from tilescope.analysis.memory.banks import BankCost, counted
from tilescope.analysis.memory.chips import modelled
from tilescope.analysis.memory.matrices import NoMatrices, from_fragments
from tilescope.analysis.memory.vectors import (
    Instructions,
    distinct_registers,
    first_points,
    vectorized,
    widest_vector,
)
from tilescope.analysis.memory.wavefronts import count
from tilescope.core.dtypes import DType
from tilescope.core.gpus import Op, Target
from tilescope.core.layout import Layout
from tilescope.core.views import storage
from tilescope.errors import CannotTell
from tilescope.ir.evaluate import Array

_LEAST_ASYNC_BYTES = 4
_TRANSPOSED_LANES = 16
"""`ds_read_b64_tr` transposes within so many lanes."""


def compiled_cost(
    threads: Layout, memory: Layout, dtype: DType, op: Op, target: Target, asynchronous: bool
) -> BankCost:
    """`op` is load or store. An asynchronous store copies straight from global memory."""
    chip = modelled(target)
    held = holdings(threads, target)
    touched = reach(held, memory)
    if asynchronous:
        found = vectorized(touched, dtype.bits, in_order=True)
        note = "cp.async writes shared memory as a store of the same width does"
        return replace(counted(held, memory, found, dtype, op, target), notes=(note,))
    padded = is_padded(memory)
    matrix_op: Op = "ldmatrix" if op == "load" else "stmatrix"
    if chip.supports(matrix_op) and not padded:
        with suppress(NoMatrices):
            ways = from_fragments(touched, dtype.bits)
            costs = (counted(held, memory, way, dtype, matrix_op, target) for way in ways)
            return min(costs, key=lambda cost: cost.wavefronts)
    if target.byte_matrices and dtype.bits == 8:
        _refuse_byte_matrices(touched, matrix_op)
    if (
        target.transposing_reads
        and op == "load"
        and (reads := _transposing_reads(touched, dtype.bits))
    ):
        return counted(held, memory, reads, dtype, op, target)
    return counted(
        held, memory, vectorized(touched, dtype.bits, in_order=padded), dtype, op, target
    )


def is_padded(memory: Layout) -> bool:
    return bit_offsets(storage(memory)) is None


def _refuse_byte_matrices(touched: Reach, op: Op) -> None:
    """A row is 16 bytes: every fourth lane, and a register for the second half."""
    offsets = touched.offsets[:, ::4]
    in_order = (offsets == offsets[:, :1] + np.arange(8)[:, None]).all()
    if in_order and (touched.offsets - touched.offsets[..., :1] == 8).all(axis=(0, 1)).any():
        raise CannotTell(f"the compiler can use {op}.trans.b8, whose lane groups are not known")


def _transposing_reads(touched: Reach, bits: int) -> Instructions | None:
    """`ds_read_b64_tr`, if neighbouring lanes hold neighbouring elements.

    Each lane names 8 bytes, which as many lanes as that has elements receive in one register.
    """
    run, (warps, lanes, _) = 64 // bits, touched.offsets.shape
    registers = distinct_registers(touched)
    if bits not in (8, 16) or touched.active is not None or len(registers.registers) % run:
        return None
    # [warp, 16 lanes, run of lanes, lane of the run, instruction, register of the instruction]
    shape = warps, lanes // _TRANSPOSED_LANES, _TRANSPOSED_LANES // run, run, -1, run
    offsets = registers.offsets.reshape(shape)
    starts = offsets[:, :, :, :1]
    if (offsets != starts + np.arange(run)[:, None, None]).any() or (starts % run).any():
        return None

    def by_instruction(table: Array) -> Array:
        return table.reshape(shape)[:, :, :, 0].transpose(0, 3, 1, 4, 2).reshape(-1, lanes)

    return Instructions(
        by_instruction(offsets) * bits // 8, None, by_instruction(first_points(touched, registers)),
        np.repeat(np.arange(warps), offsets.shape[4]), run, 8, "a transposing read is 8 bytes",
        f".tr_b{bits}",
    )  # fmt: skip


def misaligned(cost: BankCost) -> str:
    """What Triton emits where padding misaligns its vectors; empty where it does not."""
    held, memory, found, _ = cost.workings
    if memory is None or found.suffix or not is_padded(memory):
        return ""
    return misaligned_in(reach(held, memory), cost.dtype.bits, cost.op)


def misaligned_in(touched: Reach, bits: int, op: Op) -> str:
    """Triton takes the widest run of a thread's elements, and never asks where it starts."""
    vector = widest_vector(bits)
    ordered = distinct_registers(touched).offsets
    while vector > 1 and touched.active is None:
        runs = ordered.reshape(-1, vector) if ordered.shape[-1] % vector == 0 else None
        if runs is not None and (runs == runs[:, :1] + np.arange(vector)).all():
            odd = runs[runs[:, 0] % vector != 0, 0]
            if not odd.size:
                break
            return (
                f"Triton emits {vector * bits // 8}-byte {op}s whatever the padding, so the one at "
                f"byte {int(odd.min()) * bits // 8} is misaligned"
            )
        vector //= 2
    return ""


def if_narrower(cost: BankCost) -> int:
    """The ways of an asynchronous copy if its pointers allow only the narrowest."""
    held, memory, _, _ = cost.workings
    most = max(8 * _LEAST_ASYNC_BYTES // cost.dtype.bits, 1)
    found = vectorized(reach(held, memory), cost.dtype.bits, most, in_order=True)
    return count(found.addresses, found.active, found.width, cost.op, cost.target).ways


def if_fused(cost: BankCost) -> int | None:
    """The ways of 8-byte loads if the back end pairs them; None where that changes no rule."""
    rule = cost.target.fused_loads
    if rule is None or cost.op != "load" or cost.width != 8:
        return None
    found = cost.workings.instructions
    if found.suffix or np.count_nonzero(found.warps == 0) < 2:
        return None
    return count(found.addresses, found.active, 8, "load", cost.target, rule).ways
