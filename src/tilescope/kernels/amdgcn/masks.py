"""Lane masks that rest on unknown data, kept exact so that EXEC comes back after a branch.

A comparison of loaded data gives each lane one unknown bit, an atom. A mask is a truth table over
a few atoms, so the two sides of an if/else join to just the lanes that entered:

>>> entered, condition = 0b1111, either(0, 0b1111)
>>> then, otherwise = entered & condition, entered & ~condition
>>> bounds(then), then | otherwise
((0, 15), 15)
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import count

_MOST_ATOMS = 6
_fresh = count()


@dataclass(frozen=True, slots=True)
class Maybe:
    atoms: tuple[int, ...]
    """The oldest first. Atom i is bit i of an index into `table`."""
    table: tuple[int, ...]

    def __and__(self, other: "Mask") -> "Mask":
        return combined(operator.and_, self, other)

    def __or__(self, other: "Mask") -> "Mask":
        return combined(operator.or_, self, other)

    def __xor__(self, other: "Mask") -> "Mask":
        return combined(operator.xor, self, other)

    def __invert__(self) -> "Maybe":
        return Maybe(self.atoms, tuple(~bits for bits in self.table))

    __rand__ = __and__
    __ror__ = __or__
    __rxor__ = __xor__


Mask = int | Maybe


def either(must: int, may: int) -> Mask:
    """A mask with the bits of `must`, and perhaps any others of `may`."""
    return must if must == may else Maybe((next(_fresh),), (must, may))


def bounds(mask: Mask) -> tuple[int, int]:
    """The bits that are surely set, and those that may be."""
    if isinstance(mask, int):
        return mask, mask
    return reduce(operator.and_, mask.table), reduce(operator.or_, mask.table)


def chosen(condition: Mask, first: Mask, second: Mask) -> Mask:
    return first if first == second else second ^ (condition & (first ^ second))


def combined(function: Callable[[int, int], int], first: Mask, second: Mask) -> Mask:
    """`function` of two masks. It may move bits only to split a register pair or to join one."""
    if isinstance(first, int) and isinstance(second, int):
        return function(first, second)
    atoms = sorted({a for mask in (first, second) if isinstance(mask, Maybe) for a in mask.atoms})
    table = list(map(function, _spread(first, atoms), _spread(second, atoms)))
    for position in reversed(range(len(atoms))):
        without = [bits for index, bits in enumerate(table) if not index >> position & 1]
        if without == [bits for index, bits in enumerate(table) if index >> position & 1]:
            table = without
            del atoms[position]
    if not atoms:
        return table[0]
    result = Maybe(tuple(atoms), tuple(table))
    return result if len(atoms) <= _MOST_ATOMS else either(*bounds(result))


def _spread(mask: Mask, atoms: list[int]) -> list[int]:
    """The mask's table over `atoms`, which include its own."""
    if isinstance(mask, int):
        return [mask] * (1 << len(atoms))
    indices = [0]
    for atom in atoms:
        step = 1 << mask.atoms.index(atom) if atom in mask.atoms else 0
        indices += [index + step for index in indices]
    return [mask.table[index] for index in indices]
