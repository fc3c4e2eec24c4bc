"""A layout in words, as a formula, as bit matrices and as a tree; and in other dialects."""

from collections.abc import Iterator

from tilescope.core.layout import Layout
from tilescope.dialects.convert import convert
from tilescope.dialects.table import DIALECTS, WRITABLE
from tilescope.errors import Error
from tilescope.ir import tree
from tilescope.ir.bits import bit_count
from tilescope.ir.node import UOp, toposort
from tilescope.jobs.explain import explanation
from tilescope.jobs.tree import graph_of
from tilescope.workbench.page_data import EXACT
from tilescope.workbench.sources import Json, Reader, option_fields, source_from

FORMS = {
    f"{name} {style}".strip(): title
    for name in WRITABLE
    for style, title in {"": DIALECTS[name].title, **DIALECTS[name].styles}.items()
}
"""A dialect, with its style if it has several, and its title."""


def explain(reader: Reader, request: Json) -> Json:
    subject = reader.subject(source_from(request.get("source")))
    parts = [
        {**part, "title": f"{layout.name}: " * (len(subject.layouts) > 1) + part["title"]}
        for layout in subject.layouts
        for part in _parts(layout)
    ]
    graph = subject.document.graph
    if graph or len(subject.layouts) == 1:
        parts.append({"tree": _tree(graph or graph_of(subject.layout))})
    return {"parts": parts}


def _parts(layout: Layout) -> Iterator[Json]:
    """The sections of `tilescope explain`, with each bit matrix as data instead of text."""
    words, *sections = explanation(layout)
    yield {"title": words.title, "lines": words.lines, "prose": True}
    formulas = [section for section in sections if section.title == "Formula"]
    stages = [s for s in sections if s not in formulas and not s.title.startswith("Bit matrix")]
    yield from ({"title": title, "lines": lines, "wraps": True} for title, lines in formulas)
    if matrix := _matrix(layout):
        yield {"title": "Bit matrix", "matrix": matrix}
    else:
        yield {"title": "Bit matrix", "lines": sections[-1].lines, "prose": True}
    story = layout.origin.story() if layout.origin else None
    for step in story.steps if story else ():
        if step != layout and (matrix := _matrix(step)):
            yield {"title": f"Bit matrix of {step.name}", "matrix": matrix}
    yield from ({"title": title, "lines": lines} for title, lines in stages)


def _matrix(layout: Layout) -> Json | None:
    bases = layout.bases or {}
    columns = [vector for vectors in bases.values() for vector in vectors]
    if not columns or max(max(vector, default=0) for vector in columns) >= EXACT:
        return None
    return {
        "inputs": [
            {"name": name, "axis": axis, "bases": vectors}
            for axis, (name, vectors) in enumerate(bases.items())
            if vectors
        ],
        "outputs": [
            {"name": name, "bits": max(bit_count(size), *(v[i].bit_length() for v in columns))}
            for i, (name, size) in enumerate(layout.outputs.items())
        ],
    }


def _tree(root: UOp) -> list[list[object]]:
    """[id, label, type, positions of its sources] for each node. The root is the last."""
    ids = tree.numbered(toposort([root]))
    places = {node: place for place, node in enumerate(ids)}
    return [
        [number, tree.label(node), tree.type_text(node), [places[source] for source in node.src]]
        for node, number in ids.items()
    ]


def copy(reader: Reader, request: Json) -> Json:
    if (form := str(request.get("form"))) not in FORMS:
        raise Error("the request names no dialect")
    layout = reader.subject(source_from(request.get("source"))).layout
    written = convert(layout, *form.split())
    needs = [
        ", ".join(f"{name} < {size}" for name, size in value.items())
        if isinstance(value, dict)
        else f"{option} {value}"
        for option, value in option_fields(written.options).items()
        if option != "dialect"
    ]
    return {"text": written.text, "remark": f"This holds for {', '.join(needs)}." * bool(needs)}
