"""Are two layouts the same function, whichever way their vendors wrote them?

>>> from tilescope.core.layout import linear
>>> by_offset = linear({"offset": [[0, 1], [1, 0]]}, {"row": 2, "col": 2})
>>> by_coordinate = linear({"y": [[2]], "x": [[1]]}, {"offset": 4})
>>> equal(by_offset, by_coordinate).status
'proved'

Both are turned to one view. Coordinates then meet by position and hardware axes by role, so names
never matter, and neither do declared output sizes. Register order counts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from tilescope.core.axes import Role
from tilescope.core.gpus import target_named
from tilescope.core.layout import Layout
from tilescope.core.views import distribution, kind_of, storage
from tilescope.errors import CannotTell, Error
from tilescope.ir.node import ONE, ZERO, UOp, all_of, where
from tilescope.ir.prove import Proof, Status, prove_equal

_DESCRIPTIONS = {
    "distribution": "says which thread holds each element",
    "storage": "says where each element is stored",
    "map": "has neither threads nor offsets",
}


@dataclass(frozen=True)
class Verdict:
    status: Status
    method: str
    """How it was proved, or why it was refuted."""
    witness: tuple[int, ...] | None = None
    """An index, in the view that the two share, at which they differ."""
    values: tuple[tuple[int, ...] | None, ...] | None = None
    """The outputs of each at the witness."""
    differing: int | None = None
    """At how many points they differ, where that can be counted."""
    near_miss: str | None = None

    def __bool__(self) -> bool:
        if self.status == "unknown":
            raise CannotTell(f"the layouts may or may not be equal: {self.method}")
        return self.status == "proved"


def shared_view(a: Layout, b: Layout) -> tuple[Layout, Layout]:
    """Both as storages, both as distributions, or both as they are."""
    kinds = ["storage" if (kind := kind_of(x)) == "memory" else kind for x in (a, b)]
    if kinds[0] != kinds[1]:
        raise Error(
            f"the first layout {_DESCRIPTIONS[kinds[0]]}, but the second {_DESCRIPTIONS[kinds[1]]}",
            hint="to read a CuTe layout as (thread, value), give its tile with --tile",
        )
    if kinds[0] == "storage":
        return storage(a), storage(b)
    if kinds[0] == "map":
        return a, b
    wide = any(axis.role is Role.LANE and axis.size == 64 for axis in (*a.in_axes, *b.in_axes))
    target = a.target or b.target or (target_named("gfx942") if wide else None)
    return distribution(a, target), distribution(b, target)


def equal(a: Layout, b: Layout) -> Verdict:
    verdict = same_function(*shared_view(a, b))
    if verdict.status != "refuted" and a.dtype and b.dtype and a.dtype.bits != b.dtype.bits:
        return Verdict("refuted", f"the elements differ in width: {a.dtype} against {b.dtype}")
    return verdict


def same_function(a: Layout, b: Layout) -> Verdict:
    """Compare two layouts as they stand, inputs and outputs meeting by position."""
    if a.in_sizes != b.in_sizes:
        sizes = (", ".join(f"{n} {size}" for n, size in x.inputs.items()) for x in (a, b))
        return Verdict("refuted", "the sizes differ: ({}) against ({})".format(*sizes))
    if len(a.out_axes) != len(b.out_axes):
        names = (", ".join(x.outputs) for x in (a, b))
        return Verdict("refuted", "the outputs differ: ({}) against ({})".format(*names))
    if not a.points:
        return Verdict("proved", "both are empty")
    proofs = []
    for proof in _proofs(a, *b.feed(a.variables)):
        if proof.status == "refuted":
            witness = tuple(proof.witness.get(variable, 0) for variable in a.variables)
            return Verdict("refuted", proof.method, witness, (a(*witness), b(*witness)))
        proofs.append(proof)
    if doubt := next((proof for proof in proofs if proof.status == "unknown"), None):
        return Verdict("unknown", doubt.method)
    methods = list(dict.fromkeys(proof.method for proof in proofs))
    return Verdict("proved", ", ".join(methods[1:] if methods[1:] and a.mask is ONE else methods))


def _proofs(a: Layout, outputs: Sequence[UOp], mask: UOp) -> Iterator[Proof]:
    yield prove_equal(a.mask, mask, a.variables)
    for left, right in zip(a.expressions, outputs, strict=True):
        proof = prove_equal(left, right, a.variables)
        # Masking comes last, since it ties all the variables together and so weakens the prover.
        if proof.status != "proved" and a.mask is not ONE:
            proof = prove_equal(where(a.mask, left, 0), where(a.mask, right, 0), a.variables)
        yield proof


def difference(a: Layout, b: Layout) -> UOp:
    """1 at the points of `a` where `b`, a layout of the same sizes, differs from it."""
    outputs, mask = b.feed(a.variables)
    pairs = zip_longest(a.expressions, outputs, fillvalue=ZERO)
    same_values = all_of(left.eq(right) for left, right in pairs)
    return where(a.mask.eq(mask), a.mask & (same_values ^ 1), 1)


def counted(verdict: Verdict, a: Layout, b: Layout) -> Verdict:
    """`verdict` with the number of differing points, if there is a way to count them."""
    from tilescope import limits
    from tilescope.core.f2 import Subspace, pack
    from tilescope.ir.evaluate import tabulate

    if verdict.witness is None:
        return verdict
    if (left := a.bases) is not None and (right := b.bases) is not None:
        # Linear maps agree exactly on the kernel of their difference.
        fields = [1 << limits.INTEGER_BITS] * len(a.out_axes)
        columns = [[pack(v, fields) for vs in side.values() for v in vs] for side in (left, right)]
        rank = Subspace(x ^ y for x, y in zip(*columns, strict=True)).rank
        return replace(verdict, differing=a.points - (a.points >> rank))
    if a.points > limits.TABLE_POINTS:
        return verdict
    (differs,) = tabulate([difference(a, b)], a.variables, truth=True)
    return replace(verdict, differing=int(differs.sum()))
