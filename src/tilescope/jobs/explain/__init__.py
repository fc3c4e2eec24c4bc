"""A layout in words, as a formula, as a bit matrix, and stage by stage."""

from collections.abc import Sequence

from tilescope.core.axes import Role, shape_text
from tilescope.core.code import shortest_expressions
from tilescope.core.layout import Layout
from tilescope.core.story import Section
from tilescope.core.views import kind_of, storage, tensor_shape
from tilescope.ir.bits import bit_count, is_power_of_two
from tilescope.ir.infix import listing
from tilescope.ir.node import ONE
from tilescope.ir.prove import ENUMERATED
from tilescope.jobs.explain.memory import memory_words
from tilescope.jobs.explain.threads import thread_words

_PURPOSES = {
    "distribution": "which thread holds each element",
    "storage": "where each element is stored",
    "memory": "which element each offset holds",
}


def explanation(layout: Layout, index: Sequence[int] | None = None) -> list[Section]:
    """`index` is the input to follow through the stages, for a layout that has stages."""
    kind = kind_of(layout)
    words = summary(layout)
    if layout.points and kind != "map":
        words += thread_words(layout) if kind == "distribution" else memory_words(layout)
    sections = [Section("In words", tuple(words))]
    story = layout.origin.story(index) if layout.origin else None
    sections += story.sections if story else ()
    sections.append(Section("Formula", tuple(formula(layout))))
    if kind == "memory" and layout.bases is not None:
        sections.append(Section("Formula, from element to offset", tuple(formula(storage(layout)))))
    for step in story.steps if story and story.chain else ():
        if step != layout and (matrix := bit_matrix(step)):
            sections.append(Section(f"Bit matrix of {step.name}", tuple(matrix)))
    sections.append(Section("Bit matrix", tuple(bit_matrix(layout) or [_no_matrix(layout)])))
    return sections


def _no_matrix(layout: Layout) -> str:
    if layout.bases is not None:
        return "None: it has no input bit or no output bit."
    if not all(map(is_power_of_two, layout.in_sizes)):
        return "None: that takes sizes that are powers of two."
    doubt = ", or that could not be proved" if layout.points > ENUMERATED else ""
    return f"None: the map is not linear over F2{doubt}."


def summary(layout: Layout) -> list[str]:
    inputs, outputs = (
        ", ".join(f"{name}: {size}" for name, size in axes.items())
        for axes in (layout.inputs, layout.outputs)
    )
    lines = [f"It maps ({inputs}) to ({outputs})."]
    if kind_of(layout) == "distribution" and any(a.role is Role.OFFSET for a in layout.out_axes):
        lines.append("It says which offset each thread touches.")
    elif purpose := _PURPOSES.get(kind_of(layout)):
        element = f" {layout.dtype}" if layout.dtype else ""
        lines.append(
            f"It says {purpose}. The tensor is {shape_text(tensor_shape(layout))}{element}."
        )
    return lines


def formula(layout: Layout) -> list[str]:
    """Lines of Python that give each output, and then where the layout is valid."""
    mask, *outputs = shortest_expressions(layout)
    statements, results = listing([*outputs, mask], whole_tables=False)
    lines = [f"{name} = {text}" for name, text in zip(layout.outputs, results, strict=False)]
    return [*statements, *lines, *([f"valid = {results[-1]}"] if mask is not ONE else [])]


def bit_matrix(layout: Layout) -> list[str]:
    """A row for each output bit and a column for each input bit; empty unless it is linear."""
    bases = {name: vectors for name, vectors in (layout.bases or {}).items() if vectors}
    if not bases:
        return []
    columns = [vector for vectors in bases.values() for vector in vectors]
    rows = [
        (f"{axis.name}[{bit}]", i, bit)
        for i, axis in enumerate(layout.out_axes)
        for bit in range(max(bit_count(axis.size), *(v[i].bit_length() for v in columns)))
    ]
    margin = max(len(label) for label, _, _ in [*rows, ("bit", 0, 0)])
    cell = len(str(max(map(len, bases.values())) - 1))

    def line(label: str, groups: Sequence[Sequence[object]]) -> str:
        texts = (" ".join(f"{entry:>{cell}}" for entry in group) for group in groups)
        widths = (max(len(name), len(bases[name]) * (cell + 1) - 1) for name in bases)
        padded = (text.ljust(width) for text, width in zip(texts, widths, strict=True))
        return " | ".join([label.rjust(margin), *padded]).rstrip()

    return [
        line("", [[name] for name in bases]),
        line("bit", [range(len(vectors)) for vectors in bases.values()]),
        *(
            line(label, [[".1"[v[i] >> bit & 1] for v in vectors] for vectors in bases.values()])
            for label, i, bit in rows
        ),
        "Each output bit is the XOR of the input bits marked in its row.",
    ]
