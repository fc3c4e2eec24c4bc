"""A move of bits, said in the layout's hardware terms and in the tensor's own."""

from collections.abc import Iterable, Sequence

from tilescope.core.f2 import Subspace
from tilescope.core.fit import swizzles_within
from tilescope.ir.bits import set_bits
from tilescope.tensors.diff.bit_moves import BitMove, BitSpace, NamedBasis

_Name = tuple[str, int]
_MOST_CLAUSES = 6


def described(move: BitMove, space: BitSpace, hardware: NamedBasis | None) -> str:
    plain = space.coordinate_frame()
    in_tensor = _named_pattern(move, space) or _clauses(move, plain.names)
    if hardware is None:
        return in_tensor
    if "transposed" in in_tensor:
        return f"{in_tensor}: {misplaced_bits(move, space, hardware)}"
    in_hardware = hardware.inward(move)
    texts = [_clauses(in_hardware, hardware.names), f"in the tensor, {in_tensor}"]
    if "swizzle" in in_tensor:
        texts = [in_tensor, f"in the layout, {texts[0]}"]
    return "{} ({})".format(*texts)


def _named_pattern(move: BitMove, space: BitSpace) -> str | None:
    if move.constant:
        return None
    rank = len(space.sizes)
    for k in range(1, min(space.sizes[-2:]).bit_length() if rank > 1 else 0):
        if move == block_transpose(space, k):
            return f"each {1 << k}x{1 << k} block is transposed"
    for swizzle in swizzles_within(min(space.width, 20)):
        if swizzle.bits > 1 and move.columns == tuple(swizzle(1 << b) for b in range(space.width)):
            return (
                f"the swizzle {swizzle} on rows of {space.sizes[-1]} was applied or left out, "
                f"so that {_clauses(move, space.coordinate_frame().names)}"
            )
    return None


def block_transpose(space: BitSpace, bits: int) -> BitMove:
    """Swap the lowest `bits` bits of the last two axes."""
    row = space.sizes[-1].bit_length() - 1
    partner = {bit: row + bit for bit in range(bits)} | {row + bit: bit for bit in range(bits)}
    return BitMove(tuple(1 << partner.get(bit, bit) for bit in range(space.width)))


def misplaced_bits(move: BitMove, space: BitSpace, hardware: NamedBasis) -> str:
    """For a move that only permutes coordinate bits: what each hardware bit was taken for."""
    names, undo = space.coordinate_frame().names, Subspace(move.columns)
    triples = [
        (name, names[set_bits(vector)[0]], names[set_bits(stored)[0]])
        for name, vector in zip(*hardware, strict=True)
        if vector.bit_count() == 1 and (stored := undo.reduce(vector)[1]) != vector
    ]
    return "; ".join(
        f"{own} should give {right}, but {'were' if many else 'was'} stored as {wrong}"
        for (own, right, wrong), many in _runs(triples)
    )


def _clauses(move: BitMove, names: Sequence[_Name]) -> str:
    columns = move.columns
    rows = [
        [i for i, column in enumerate(columns) if column >> bit & 1] for bit in range(len(names))
    ]
    swaps, xors, others = [], [], []
    for bit, row in enumerate(rows):
        if len(row) == 1 and row != [bit] and rows[row[0]] == [bit]:
            swaps += [(names[bit], names[row[0]])] * (bit < row[0])
        elif len(row) == 2 and bit in row:
            xors.append((names[bit], names[sum(row) - bit]))
        elif row != [bit]:
            sources = " ^ ".join(_field(names[i], 1) for i in row) or "0"
            others.append(f"{_field(names[bit], 1)} is replaced by {sources}")
    flips = [(names[bit],) for bit in set_bits(move.constant)]
    clauses = [
        *(f"{a} and {b} are swapped" for (a, b), _ in _runs(swaps)),
        *(f"{a} {'are' if many else 'is'} XORed with {b}" for (a, b), many in _runs(xors)),
        *others,
        *(f"{a} {'are' if many else 'is'} inverted" for (a,), many in _runs(flips)),
    ]
    if len(clauses) > _MOST_CLAUSES:
        clauses[_MOST_CLAUSES:] = [f"and {len(clauses) - _MOST_CLAUSES} more"]
    return ", ".join(clauses)


def _runs(items: Iterable[tuple[_Name, ...]]) -> list[tuple[list[str], bool]]:
    """Join tuples of bits that all count up together: (a text for each field, is it several)."""
    runs: list[tuple[tuple[_Name, ...], int]] = []
    for item in items:
        if runs and item == tuple((axis, bit + runs[-1][1]) for axis, bit in runs[-1][0]):
            runs[-1] = (runs[-1][0], runs[-1][1] + 1)
        else:
            runs.append((item, 1))
    return [([_field(name, length) for name in first], length > 1) for first, length in runs]


def _field(name: _Name, length: int) -> str:
    axis, bit = name
    return f"{axis} bit {bit}" if length == 1 else f"{axis} bits {bit}-{bit + length - 1}"
