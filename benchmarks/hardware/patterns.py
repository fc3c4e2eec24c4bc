"""Address patterns for one warp instruction, each chosen to test one rule of the model."""

import random
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import tilescope as ts

LANES = range(32)
WIDTHS = (4, 8, 16)
MATRIX_KINDS = ("ldmatrix", "ldmatrix.trans", "stmatrix", "stmatrix.trans")
AS_STORES = {"cp.async.ca": WIDTHS, "cp.async.cg": (16,), "atomic": (4,)}
"""What the model takes to meet the banks as a store does, where no two lanes share an address."""


class Pattern(NamedTuple):
    topic: str
    name: str
    kind: str
    width: int
    addresses: tuple[int | None, ...]

    @property
    def op(self) -> str:
        return "store" if self.kind in AS_STORES else self.kind.removesuffix(".trans")

    @property
    def is_global(self) -> bool:
        return self.kind.startswith("global")

    def predicted(self, target: str) -> int:
        """Sectors for global memory, and otherwise wavefronts."""
        if self.is_global:
            return ts.sectors(self.addresses, self.width)
        return ts.wavefronts(self.addresses, self.width, op=self.op, target=target)

    def __str__(self) -> str:
        numbers = [-1 if address is None else address for address in self.addresses]
        if self.kind.startswith("cp.async"):  # It reads contiguous global memory.
            numbers += [lane * self.width for lane in LANES]
        return f"{self.kind} {self.width} {' '.join(map(str, numbers))}"


# Each gives a lane's element, or None if it is idle.
PAIRING = {
    "one address": lambda lane: 0,
    "pairs by 1": lambda lane: lane // 2,
    "pairs by 2": lambda lane: lane // 4 * 2 + lane % 2,
    "pairs by 4": lambda lane: lane // 8 * 4 + lane % 4,
    "quads": lambda lane: lane // 4,
    "eights": lambda lane: lane // 8,
    "eight addresses in turn": lambda lane: lane % 8,
    "halves that pair differently": lambda lane: lane // 2 if lane < 16 else lane & ~2,
    "all pairs but one": lambda lane: 16 if lane == 31 else lane // 2,
    "pairs that conflict once merged": lambda lane: lane // 2 * 2,
}
IDLE = {
    "lane 0": {0},
    "lanes 0 and 15": {0, 15},
    "lanes 0 and 16": {0, 16},
    "lanes 15 and 16": {15, 16},
    "lanes 0-7": set(range(8)),
    "lanes 0-15": set(range(16)),
    "lanes 8-23": set(range(8, 24)),
    "even lanes": set(range(0, 32, 2)),
}


def _walks(chance: random.Random) -> Iterator[tuple[str, str, list[int | None]]]:
    for stride in (1, 2, 3, 4, 8, 9, 16, 32, 33):
        yield "strides", f"stride {stride}", [lane * stride for lane in LANES]
    for name, element in PAIRING.items():
        yield "pairing", name, list(map(element, LANES))
    for name, active in IDLE.items():
        for stride in (1, 32):
            elements = [lane * stride if lane in active else None for lane in LANES]
            yield "idle lanes", f"{name}, stride {stride}", elements
    for number in range(8):
        yield "random", f"random {number}", [chance.randrange(16 << number) for _ in LANES]


def _matrices(chance: random.Random) -> Iterator[tuple[str, list[int]]]:
    for stride in (1, 2, 4, 8, 9):
        yield f"rows {16 * stride} bytes apart", [lane * stride for lane in LANES]
    yield "swizzled rows", [lane * 8 + lane % 8 for lane in LANES]
    yield "rows in pairs", [lane // 2 for lane in LANES]
    yield "one row", [0] * len(LANES)
    yield "random rows", [chance.randrange(256) for _ in LANES]


def _global(width: int) -> Iterator[tuple[str, list[int | None]]]:
    for stride in (0, 1, 2, 3, 8, 32):
        yield f"stride {stride}", [lane * stride for lane in LANES]
    yield "one element off", [lane + 1 for lane in LANES]
    yield "permuted", [lane * 5 % 32 for lane in LANES]
    yield "even lanes", [None if lane % 2 else lane for lane in LANES]
    yield "a line each", [lane * 4096 // width for lane in LANES]


def _scaled(elements: list[int | None], width: int) -> tuple[int | None, ...]:
    return tuple(None if element is None else element * width for element in elements)


def patterns() -> list[Pattern]:
    chance, found = random.Random(0), []
    for width in (*WIDTHS, 1, 2):
        for kind in ("load", "store"):
            for topic, name, elements in _walks(chance):
                found.append(
                    Pattern(f"{kind}s: {topic}", name, kind, width, _scaled(elements, width))
                )
    for kind, width in product(("global", "global.store"), WIDTHS):
        for name, elements in _global(width):
            found.append(Pattern("sectors", name, kind, width, _scaled(elements, width)))
    for kind, widths in AS_STORES.items():
        for width, (topic, name, elements) in product(widths, _walks(chance)):
            if topic in ("strides", "idle lanes"):
                found.append(Pattern(kind, name, kind, width, _scaled(elements, width)))
    for kind in MATRIX_KINDS:
        for count in (1, 2, 4):
            for name, rows in _matrices(chance):
                used = [row if lane < 8 * count else None for lane, row in enumerate(rows)]
                found.append(Pattern(kind, f"x{count}, {name}", kind, 16, _scaled(used, 16)))
    return found
