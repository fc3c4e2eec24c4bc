"""Pages: of a whole document, and of whatever `draw` is given."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tilescope import dialects
from tilescope.core.story import Box, Diagram
from tilescope.dialects.document import Document, Options
from tilescope.errors import Error, Missing
from tilescope.ir.node import UOp, toposort
from tilescope.jobs.draw.layouts import layout_scene
from tilescope.jobs.draw.style import Style, selections, window_of
from tilescope.render.scene import Page, Scene

MOST_DRAWN = 8
"""Layouts drawn from one document, unless one is named."""

_LONGEST_TITLE = 200


def is_product(document: Document) -> bool:
    return document.matmul and all(operand in document.layouts for operand in "ABC")


def listed_names(document: Document) -> list[str]:
    """Every layout's name: the main ones first, then those that have an alias."""
    aliased = document.aliases.values()
    return list(dict.fromkeys([*document.main_names, *aliased, *document.layouts]))


def document_page(document: Document, name: str | None = None, style: Style | None = None) -> Page:
    """The layout that `name` picks, or else the main ones and any graph."""
    style = style or Style()
    if name is not None:
        key = document.resolve(name)
        scene = _operand(document, key, style)
        if "".join(key.split()) not in ("".join(name.split()), f"#{name}"):
            scene = scene._replace(notes=(f"{name} means {key} here.", *scene.notes))
        return Page((scene,))
    if is_product(document):
        return _product(document, style)
    names, graph = document.main_names, document.graph
    if len(names) == 1 and graph is None:
        return Page((layout_scene(document.layouts[names[0]], style),))
    if not names and graph is None:
        raise Error("the text holds no layout")
    scenes, notes, errors = [], [], []
    for key in names[:MOST_DRAWN]:
        try:
            scenes.append(layout_scene(document.layouts[key], style._replace(name=key)))
        except Error as error:
            errors.append(error)
            notes.append(f"{key} is not drawn: {error.message}")
    if not scenes and graph is None:
        from tilescope.dialects.asking import together

        missing = [error for error in errors if isinstance(error, Missing)]
        raise together(missing) if missing else errors[0]
    if len(names) > MOST_DRAWN:
        notes.append(f"Drawn: the first {MOST_DRAWN} of {len(names)} layouts. Pick one by name.")
    diagrams = () if graph is None else (graph_diagram(graph),)
    return Page(tuple(scenes), style.name or "", diagrams, notes=tuple(notes))


def titled(page: Page, document: Document, source: str) -> Page:
    """Call the page after its source, a file's name or a line of text, where that says more."""
    title = " ".join(source.split())
    if "\n" in source.strip() or len(title) > _LONGEST_TITLE:
        return page
    if len(page.scenes) == len(document.layouts) == 1 and not page.diagrams:
        return page._replace(scenes=(page.scenes[0]._replace(title=title),))
    return page._replace(title=title)


def _operand(document: Document, key: str, style: Style) -> Scene:
    """A layout's scene, with its axes called M, N and K if it is an operand of a product."""
    scene = layout_scene(document.layouts[key], style)
    letters = {"A": "MK", "B": "NK" if document.b_is_n_by_k else "KN", "C": "MN", "D": "MN"}
    tensor = scene.panels[-1]
    if not document.matmul or key not in letters or len(tensor.axes) < 2:
        return scene
    names = [axis.name for axis in tensor.axes]
    lettered = [
        letter if name.upper() == letter else f"{letter} ({name})"
        for letter, name in zip(letters[key], names[-2:], strict=True)
    ]
    down, across = len(names) - 2, len(names) - 1
    tensor = tensor._replace(captions=(*names[:-2], *lettered), down=down, across=across)
    return scene._replace(panels=(*scene.panels[:-1], tensor))


def _product(document: Document, style: Style) -> Page:
    a, b, c = (_operand(document, key, style._replace(name=key)) for key in "ABC")
    notes = []
    if document.b_is_n_by_k and len(b.panels[-1].axes) > 1:
        tensor = b.panels[-1]
        b = b._replace(
            panels=(*b.panels[:-1], tensor._replace(down=tensor.across, across=tensor.down))
        )
        notes.append("B's coordinates are (N, K). It is drawn with K down and N across.")
    if "D" in document.layouts:
        if document.layouts["D"] == document.layouts["C"]:
            c = c._replace(title="C and D")
        else:
            notes.append("D differs from C, and is drawn only when named.")
    return Page((a, b, c), style.name or "", matmul=True, notes=tuple(notes))


def graph_diagram(root: UOp, title: str = "") -> Diagram:
    """A box for each node, with the ids and words of the printed tree."""
    from tilescope.ir.tree import label, numbered, type_text

    ids = numbered(toposort([root]))
    places = {node: place for place, node in enumerate(ids)}
    boxes = (
        Box(
            f"[{n}] {label(node)}",
            type_text(node),
            tuple(map(places.__getitem__, node.src)),
            bool(node.src),
        )
        for node, n in ids.items()
    )
    return Diagram(title or f"UOp graph of {len(ids):,} nodes", tuple(boxes))


def entries_page(things: Sequence[Any], style: Style, options: Options | None = None) -> Page:
    """`draw`'s arguments: things, dicts of them, and (name, thing[, input name]) entries."""
    entries = list(entries_of(things))
    if not entries:
        raise Error("there is nothing to draw", hint="give a layout, its text, or a dict of them")
    if len(entries) == 1:
        name, thing, input_name = entries[0]
        own = style._replace(name=name or style.name, input_name=input_name or style.input_name)
        return _page(thing, own, options or Options())
    pages = [
        _page(thing, style._replace(name=name, input_name=first or style.input_name), options)
        for name, thing, first in entries
    ]
    return Page(
        tuple(scene for page in pages for scene in page.scenes),
        style.name or "",
        tuple(diagram for page in pages for diagram in page.diagrams),
        notes=tuple(note for page in pages for note in page.notes),
    )


def entries_of(
    things: Sequence[Any], named: tuple[type, ...] = (tuple,)
) -> Iterator[tuple[str | None, Any, str | None]]:
    """(name, thing, input name) of each thing that `draw` was given."""
    for thing in things:
        if isinstance(thing, Mapping):
            yield from ((str(name), value, None) for name, value in thing.items())
        elif type(thing) in named and len(thing) in (2, 3) and isinstance(thing[0], str):
            yield thing[0], thing[1], str(thing[2]) if thing[2:] else None
        elif type(thing) in (list, tuple):
            yield from entries_of(thing, (tuple, list))
        else:
            yield None, thing, None


def _page(thing: Any, style: Style, options: Options | None) -> Page:
    if isinstance(thing, Page):
        return thing
    if isinstance(thing, Scene):
        return Page((_restyled(thing, style),))
    if isinstance(thing, Diagram):
        return Page(diagrams=(thing,))
    if isinstance(thing, UOp):
        return Page(diagrams=(graph_diagram(thing, style.name or ""),))
    if isinstance(thing := dialects.as_text(thing), str):
        document = dialects.read(thing, options or Options())
        page = document_page(document, None, style)
        return page if style.name else titled(page, document, thing)
    if isinstance(thing, Document):
        return document_page(thing, None, style)
    if type(thing).__module__.startswith("tilescope.") and hasattr(thing, "__array__"):
        from tilescope.jobs.draw.values import values_scene

        return Page((_restyled(values_scene(thing, thing.layout), style),))
    return Page((layout_scene(dialects.as_layout(thing, options), style),))


def _restyled(scene: Scene, style: Style) -> Scene:
    """A finished scene, with the title, highlights and window that the style adds."""
    main = scene.panels[scene.main]
    return scene._replace(
        title=style.name or scene.title,
        highlights=scene.highlights + selections(style.highlight, scene.fields, main),
        window=window_of(style.window, main) or scene.window,
    )
