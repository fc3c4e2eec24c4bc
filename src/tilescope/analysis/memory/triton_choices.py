"""Which instructions a compiler uses to move a tile between registers and shared memory.

These are Triton's choices, which `oracles/test_banks.py` compares with its LLVM IR: ldmatrix or
stmatrix wherever the layouts allow and the memory is not padded, and otherwise the widest vector.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from tilescope.analysis.memory.addresses import Reach, bit_offsets, holdings, reach
from tilescope.analysis.memory.banks import BankCost, counted
from tilescope.analysis.memory.chips import modelled
from tilescope.analysis.memory.matrices import NoMatrices, from_fragments
from tilescope.analysis.memory.vectors import vectorized
from tilescope.core.dtypes import DType
from tilescope.core.gpus import Op, Target
from tilescope.core.layout import Layout
from tilescope.core.views import storage
from tilescope.errors import CannotTell

# Transposing instructions whose lane groups are not known: the GPU's feature, the operations, the
# bits of an element, and the lanes that hold consecutive elements where the compiler can use them.
_TRANSPOSING = (
    ("ds_read_b64_tr_b16", "transposing_reads", ("load",), 16, range(4)),
    ("ds_read_b64_tr_b8", "transposing_reads", ("load",), 8, range(8)),
    ("ldmatrix.trans.b8", "byte_matrices", ("load",), 8, range(0, 32, 4)),
    ("stmatrix.trans.b8", "byte_matrices", ("store",), 8, range(0, 32, 4)),
)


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
    matrix_op: Op = "ldmatrix" if op == "load" else "stmatrix"
    if chip.supports(matrix_op) and bit_offsets(storage(memory)) is not None:
        with suppress(NoMatrices):
            ways = from_fragments(touched, dtype.bits)
            costs = (counted(held, memory, way, dtype, matrix_op, target) for way in ways)
            return min(costs, key=lambda cost: cost.wavefronts)
    _refuse_transposing(touched, dtype.bits, op, target)
    return counted(held, memory, vectorized(touched, dtype.bits), dtype, op, target)


def _refuse_transposing(touched: Reach, bits: int, op: Op, target: Target) -> None:
    for name, feature, ops, width, lanes in _TRANSPOSING:
        if (
            getattr(target, feature)
            and op in ops
            and bits == width
            and touched.offsets.shape[2] > 1
        ):
            offsets = touched.offsets[:, list(lanes)]
            in_order = (offsets == offsets[:, :1] + np.arange(len(lanes))[:, None]).all()
            # NVIDIA's rows are 16 bytes: eight lanes, and a register for the second half.
            halves = (touched.offsets - touched.offsets[..., :1] == len(lanes)).all(axis=(0, 1))
            if in_order and (target.vendor == "amd" or halves.any()):
                raise CannotTell(f"the compiler can use {name}, whose lane groups are not known")
