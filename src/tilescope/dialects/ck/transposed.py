"""The two ends of gfx950's transposing load from LDS.

>>> addresses = lane_group(16, 2, loaded=False)
>>> transposed(addresses, 2, loaded=True) == lane_group(16, 2, loaded=True)
True

Each lane of a group of 16 names 8 bytes of a row, and gets 8 bytes of a column. An encoding suits
the load if it ends in that pattern. Whatever lies outside the pattern only changes dimension.
"""

from tilescope.dialects.ck.distribution import (
    Factor,
    TileDistribution,
    make_embed_tile_distribution_encoding,
    swapped,
)
from tilescope.errors import Error

GROUPS = (64, 32, 16)


def lane_group(lanes: int, size: int, loaded: bool) -> TileDistribution:
    """What `lanes` lanes address, or what they hold once `loaded`. An element has `size` bytes."""
    if lanes not in GROUPS or size not in (1, 2):
        raise Error("a transposing load takes 16, 32 or 64 lanes, and elements of 1 or 2 bytes")
    run = 8 // size
    if loaded:
        return TileDistribution(((), (lanes,), (run,)), ((Factor(1, 0),),), (Factor(2, 0),))
    lane = (Factor(2, 0), Factor(1, 0), Factor(2, 1))
    return TileDistribution(((), (run,), (lanes // 16, 16 // run, run)), (lane,), (Factor(2, 2),))


def around(outer: TileDistribution, group: TileDistribution) -> TileDistribution:
    """Embed `group`, whose lanes are the fastest part of the last P of `outer`."""
    whole = make_embed_tile_distribution_encoding(outer, group)
    *warps, slow, fast = whole.ps
    return TileDistribution(whole.factors, (*warps, slow + fast), whole.ys)


def transposed(encoding: TileDistribution, size: int, loaded: bool) -> TileDistribution:
    """The other end of the load: what is `loaded`, or else what is addressed."""
    for lanes in GROUPS if len(encoding.factors) == 3 and encoding.ps else ():
        group = lane_group(lanes, size, not loaded)
        pairs = zip(encoding.factors, group.factors, strict=True)
        outer = TileDistribution(
            tuple(whole[: len(whole) - len(part)] for whole, part in pairs),
            (*encoding.ps[:-1], encoding.ps[-1][: -len(group.ps[0])]),
            encoding.ys[:-1],
        )
        named = {*outer.ys, *(factor for p in outer.ps for factor in p)}
        if around(outer, group) == encoding and named <= set(outer.every_factor):
            return around(swapped(outer), lane_group(lanes, size, loaded))
    run = 8 // size
    ends = f"(lanes) and ({run})" if not loaded else f"({run}) and (lanes / 16, {16 // run}, {run})"
    raise Error(
        "this encoding does not suit a transposing load",
        hint=f"its two Xs must end in the factors {ends}, named last by the last P and Y",
    )
