"""What `explain` says of a CuTe layout, and the faults that CuTe itself does not check."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from tilescope.core.axes import Axis, shape_text, unflatten
from tilescope.core.layout import Layout, offset_layout
from tilescope.core.story import Section, Story
from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    CuteTensor,
    Form,
    PointerFlag,
    Step,
    domain_of,
    require_known,
    with_domain,
)
from tilescope.dialects.cute.algebra.lowering import (
    dtype_of,
    in_elements,
    lower,
    outputs_at,
    with_tile_first,
)
from tilescope.dialects.cute.algebra.steps import call_text
from tilescope.dialects.cute.algebra.tuples import ONE, ZERO, text
from tilescope.errors import Error
from tilescope.ir.node import ZERO as ZERO_NODE
from tilescope.ir.node import const, var

_MOST_LINES = 60
_MOST_DRAWN = 6
_MOST_CHECKED = 200
_MEANINGS = {
    "coalesce": "the same function with the fewest modes",
    "filter": "coalesced, without the modes of stride 0",
    "composition": "A(B(i)), in the shape of B",
    "complement": "fills the gaps that the layout leaves, up to the bound",
    "right_inverse": "the largest R with L(R(i)) = i",
    "left_inverse": "an R with R(L(i)) = i",
    "logical_divide": "(place in the tile, which tile), as A o (B, complement of B)",
    "zipped_divide": "logical_divide, regrouped as ((tile modes), (rest modes))",
    "tiled_divide": "logical_divide, regrouped as ((tile modes), rest modes...)",
    "flat_divide": "logical_divide, regrouped as (tile modes..., rest modes...)",
    "logical_product": "(place in the block, which copy), as (A, complement of A o B)",
    "zipped_product": "logical_product, regrouped as ((block modes), (copy modes))",
    "tiled_product": "logical_product, regrouped as ((block modes), copy modes...)",
    "flat_product": "logical_product, regrouped as (block modes..., copy modes...)",
    "blocked_product": "logical_product, each mode being (place in the block, which copy)",
    "raked_product": "logical_product, each mode being (which copy, place in the block)",
    "tile_to_shape": "blocked_product, with as many copies as fill the shape",
    **{f"partition_{x}": "(values of one instruction, its repeats in each mode)" for x in "ABCSD"},
    "local_partition": "the thread's element of every tile",
    "retile": "the same registers, grouped as the copy moves them",
    "upcast": "the same memory in wider elements",
    "downcast": "the same memory in narrower elements",
}


@dataclass(frozen=True)
class CuteOrigin:
    """A layout as it came in. Without `marks`, its text wrote static integers bare."""

    form: Form
    tile: tuple[int, ...] | None = None
    marks: bool = True

    def story(self, index: Sequence[int] | None = None) -> Story:
        sections = [Section("CuTe", tuple(self._structure()))]
        if self._operations:
            sections.append(Section("Steps", self._step_lines()))
        if index is not None:
            sections.append(Section(f"At {tuple(index)}", tuple(self._followed(index))))
        chain = () if self.tile else self._chain
        fold = int(sides[0]) if (sides := _inner_tile(self.form)) else 0
        return Story(tuple(sections), self._drawn_steps(), chain, fold=fold)

    def warnings(self) -> Sequence[str]:
        return self._warnings

    @cached_property
    def _chain(self) -> tuple[Layout, ...]:
        return (
            _through_whole(self.form) if isinstance(self.form, CuteTensor) else _stages(self.form)
        )

    @cached_property
    def _warnings(self) -> tuple[str, ...]:
        steps = [step for operation in self._operations for _, step in _nested(operation)]
        compositions = {step.operands: step for step in steps if _is_plain_composition(step)}
        found = [_unlawful(s, self.marks) for s in list(compositions.values())[:_MOST_CHECKED]]
        if len(compositions) > _MOST_CHECKED:
            found.append(f"Only the first {_MOST_CHECKED} compositions were checked.")
        return tuple(dict.fromkeys(filter(None, [*found, *map(_lost_flag, self._operations)])))

    @cached_property
    def _operations(self) -> list[Step]:
        """The operations that the text wrote, each after those that made its operands."""
        done: dict[int, Step] = {}
        stack: list[tuple[Any, bool]] = [(self.form, False)]
        while stack:
            value, operands_done = stack.pop()
            if operands_done:
                done[id(value)] = value
            elif isinstance(value, tuple):
                stack += [(part, False) for part in reversed(value)]
            elif isinstance(value, Form) and value.made:
                if id(value.made) not in done:
                    stack += [(value.made, True), (value.made.operands, False)]
            elif isinstance(value, Composed):
                stack.append(((value.outer, value.inner), False))
            elif isinstance(value, CuteTensor):
                stack.append((value.layout, False))
        return list(done.values())

    def _structure(self) -> Iterator[str]:
        layout = domain_of(self.form)
        yield text(self.form, self.marks)
        cosize = "" if layout.has_basis else f", cosize {layout.cosize}"
        yield f"rank {layout.rank}, size {layout.size}{cosize}"
        for i, mode in enumerate(layout.modes):
            name = ("thread", "value")[i] if self.tile else f"mode {i}"
            digits = [f"{n} at stride {text(step, False)}" for n, step in mode.pairs if n != 1]
            yield f"{name}: {', then '.join(digits) or 'one element'}"
        yield from _share_words(self.form, self.marks)
        yield from _byte_swizzle_words(self.form)
        if self.tile:
            yield f"The result is a column-major index into the {shape_text(self.tile)} tile."
        if not tuples.is_static(layout.shape, layout.stride):
            yield "Run-time integers (no underscore) are never merged, checked or vectorized over."

    def _step_lines(self) -> tuple[str, ...]:
        lines = []
        for operation in self._operations[-_MOST_LINES:]:
            for level, step in _nested(operation):
                indent = "    " * level
                lines.append(indent + call_text(step.name, step.operands, self.marks))
                lines.append(f"{indent}  = {text(step.result, self.marks)}")
                if not level and step.name in _MEANINGS and not _only_swizzles(step):
                    lines.append(f"  {_MEANINGS[step.name]}")
        skipped = len(lines) > _MOST_LINES or len(self._operations) > _MOST_LINES
        return (*["(earlier steps left out)"] * skipped, *lines[-_MOST_LINES:])

    def _drawn_steps(self) -> tuple[Layout, ...]:
        names: dict[Form, str] = {}
        for operation in self._operations:
            for letter, operand in zip("ABC", operation.operands, strict=False):
                for part in tuples.leaves(operand):
                    if isinstance(part, Form):
                        names.setdefault(part, part.made.name if part.made else letter)
        layouts = []
        for form, name in list(names.items())[-_MOST_DRAWN:]:
            with suppress(Error):  # An operand may be past a limit that the result is within.
                layouts.append(replace(lower(form), name=f"{name} = {text(form, self.marks)}"))
        return tuple(layouts)

    def _followed(self, index: Sequence[int]) -> Iterator[str]:
        layout = domain_of(self.form)
        thread = ZERO_NODE
        if isinstance(self.form, CuteTensor) and self.form.pointer.threads:
            thread, index = const(index[0]), index[1:]
        index = index[: layout.rank]
        digits = [
            digit.lo
            for value, mode in zip(index, layout.modes, strict=True)
            for digit in unflatten(const(value), tuples.leaves(mode.shape)[::-1])[::-1]
        ]
        yield f"coordinate {text(tuples.nested_like(layout.shape, digits))}"
        terms = zip(digits, tuples.leaves(layout.stride), strict=True)
        line = " + ".join(f"{digit}*{text(stride, False)}" for digit, stride in terms)
        for form in dict.fromkeys([layout, self.form]):
            outputs = outputs_at(form, list(map(const, index)), thread)
            values = [value.lo for value in outputs.values()]
            yield f"{line} = {text(values[0] if len(values) == 1 else tuple(values))}"
            line = "through " + text(self.form, self.marks).rpartition(" o ")[0]


def _nested(step: Step, level: int = 0) -> Iterator[tuple[int, Step]]:
    yield level, step
    for inner in step.inner:
        if inner.name != "coalesce":
            yield from _nested(inner, level + 1)


def _only_swizzles(step: Step) -> bool:
    return isinstance(step.operands[0], Swizzle)


def _is_plain_composition(step: Step) -> bool:
    if step.name != "composition" or len(step.operands) != 2:
        return False
    a, b = step.operands
    return isinstance(a, CuteLayout) and isinstance(
        b, CuteLayout | Composed | Swizzle | tuples.Integer
    )


def _unlawful(step: Step, marks: bool) -> str | None:
    """Why the result of a composition is not A(B(i)), if it is not."""
    from tilescope.ir.evaluate import at
    from tilescope.ir.prove import prove_equal

    a, b = step.operands
    b = CuteLayout(b, ONE) if isinstance(b, tuples.Integer) else b
    b = Composed(b, ZERO, CuteLayout(a.size, ONE)) if isinstance(b, Swizzle) else b
    call, size = call_text(step.name, step.operands, marks), domain_of(b).size
    try:
        require_known(Composed(a, ZERO, b))
    except Error:
        is_lawful = len(a.pairs) == 1  # It only scales B's strides.
        return None if is_lawful else f"{call} is not checked against A(B(i)) without its values."
    if domain_of(step.result).size != size:
        return f"{call} has {domain_of(step.result).size} points, but B has {size}."
    index = var("i", size)
    try:
        ours, law = (outputs_at(f, [index]) for f in (step.result, Composed(a, ZERO, b)))
        for path in sorted({*ours, *law}):
            pair = [side.get(path, ZERO_NODE) for side in (ours, law)]
            proof = prove_equal(pair[0], pair[1])
            if proof.status == "unknown":
                return f"{call} could not be proved to be A(B(i))."
            if proof.status == "refuted":
                i = proof.witness.get(index, 0)
                got, wanted = at(pair, {index: i})
                return (
                    f"CuTe accepts {call}, but the result is not A(B(i)): "
                    f"at i = {i} it gives {got}, where A(B(i)) is {wanted}."
                )
    except Error as error:
        return f"{call} could not be checked against A(B(i)): {error.message}."
    return None


def _lost_flag(step: Step) -> str | None:
    def flagged(value: Any) -> bool:
        return isinstance(value, Composed) and isinstance(value.offset, PointerFlag)

    lost = isinstance(step.result, Composed) and not flagged(step.result)
    if lost and any(map(flagged, step.operands)) and "position_independent" not in step.name:
        return f"{step.name} drops the smem_ptr flag, so the swizzle now acts on elements."
    return None


def _share_words(form: Form, marks: bool) -> Iterator[str]:
    if not isinstance(form, CuteTensor) or not (share := form.pointer.share):
        return
    if share.threads:
        yield "That is the share of thread 0."
    if share.whole and form.pointer.start is None:
        yield f"Offsets count from the start of {text(share.whole, marks)}."
    if share.offset:
        yield f"Its own pointer is {share.offset} elements in."


def _byte_swizzle_words(form: Any) -> Iterator[str]:
    """The flat function shows only what a swizzle does to elements, so say what it is in bytes."""
    if isinstance(form, CuteTensor):
        swizzle = form.pointer.swizzle
    else:
        flagged = isinstance(form, Composed) and isinstance(form.offset, PointerFlag)
        swizzle = form.outer if flagged else None
    if isinstance(swizzle, Swizzle) and swizzle.bits and (dtype := dtype_of(form)):
        yield f"The pointer makes {swizzle} act on byte addresses."
        yield f"On {dtype.bits}-bit elements, that is {in_elements(swizzle, dtype.bits)}."


def _inner_tile(form: Form) -> tuple[int, ...]:
    """The sides of a first mode that is itself a tile, as in tcgen05's `((M,N),1,1)`."""
    first = domain_of(form).modes[:1]
    sides = tuples.product_each(first[0].shape) if first else ()
    return tuple(sides) if len(sides) == 2 and min(sides) > 1 else ()


def _through_whole(tensor: CuteTensor) -> tuple[Layout, ...]:
    """Which elements of the partitioned tensor a share is, and then where those are stored."""
    from tilescope.core.inverse import inverse

    share = tensor.pointer.share
    if not share or not share.whole or tensor.pointer.start is not None:
        return ()
    with suppress(Error):
        whole, modes = share.whole, domain_of(share.whole)
        if _inner_tile(whole) and modes.rank > 2 and modes.size == modes[0].size:
            whole = with_domain(whole, modes[0])
        stored, own = lower(whole), lower(tensor)
        axes = [axis._replace(name=f"coord{i}") for i, axis in enumerate(stored.in_axes)]
        stored = stored.reindexed(with_tile_first(axes), [axis.variable for axis in axes])
        held = own.then(inverse(stored))
        if stored.injective and (held.mask is own.mask or held.valid().all()):
            held = replace(held, name="the partition", mask=own.mask)
            return held, replace(stored, name=str(share.whole))
    return ()


def _stages(form: Form) -> tuple[Layout, ...]:
    """The strides, then the swizzle on its own, where a layout is just those two."""
    if not isinstance(form, Composed) or not isinstance(form.inner, CuteLayout):
        return ()
    if form.inner.has_basis or (first := lower(form.inner)).expressions[0].lo < 0:
        return ()
    axis = Axis("offset", first.out_sizes[0])
    every_offset = replace(form, inner=CuteLayout(axis.size, ONE))
    outputs = outputs_at(every_offset, [axis.variable])
    if () not in outputs:
        return ()
    second = offset_layout([axis], outputs[()])
    return replace(first, name=str(form.inner)), replace(second, name=text(form.outer))
