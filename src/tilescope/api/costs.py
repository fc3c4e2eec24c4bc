"""What an access costs, and the shared layout that makes it cheapest."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from tilescope.analysis.conversion import ConversionCost, conversion_cost
from tilescope.analysis.memory import coalescing as global_memory
from tilescope.analysis.memory import wavefronts as shared_memory
from tilescope.analysis.memory.banks import BankCost
from tilescope.analysis.memory.chips import op_named
from tilescope.analysis.memory.coalescing import SectorCost
from tilescope.analysis.memory.matrices import NoMatrices
from tilescope.analysis.repetition import over_one_tile
from tilescope.core.gpus import target_named
from tilescope.dialects import as_layout
from tilescope.dialects.options import checked_options
from tilescope.dialects.pairs import read_pair
from tilescope.errors import Error
from tilescope.jobs.check import Asked, check

if TYPE_CHECKING:
    from tilescope.analysis.fix.best import Fix
    from tilescope.api.layouts import ShapeOption


def wavefronts(addresses: Iterable[int | None], width: int, *, op: str, target: str) -> int:
    """Of one shared-memory instruction: a byte address or None a lane, `width` bytes a lane.

    >>> wavefronts([128 * lane for lane in range(32)], 4, op="load", target="a100")
    32
    """
    return shared_memory.wavefronts(addresses, width, op_named(op), target_named(target))


def sectors(addresses: Iterable[int | None], width: int) -> int:
    """The 32-byte sectors that one global-memory instruction touches."""
    return global_memory.sectors(addresses, width)


def banks(
    access: Any,
    memory: Any = None,
    *,
    dtype: Any = None,
    op: str = "load",
    target: str | None = None,
    shape: ShapeOption = None,
    vector: int | None = None,
) -> BankCost:
    """The bank conflicts of one access to shared memory, for all warps of a block together.

    With no `memory`, the access gives offsets. `vector` caps the elements a lane moves at once.

    >>> cost = banks("32:1", "(32,32):(32,1)", dtype="f32", target="sm_80")
    >>> cost.ways, cost.reason
    (32, 'lanes 0-31 all hit bank 0: no row bit reaches the bank bits')
    """
    options = checked_options(dtype=dtype, target=target, shape=shape)
    return cast(BankCost, _only_cost(Asked(memory, [(op, access)], options, vector=vector)))


def _only_cost(asked: Asked) -> BankCost | SectorCost:
    (access,) = check(asked).accesses
    if access.counts is None:
        raise NoMatrices(access.why_not)
    if "misaligned" in access.fault:
        raise Error(access.fault)
    return access.counts


def coalescing(
    access: Any,
    memory: Any = None,
    *,
    dtype: Any = None,
    target: str | None = None,
    shape: ShapeOption = None,
    vector: int | None = None,
) -> SectorCost:
    """The sectors of one access to global memory, against the fewest that could hold its bytes.

    >>> cost = coalescing("32:2", dtype="f32")
    >>> cost.sectors, cost.ideal
    (8, 4)
    """
    options = checked_options(dtype=dtype, target=target, shape=shape)
    asked = Asked(memory, [("load", access)], options, in_global=True, vector=vector)
    return cast(SectorCost, _only_cost(asked))


def conversion(
    source: Any, destination: Any, *, shape: ShapeOption = None, target: str | None = None
) -> ConversionCost:
    """How far values must move to get from one distribution to the other."""
    options = checked_options(shape=shape, target=target)
    before, after = read_pair(partial(as_layout, source), partial(as_layout, destination), options)
    before, after = over_one_tile(before, after, options.shape)
    return conversion_cost(before, after, options.target or before.target or after.target)


def fix(
    accesses: Iterable[tuple[str, Any]],
    *,
    dtype: Any = None,
    target: str | None = None,
    memory: Any = None,
    shape: ShapeOption = None,
    vector: int | None = None,
    keep_vectors: bool = False,
) -> Fix:
    """The shared layout with the fewest wavefronts for all the (op, access) pairs together.

    `memory` is the layout in use, if there is one. With `keep_vectors`, no vector gets narrower.

    >>> rows, columns = "(32,32):(32,1)", "(32,32):(1,32)"
    >>> fix([("store", rows), ("load", columns)], shape=(32, 32), dtype="f32", vector=1).form
    'row-major with Sw<5,0,5>'
    """
    from tilescope.jobs import fix as job

    try:
        pairs = [(op, access) for op, access in accesses]
    except (TypeError, ValueError):
        raise Error("accesses are a list of pairs, such as [('store', a), ('load', b)]") from None
    options = checked_options(dtype=dtype, target=target, shape=shape)
    asked = Asked(memory, pairs, options, vector=vector, one_tile=True)
    return job.fix(asked, keep_vectors=keep_vectors).repairs[0].best
