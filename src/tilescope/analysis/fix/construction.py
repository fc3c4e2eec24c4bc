"""Construct the best linear layout for some accesses, and a bound that no layout can beat.

A layout is told by the elements at offsets 1, 2, 4 and so on. Rows and columns of a 32x32 tile
of f32 are both conflict-free once each step of 32 offsets moves along a diagonal:

>>> from tilescope.analysis.memory.bitwise import bit_access
>>> from tilescope.core.gpus import TARGETS
>>> across, down = [1, 2, 4, 8, 16], [32, 64, 128, 256, 512]
>>> both = [bit_access("store", [], across, down, 32, TARGETS[2]),
...         bit_access("load", [], down, across, 32, TARGETS[2])]
>>> plan = plans(both, 10)[0]
>>> plan.bound.wavefronts, [divmod(element, 32) for element in complete(plan, both, 10)[5:]]
(64, [(1, 1), (2, 2), (4, 4), (8, 8), (16, 16)])

The lowest offsets hold the vectors: a *chain* of elements, of which each access takes a prefix.
Elements a multiple of 128 bytes apart share a bank, so the highest offsets must span a space that
meets no lane group's. For two accesses such a space always exists, unless a wide vector leaves
too few banks to choose from; then a shorter chain is tried. This is the method of "Linear
Layouts" (arXiv 2505.23819), carried over to any number of accesses and to AMD's lane groups.
"""

import operator
import random
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations
from typing import NamedTuple

from tilescope.analysis.memory.bitwise import NOTHING, BitAccess, InstructionKind, Score, rank
from tilescope.core.f2 import Subspace, combine

BitChain = tuple[int, ...]

_MOST_TERMS = 3
"""Bits XORed into one offset bit. Two are enough for two accesses."""


class Plan(NamedTuple):
    chain: BitChain
    modes: tuple[InstructionKind, ...]
    bound: Score
    """No layout with these vectors, linear or not, costs less."""


def covers(access: BitAccess, size: int) -> bool:
    """Whether it touches the whole tile of 2^`size` elements."""
    return rank(access.bases) == size


def plans(accesses: Sequence[BitAccess], size: int) -> list[Plan]:
    """Every distinct choice of vectors, those with the fewest instructions first."""
    # Counting places in a vector is only sound where each bit of a thread is a coordinate bit.
    plain = all(
        covers(access, size) and all(basis & basis - 1 == 0 for basis in access.bases)
        for access in accesses
    )
    found = []
    for chain in _chains(accesses):
        modes = tuple(mode for access in accesses if (mode := access.mode_for(chain)))
        if len(modes) == len(accesses) and max(mode.length for mode in modes) == len(chain):
            bound = NOTHING
            for access, mode in zip(accesses, modes, strict=True):
                crowding = _crowding(access, mode, chain) if plain else 0
                bound = bound.plus(Score(mode.ideal << crowding, mode.ideal, (mode.instructions,)))
            found.append(Plan(chain, modes, bound))
    return sorted(found, key=lambda plan: sum(plan.bound.instructions))


def _chains(accesses: Sequence[BitAccess]) -> Iterator[BitChain]:
    """One chain of each kind: elements that play the same part in every access are alike."""
    word = min(mode.unit for access in accesses for mode in access.modes)
    level: list[BitChain] = [()]
    while level:
        yield from level
        longer: dict[object, BitChain] = {}
        for chain in level:
            steps = [_next_steps(access, chain) for access in accesses]
            for element in dict.fromkeys(element for step in steps for element in step):
                new = (*chain, element)
                if rank(new) == len(new):
                    taken = [_taken(access, new) for access in accesses]
                    parts = [tuple(_part(access, e) for access in accesses) for e in new]
                    kind = (*taken, *(tuple(sorted(parts[:cut])) for cut in (word, *taken)))
                    longer.setdefault(kind, new)
        level = list(longer.values())


def _next_steps(access: BitAccess, chain: BitChain) -> list[int]:
    """The elements that would lengthen this access's vector, if all of `chain` is in it."""
    steps: list[int] = []
    for mode in access.modes:
        positions = range(access.registers) if mode.prefix is None else mode.prefix
        own = [access.bases[position] for position in positions]
        if len(chain) < mode.length:
            if mode.prefix is None and set(chain) <= set(own):
                steps += own
            elif list(chain) == own[: len(chain)]:
                steps.append(own[len(chain)])
    return steps


def _taken(access: BitAccess, chain: BitChain) -> int:
    lengths = range(len(chain))
    return next((n for n in lengths if chain[n] not in _next_steps(access, chain[:n])), len(chain))


def _part(access: BitAccess, element: int) -> int:
    """-1 for any register of a plain access, -2 for no part in a lane group, else a position."""
    if element not in access.bases:
        return -2
    position = access.bases.index(element)
    if position < access.registers and access.modes[0].prefix is None:
        return -1
    return position if any(g >> position & 1 for m in access.modes for g in m.group) else -2


def _crowding(access: BitAccess, mode: InstructionKind, chain: BitChain) -> int:
    """By the pigeonhole principle: lanes at one place in different vectors have few banks."""
    if mode.unit > len(chain):
        return 0
    together = [*(combine(access.bases, lanes) for lanes in mode.group), *chain[: mode.unit]]
    places = rank(element & sum(chain) for element in together)
    return max(rank(together) - places - (mode.banks - len(chain)), 0)


def complete(
    plan: Plan, accesses: Sequence[BitAccess], size: int, chance: random.Random | None = None
) -> list[int]:
    """The elements at offsets 1, 2, 4, ... `chance` varies the choices, for another try."""
    pool = _outside_vectors(plan, accesses, size)
    word = max(min(max(mode.unit for mode in plan.modes), size) - len(plan.chain), 0)
    low = [*plan.chain, *pool[:word]]
    choices = pool[word:][::-1]
    if chance:
        chance.shuffle(choices)
    taken = Subspace(low)
    groups = [
        Subspace([*(combine(access.bases, lanes) for lanes in mode.group), *low[: mode.unit]])
        for access, mode in zip(accesses, plan.modes, strict=True)
    ]
    high: list[int] = []
    for position in reversed(range(max(min(mode.banks for mode in plan.modes), len(low)), size)):
        pairs = zip(groups, plan.modes, strict=True)
        avoided = [(group, mode.ideal) for group, mode in pairs if position >= mode.banks]
        high.insert(0, _least_harmful(choices, taken, avoided, chance))
        for span in (taken, *groups):
            span.add(high[0])
    return [*low, *(element for element in pool if taken.add(element)), *high]


def _outside_vectors(plan: Plan, accesses: Sequence[BitAccess], size: int) -> list[int]:
    """A basis of the elements that start the widest vectors, in row-major order if it can be."""
    lengths = [mode.length for mode in plan.modes]
    others = [v for v in accesses[lengths.index(len(plan.chain))].bases if v not in plan.chain]
    units, starts = [1 << bit for bit in range(size)], Subspace(others)
    span = Subspace(plan.chain)
    ordered = [*(unit for unit in units if unit in starts), *others, *units]
    return sorted(element for element in ordered if span.add(element))


def _least_harmful(
    choices: Sequence[int],
    taken: Subspace,
    avoided: Sequence[tuple[Subspace, int]],
    chance: random.Random | None,
) -> int:
    """The simplest XOR of `choices` that is new, and in as few of the weighted spans as can be."""
    spans = [(taken, 1 << 62), *avoided]
    # What is left of an XOR outside a span is the XOR of what is left of its terms.
    rests = [([span.reduce(element)[0] for element in choices], weight) for span, weight in spans]
    rests = [(rest, weight) for rest, weight in rests if any(rest)]
    positions = range(len(choices))
    picks = (pick for n in range(1, _MOST_TERMS + 1) for pick in combinations(positions, n))
    best: tuple[int, Sequence[int]] | None = None
    for pick in _random_picks(positions, chance) if chance else picks:
        harm = sum(w for rest, w in rests if not reduce(operator.xor, (rest[i] for i in pick)))
        if best is None or harm < best[0]:
            best = harm, pick
        if not harm:
            break
    assert best is not None
    return reduce(operator.xor, (choices[i] for i in best[1]))


def _random_picks(positions: range, chance: random.Random) -> Iterator[Sequence[int]]:
    for _ in range(4 * len(positions)):
        yield chance.sample(positions, chance.randint(1, len(positions)))
    yield from combinations(positions, 1)
