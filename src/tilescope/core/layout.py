"""The one value type: an integer function from named input axes to named output axes.

Four lanes that each hold one element of a 2x2 tile, the second row mirrored:

>>> tile = linear({"lane": [[0, 1], [1, 1]]}, {"row": 2, "col": 2})
>>> [tile(lane) for lane in range(4)]
[(0, 0), (0, 1), (1, 1), (1, 0)]

A layout holds one index expression for each output, and one for validity. It points the way its
vendor wrote it: hardware to coordinate, offset to coordinate, or coordinate to offset. No single
direction would do, since replicated warps and stride 0 are many-to-one in opposite directions.
`views` does the turning round.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from tilescope import limits
from tilescope.core.axes import HARDWARE, Axis, Role, role_named
from tilescope.core.dtypes import DType
from tilescope.core.f2 import Subspace, pack
from tilescope.core.gpus import Target
from tilescope.core.motion import Motion
from tilescope.core.story import Origin
from tilescope.errors import CannotTell, Error, Offer, TooLarge, likely_in, likely_notes, quoted
from tilescope.ir.bits import affine_form, bit_count, from_columns, is_power_of_two
from tilescope.ir.evaluate import Array, at_in_order, tabulate
from tilescope.ir.node import ONE, Index, UOp, all_of, as_node, substitute, toposort, within

Bases = Mapping[str, Sequence[Sequence[int]]]


def _above(module: str) -> Any:
    """A module that imports this one. Methods reach it late, and only for convenience."""
    return import_module(f"tilescope.{module}")


@dataclass(frozen=True, repr=False)
class Layout:
    """An immutable map from input axes to output axes. `==` compares structure; see `equal`."""

    in_axes: tuple[Axis, ...]
    out_axes: tuple[Axis, ...]
    expressions: tuple[UOp, ...]
    mask: UOp = ONE
    dtype: DType | None = None
    target: Target | None = field(default=None, compare=False)
    name: str = field(default="", compare=False)
    notes: tuple[str, ...] = field(default=(), compare=False)
    """What the reader assumed or noticed, for the user's eyes."""
    origin: Origin | None = field(default=None, compare=False)
    motion: Motion = field(default=Motion(), compare=False)

    def __post_init__(self) -> None:
        for axes in (self.in_axes, self.out_axes):
            if len(axes) > limits.AXES:
                raise TooLarge(f"{len(axes)} axes are past the limit of {limits.AXES}")
            names = [axis.name for axis in axes]
            for axis in axes:
                if names.count(axis.name) > 1:
                    raise Error(f"two axes are called {quoted(axis.name)}")
                if axis.size < 0:
                    raise Error(f"axis {quoted(axis.name)} has the negative size {axis.size}")
        if self.points > limits.POINTS:
            raise TooLarge(
                f"about 2^{bit_count(self.points)} points are past the limit of "
                f"2^{bit_count(limits.POINTS)}"
            )
        assert len(self.expressions) == len(self.out_axes)
        assert all(root.variables <= set(self.variables) for root in self._roots)

    @property
    def inputs(self) -> dict[str, int]:
        return {axis.name: axis.size for axis in self.in_axes}

    @property
    def outputs(self) -> dict[str, int]:
        return {axis.name: axis.size for axis in self.out_axes}

    @property
    def in_sizes(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.in_axes)

    @property
    def out_sizes(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.out_axes)

    @property
    def points(self) -> int:
        return math.prod(self.in_sizes)

    @cached_property
    def variables(self) -> tuple[UOp, ...]:
        return tuple(axis.variable for axis in self.in_axes)

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.notes, *(self.origin.warnings() if self.origin else ()))

    @property
    def likely(self) -> dict[str, Offer]:
        """The values that it was read with, though they were not given."""
        return likely_in(self.notes)

    @property
    def _roots(self) -> tuple[UOp, ...]:
        return (self.mask, *self.expressions)

    @cached_property
    def _order(self) -> list[UOp]:
        return toposort(self._roots)

    def __call__(self, *index: int) -> tuple[int, ...] | None:
        """The outputs at one point, or None if it is padded or masked."""
        point = dict(zip(self.variables, checked_index(index, self.in_axes), strict=True))
        valid, *values = at_in_order(self._order, self._roots, point)
        return tuple(values) if valid else None

    def table(self) -> tuple[Array, ...]:
        """One array for each output, shaped like the inputs. Invalid points hold no meaning."""
        if not self.points:
            return tuple(np.zeros(self.in_sizes, np.int32) for _ in self.out_axes)
        return tabulate(self.expressions, self.variables)

    def valid(self) -> Array:
        if not self.points:
            return np.zeros(self.in_sizes, bool)
        return tabulate([self.mask], self.variables, truth=True)[0]

    @property
    def bases(self) -> dict[str, list[list[int]]] | None:
        """For each input, the outputs at 1, 2, 4, ...; None unless proved linear over F2."""
        if self._columns is None:
            return None
        vectors = iter(self._columns)
        return {
            axis.name: [list(next(vectors)) for _ in range(bit_count(axis.size))]
            for axis in self.in_axes
        }

    @cached_property
    def _columns(self) -> list[tuple[int, ...]] | None:
        if not all(map(is_power_of_two, self.in_sizes)):
            return None
        width = bit_count(self.points)
        if (forms := affine_form(self._roots, self.variables)) and forms[0] == (1, (0,) * width):
            if any(form.constant for form in forms[1:]):
                return None
            return [tuple(form.columns[bit] for form in forms[1:]) for bit in range(width)]
        return self._probed_and_proved()

    def _probed_and_proved(self) -> list[tuple[int, ...]] | None:
        from tilescope.ir.prove import prove_equal

        columns = []
        for axis in self.in_axes:
            for bit in range(bit_count(axis.size)):
                found = self(*((other is axis) << bit for other in self.in_axes))
                if found is None or min(found, default=0) < 0:
                    return None
                columns.append(found)
        candidates = [ONE, *_linear_expressions(self.variables, columns, len(self.out_axes))]
        pairs = zip(self._roots, candidates, strict=True)
        return columns if all(prove_equal(a, b).status == "proved" for a, b in pairs) else None

    @cached_property
    def span(self) -> Subspace | None:
        """The bases, packed first axis lowest, if the map is linear and stays in its outputs."""
        if self._columns is None:
            return None
        sizes = self.out_sizes
        if any(
            v >= size for column in self._columns for v, size in zip(column, sizes, strict=True)
        ):
            return None
        return Subspace(pack(column, sizes) for column in self._columns)

    @cached_property
    def injective(self) -> bool:
        """No two valid points give the same outputs."""
        return bool(_above("core.inverse").is_injective(self))

    @cached_property
    def surjective(self) -> bool:
        """Every point of the output axes is reached."""
        return bool(_above("core.inverse").is_surjective(self))

    def feed(self, values: Sequence[Index]) -> tuple[tuple[UOp, ...], UOp]:
        """(outputs, validity) as expressions, with `values` in place of the inputs."""
        mask, *outputs = substitute(self._roots, dict(zip(self.variables, values, strict=True)))
        return tuple(outputs), mask

    def reindexed(self, axes: Iterable[Axis], values: Sequence[Index], mask: UOp = ONE) -> Layout:
        """The same map over new input `axes`; `values` are the old inputs in terms of them."""
        outputs, valid = self.feed(values)
        return self.derived(in_axes=tuple(axes), expressions=outputs, mask=all_of([mask, valid]))

    def derived(self, **changes: Any) -> Layout:
        """A changed copy. It drops the origin, which would no longer describe it."""
        notes = likely_notes(self.notes)
        return replace(self, **{"origin": None, "notes": notes, "motion": Motion(), **changes})

    def then(self, other: Any) -> Layout:
        """other(self(x)). Axes meet by name where the names agree, otherwise by position."""
        after = _as_layout(other)
        values = [
            self._fitted(position, axis)
            for position, axis in _matched(self.out_axes, after.in_axes)
        ]
        outputs, valid = after.feed(values)
        return self.derived(
            out_axes=after.out_axes,
            expressions=outputs,
            mask=all_of([self.mask, valid]),
            dtype=self.dtype or after.dtype,
            target=self.target or after.target,
            notes=likely_notes(self.notes + after.notes),
            name="",
        )

    def _fitted(self, position: int | None, axis: Axis) -> Index:
        """Output `position`, once it is known to stay inside the `axis` that it feeds."""
        if position is None:
            return 0
        value = self.expressions[position]
        if within(value, axis.size) is not ONE:
            from tilescope.ir.solve import maximum, minimum

            lo, hi = minimum(value, self.mask), maximum(value, self.mask)
            if lo <= hi and (lo < 0 or hi >= axis.size):
                raise Error(
                    f"output {quoted(self.out_axes[position].name)} reaches {lo if lo < 0 else hi}"
                    f", but input {quoted(axis.name)} of the next layout has size {axis.size}"
                )
        return value

    def __mul__(self, other: Any) -> Layout:
        """Triton's product: `other` repeats `self`, in the bits above it on every shared axis."""
        outer = _as_layout(other)
        if self.bases is None or outer.bases is None:
            raise Error("a product needs two layouts that are linear over F2")
        in_axes = _joined(self.in_axes, outer.in_axes)
        out_axes = _joined(self.out_axes, outer.out_axes)
        bases: dict[str, list[list[int]]] = {axis.name: [] for axis in in_axes}
        for factor, scales in ((self, {}), (outer, self.outputs)):
            for name, vectors in (factor.bases or {}).items():
                for vector in vectors:
                    named = dict(zip(factor.outputs, vector, strict=True))
                    bases[name].append(
                        [named.get(a.name, 0) * scales.get(a.name, 1) for a in out_axes]
                    )
        product = from_bases(in_axes, out_axes, bases)
        dtype, target = self.dtype or outer.dtype, self.target or outer.target
        notes = likely_notes(self.notes + outer.notes)
        return replace(product, dtype=dtype, target=target, notes=notes)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{axis.name}: {axis.size}" for axis in axes)
            for axes in (self.in_axes, self.out_axes)
        )
        return f"<Layout ({inputs}) -> ({outputs})>"

    def _repr_html_(self) -> str:
        return str(_above("api.pictures").draw(self)._repr_html_())


def _as_layout(thing: Any) -> Layout:
    layout: Layout = thing if isinstance(thing, Layout) else _above("dialects").as_layout(thing)
    return layout


def checked_index(index: Sequence[Any], axes: Sequence[Axis], bounded: bool = True) -> list[int]:
    """`index` as Python integers, one for each axis and inside it."""
    if len(index) != len(axes):
        names = ", ".join(axis.name for axis in axes)
        raise Error(f"expected {len(axes)} values ({names}), but got {len(index)}")
    try:
        values = [operator.index(value) for value in index]
    except TypeError:
        raise Error(f"an index is made of integers, unlike {quoted(str(index))}") from None
    for value, axis in zip(values, axes, strict=True):
        if bounded and not 0 <= value < axis.size:
            raise Error(f"{axis.name} = {value} is outside 0 to {axis.size - 1}")
    return values


def _matched(outputs: Sequence[Axis], inputs: Sequence[Axis]) -> list[tuple[int | None, Axis]]:
    """For each input, the position of the output that feeds it. An axis of size 1 may go unmet."""
    positions = {axis.name: i for i, axis in enumerate(outputs)}
    names = {axis.name for axis in inputs}
    spare = [i for i, axis in enumerate(outputs) if axis.name not in names]
    unmet = [axis for axis in inputs if axis.name not in positions]
    if len(spare) != len(unmet):
        spare = [i for i in spare if outputs[i].size != 1]
        unmet = [axis for axis in unmet if axis.size != 1]
    if len(spare) != len(unmet):
        given, wanted = (", ".join(axis.name for axis in axes) for axes in (outputs, inputs))
        raise Error(f"the outputs ({given}) do not match the next layout's inputs ({wanted})")
    positions.update((axis.name, i) for axis, i in zip(unmet, spare, strict=True))
    return [(positions.get(axis.name), axis) for axis in inputs]


def _joined(inner: Sequence[Axis], outer: Sequence[Axis]) -> tuple[Axis, ...]:
    """The axes of a product, in an order that respects both factors."""
    joined: list[Axis] = []
    own, waiting = {axis.name for axis in inner}, list(outer)
    for axis in inner:
        if twin := next((other for other in waiting if other.name == axis.name), None):
            earlier = [other for other in waiting[: waiting.index(twin)] if other.name not in own]
            waiting = [other for other in waiting if other not in (twin, *earlier)]
            joined += earlier
        joined.append(axis._replace(size=axis.size * twin.size) if twin else axis)
    return (*joined, *waiting)


def _linear_expressions(
    variables: Sequence[UOp], columns: Sequence[Sequence[int]], count: int
) -> tuple[UOp, ...]:
    return tuple(from_columns(variables, [column[i] for column in columns]) for i in range(count))


def from_bases(in_axes: Sequence[Axis], out_axes: Sequence[Axis], bases: Bases) -> Layout:
    """The linear layout with these axes. Each input has one basis for each of its bits."""
    columns = [tuple(vector) for axis in in_axes for vector in bases[axis.name]]
    expressions = _linear_expressions([axis.variable for axis in in_axes], columns, len(out_axes))
    return Layout(tuple(in_axes), tuple(out_axes), expressions)


def linear(bases: Bases, outputs: Mapping[str, int]) -> Layout:
    """The layout that is linear over F2 with these bases, as in Triton. Names give the roles."""
    for name, size in outputs.items():
        if not isinstance(size, int | np.integer) or not is_power_of_two(int(size)):
            raise Error(f"output {quoted(name)} has size {size}, which is no power of two")
    if sum(map(len, bases.values())) > bit_count(limits.POINTS):
        raise TooLarge(f"a layout has at most {bit_count(limits.POINTS)} bases")
    roles = {role.value: role for role in (*HARDWARE, Role.THREAD, Role.OFFSET)}
    out_axes = [Axis(name, int(n), roles.get(name, Role.COORD)) for name, n in outputs.items()]
    checked: dict[str, list[list[int]]] = {}
    for name, vectors in bases.items():
        try:
            checked[name] = [checked_index(vector, out_axes) for vector in vectors]
        except Error as error:
            raise Error(f"in a basis of {quoted(name)}: {error.message}") from None
    unnamed = Role.FREE if any(axis.role is Role.COORD for axis in out_axes) else Role.COORD
    in_axes = [Axis(name, 1 << len(v), role_named(name, unnamed)) for name, v in checked.items()]
    return from_bases(in_axes, out_axes, checked)


def output_axes(values: Sequence[Index], mask: UOp) -> tuple[Axis, ...]:
    """One value is an offset, and several are a coordinate."""
    if len(values) == 1:
        return (output_axis("offset", values[0], mask),)
    return tuple(output_axis(f"dim{i}", value, mask, Role.COORD) for i, value in enumerate(values))


def output_axis(name: str, value: Index, mask: UOp = ONE, role: Role = Role.OFFSET) -> Axis:
    """An axis just large enough for `value`, for a vendor that declares no size."""
    from tilescope.ir.solve import maximum

    try:
        top = maximum(as_node(value), mask)
    except (CannotTell, TooLarge):
        top = as_node(value).hi
    return Axis(name, max(top + 1, 1), role)


def offset_layout(in_axes: Iterable[Axis], offset: Index, mask: UOp = ONE) -> Layout:
    """The layout with the one output `offset`, an expression in the axes' variables."""
    return Layout(tuple(in_axes), (output_axis("offset", offset, mask),), (as_node(offset),), mask)
