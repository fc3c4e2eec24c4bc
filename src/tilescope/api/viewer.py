"""The browser workbench, opened from Python."""

import json
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from tilescope import dialects
from tilescope.api.options import reading_options
from tilescope.core.layout import Layout
from tilescope.dialects.convert import convert
from tilescope.dialects.document import Document, Options
from tilescope.errors import Error, did_you_mean, quoted
from tilescope.jobs.draw.pages import entries_of, entries_page
from tilescope.jobs.draw.style import Style
from tilescope.render.color import Channels
from tilescope.render.scene import Page
from tilescope.workbench import session
from tilescope.workbench.server import Viewer
from tilescope.workbench.sources import (
    Given,
    Json,
    is_of_layout,
    opening_page,
    option_fields,
    picked_in,
)

ColorAxes = Mapping[str, str] | None
ColorRanges = Mapping[str, tuple[float, float]] | None

_EDITABLE_AS = ("spec", "cute", "python")


def visualize_layout(
    layout: Any,
    *,
    name: str | None = None,
    input_name: str | None = None,
    color_axes: ColorAxes = None,
    color_ranges: ColorRanges = None,
    open_browser: bool = True,
    host: str = "127.0.0.1",
    port: int = 0,
    keep_alive: bool = True,
    pick: str | None = None,
    view: Mapping[str, Any] | None = None,
    **reading: Any,
) -> Viewer:
    """Serve a layout, its text, a document or a tensor, print the URL, and return at once.

    With `keep_alive`, a script that has finished goes on serving until Ctrl-C or `close()`.
    `name`, `input_name`, `color_axes` and `color_ranges` are as for `draw`, and other options as
    for `read`. `pick` names the layout of a document to open on. `view` is the rest of a view, as
    "Copy as" writes it.
    """
    style = Style(name, input_name, color_axes, color_ranges)
    given: dict[str, Document | Page] = {}
    tab = _tab(layout, style, _options(reading), pick, given)
    _show(tab, _checked_view(view))
    return launch([tab], given, open_browser, host=host, port=port, keep_alive=keep_alive)


def visualize_layouts(
    layouts: Mapping[str, Any] | Sequence[Any],
    *,
    color_axes: ColorAxes = None,
    color_ranges: ColorRanges = None,
    open_browser: bool = True,
    host: str = "127.0.0.1",
    port: int = 0,
    keep_alive: bool = True,
    **reading: Any,
) -> Viewer:
    """`visualize_layout` with a tab each for a dict, (name, layout) pairs, or triples that add
    the name of the input space."""
    options = _options(reading)
    given: dict[str, Document | Page] = {}
    tabs = [
        _tab(thing, Style(name, input_name, color_axes, color_ranges), options, None, given)
        for name, thing, input_name in entries_of([layouts])
    ]
    if not tabs:
        raise Error(
            "there is nothing to show", hint="give a dict of layouts, or (name, layout) pairs"
        )
    return launch(tabs, given, open_browser, host=host, port=port, keep_alive=keep_alive)


def launch(tabs: Sequence[Json], given: Given, open_browser: bool, **server: Any) -> Viewer:
    viewer = session.serve(tabs, given, **server)
    print(f"tilescope is at {viewer.url}", flush=True)
    if open_browser:
        viewer.open()
    return viewer


def _options(reading: Mapping[str, Any]) -> Options:
    known = Options.__dataclass_fields__
    for option in reading.keys() - known:
        hint = did_you_mean(option, [*known, *visualize_layout.__annotations__])
        raise Error(f"{quoted(option)} is not an option of the viewer", hint=hint)
    return reading_options(**reading)


def _checked_view(view: Any) -> Json:
    try:
        checked: Json = json.loads(json.dumps(dict(view or {}), allow_nan=False))
    except (TypeError, ValueError):
        raise Error('view must be a dict of plain data, as "Copy as" writes it') from None
    return checked


def _show(tab: Json, view: Json) -> None:
    """`view` holds the keys of the main picture, and those of the tools beside them."""
    tab.update({key: view.pop(key) for key in ("tool", "banks", "against") if key in view})
    others = view.pop("views", None)
    main = tab["views"]["main"] | view
    tab["views"] = {**(others if isinstance(others, dict) else {}), "main": main}


def _tab(
    thing: Any, style: Style, options: Options, pick: str | None, given: dict[str, Document | Page]
) -> Json:
    """Everything is read here, so that a fault raises in the caller and not in the page."""
    source: Json = {"input_name": style.input_name}
    if isinstance(thing := dialects.as_text(thing), str):
        source |= {"text": thing, "options": option_fields(options)}
        held: Document | Page = dialects.read(thing, options)
    else:
        held = thing if isinstance(thing, Document) else entries_page([thing], style, options)
        source["given"] = secrets.token_hex(6)
        given[source["given"]] = held
    if isinstance(held, Document):
        source["name"] = pick and held.resolve(pick)
        page = opening_page(held, picked_in(held, source["name"]), style)
    else:
        page = held
        if len(page.scenes) == 1 and is_of_layout(page.scenes[0]) and page.scenes[0].layout:
            source |= _editable(page.scenes[0].layout)
    return {"title": str(style.name or ""), "source": source, "views": {"main": _view(page, style)}}


def _editable(layout: Layout) -> Json:
    """A text for the editor. The picture is of the layout itself until that text is changed."""
    for dialect in _EDITABLE_AS:
        with suppress(Error):
            written = convert(layout, dialect)
            dtype = written.options.dtype or layout.dtype
            fields = option_fields(Options(dtype=dtype, target=layout.target))
            return {"text": written.text, "options": fields | option_fields(written.options)}
    return {}


def _view(page: Page, style: Style) -> Json:
    paint = page.scenes[-1].paint if page.scenes else None
    if not isinstance(paint, Channels):
        return {}
    ranges = {"palette": paint.palette, "ranges": paint.ranges} if style.color_ranges else {}
    return {"fields": paint.fields, **ranges} if style.color_axes else ranges
