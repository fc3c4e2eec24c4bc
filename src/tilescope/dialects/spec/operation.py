"""The operation on a spec's last line. Tightest first: `(A)`, `inv(A)`, `A(B)`, `A * B`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tilescope import limits
from tilescope.core.inverse import inverse
from tilescope.core.layout import Layout, from_bases
from tilescope.core.story import Box, Diagram, Section, Story
from tilescope.errors import Error, Span, TooLarge, did_you_mean, located, quoted
from tilescope.syntax.tokens import Cursor, Token


class Derivation(NamedTuple):
    """The origin of a layout that an operator made."""

    verb: str
    operands: tuple[Layout, ...]
    """For a composition, in the order applied."""

    def story(self, index: Sequence[int] | None = None) -> Story:
        steps: dict[str, Layout] = {}
        for operand in self.operands:
            _collect(operand, steps)
        sections = [Section("Operands", tuple(map(_signature, steps.values())))]
        chain = tuple(_chain(self)) if self.verb == "compose" else ()
        if chain:
            sections.append(Section("Applied in turn", tuple(_followed(chain, index))))
        return Story(tuple(sections), tuple(steps.values()), chain, _diagram(self, steps))

    def warnings(self) -> Sequence[str]:
        return ()


def _collect(layout: Layout, steps: dict[str, Layout]) -> None:
    if layout.name not in steps:
        for operand in layout.origin.operands if isinstance(layout.origin, Derivation) else ():
            _collect(operand, steps)
        steps[layout.name] = layout


def _chain(composition: Derivation) -> list[Layout]:
    links: list[Layout] = []
    for operand in composition.operands:
        inner = operand.origin
        if isinstance(inner, Derivation) and inner.verb == "compose":
            links += _chain(inner)
        else:
            links.append(operand)
    return links


def _axes(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {size}" for name, size in sizes.items())


def _signature(layout: Layout) -> str:
    return f"{layout.name}: [{_axes(layout.inputs)}] -> [{_axes(layout.outputs)}]"


def _followed(chain: Sequence[Layout], index: Sequence[int] | None) -> list[str]:
    """One point's way through the chain: `index`, or else the last."""
    point = tuple(size - 1 for size in chain[0].in_sizes) if index is None else tuple(index)
    lines = [" ".join(f"{n}={v}" for n, v in zip(chain[0].inputs, point, strict=False))]
    so_far = None
    for link in chain:
        so_far = _composed(so_far, link) if so_far else link
        values = zip(so_far.outputs, so_far(*point) or (), strict=True)
        lines.append(f"  {link.name} gives {' '.join(f'{n}={v}' for n, v in values)}")
    return lines


def _diagram(last: Derivation, steps: Mapping[str, Layout]) -> Diagram:
    position = {name: at for at, name in enumerate(steps)}
    boxes = []
    for step in steps.values():
        made_of = step.origin.operands if isinstance(step.origin, Derivation) else ()
        sources = tuple(position[operand.name] for operand in made_of)
        boxes.append(Box(step.name, _signature(step).rpartition(": ")[2], sources, bool(made_of)))
    sources = tuple(position[operand.name] for operand in last.operands)
    return Diagram("The operation", (*boxes, Box(last.verb, "", sources, operation=True)))


def _composed(first: Layout, second: Layout) -> Layout:
    """Kept as plain bases, so that a long chain costs no more than a short one."""
    if set(first.outputs) != set(second.inputs):
        raise Error(
            f"{second.name} takes [{','.join(second.inputs)}], "
            f"but {first.name} gives [{','.join(first.outputs)}]",
            hint="A(B) applies B first, and their axes meet by name",
        )
    whole = first.then(second)
    assert whole.bases is not None
    return from_bases(whole.in_axes, whole.out_axes, whole.bases)


def _inverse(layout: Layout) -> Layout:
    if not layout.injective:
        raise Error(f"{layout.name} has no inverse: several inputs give the same outputs")
    if not layout.surjective:
        raise Error(f"{layout.name} has no inverse: some outputs are never reached")
    return inverse(layout)


def evaluate(span: Span, specs: Mapping[str, Layout]) -> Layout:
    reader = _Reader(Cursor(*span, python=True), specs)
    result = reader.product()
    if not reader.cursor.done:
        raise reader.cursor.expected("'*', '(' or the end of the line")
    return result


class _Reader:
    def __init__(self, cursor: Cursor, specs: Mapping[str, Layout]) -> None:
        self.cursor, self.specs, self.count = cursor, specs, 0

    def product(self) -> Layout:
        first = self.cursor.peek()
        result = self._composition()
        while self.cursor.accept("*"):
            result = self._made("product", first, result, self._composition())
        return result

    def _composition(self) -> Layout:
        first = self.cursor.peek()
        result = self._operand()
        while self.cursor.at("("):
            result = self._made("compose", first, self._bracketed(), result)
        return result

    def _operand(self) -> Layout:
        first = self.cursor.peek()
        if self.cursor.at("("):
            return self._bracketed()
        if first.kind != "name":
            raise self.cursor.expected("the name of a spec, 'inv' or '('", "try A(B) * inv(C)")
        if (name := self.cursor.name()) == "inv":
            return self._made("inverse", first, self._bracketed())
        if name not in self.specs:
            known = ", ".join(list(self.specs)[:12])
            hint = did_you_mean(name, self.specs) or f"the specs are {known}"
            raise Error(f"no spec is called {quoted(name)}", self.cursor.span(first), hint)
        return self.specs[name]

    def _bracketed(self) -> Layout:
        self.cursor.expect("(")
        with self.cursor.nested():
            inner = self.product()
        self.cursor.expect(")")
        return inner

    def _made(self, verb: str, first: Token, *operands: Layout) -> Layout:
        span = self.cursor.span(first)
        self.count += 1
        if self.count > limits.SPEC_OPERATORS:
            raise TooLarge(f"the operation has more than {limits.SPEC_OPERATORS} operators", span)
        with located(span):
            if verb == "inverse":
                result = _inverse(*operands)
            else:
                result = _composed(*operands) if verb == "compose" else operands[0] * operands[1]
        name = " ".join(span.text[span.start : span.end].split())
        return replace(result, name=name, origin=Derivation(verb, operands))
