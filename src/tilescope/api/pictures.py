"""Pictures of layouts, documents, graphs and tensors."""

import os
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any

from tilescope.api.options import reading_options
from tilescope.dialects.options import OPTION_NAMES
from tilescope.errors import Error, TooLarge, did_you_mean, quoted
from tilescope.jobs.draw.pages import entries_page
from tilescope.jobs.draw.style import Style
from tilescope.jobs.files import write_whole
from tilescope.render.scene import Page

_NARROWEST = 20


class Picture:
    """What `draw` returns. Nothing is computed until one of its forms is asked for."""

    def __init__(self, page: Page) -> None:
        self._page = page

    def text(
        self, *, width: int = 80, height: int = 72, color: bool | int = False, unicode: bool = True
    ) -> str:
        """For a terminal of this size. `color` is True for 24-bit colour, or 256."""
        from tilescope.render.terminal import TRUE_COLOR, Terminal, page_text

        colors = 256 if color == 256 else TRUE_COLOR if color else 0
        return page_text(self._page, Terminal(max(width, _NARROWEST), height, colors, unicode))

    def svg(self) -> str:
        from tilescope.render.figure import page_figure
        from tilescope.render.svg import svg

        return svg(page_figure(self._page))

    def png(self) -> bytes:
        from tilescope.render.figure import page_figure
        from tilescope.render.png import png

        return png(page_figure(self._page))

    def html(self) -> str:
        """The interactive viewer, as one file that works offline."""
        from tilescope.workbench import saved_page

        return saved_page(self._page)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the form that the file's suffix names: .svg, .png, .html or .txt."""
        suffix = PurePath(path).suffix.lower()
        forms: dict[str, Callable[[], str | bytes]] = {
            ".svg": self.svg,
            ".png": self.png,
            ".html": self.html,
            ".txt": lambda: self.text() + "\n",
        }
        if suffix not in forms:
            raise Error(
                f"cannot tell the format of {quoted(os.fspath(path))}",
                hint="end its name with .svg, .png, .html or .txt",
            )
        write_whole(path, forms[suffix]())

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        from tilescope.workbench.page import notebook_frame

        try:
            still = self.png()
        except TooLarge:
            still = None
        return notebook_frame(self.html(), still)


def draw(
    *things: Any,
    name: str | None = None,
    input_name: str | None = None,
    color_axes: Mapping[str, str] | None = None,
    color_ranges: Mapping[str, tuple[float, float]] | None = None,
    palette: str | None = None,
    highlight: Any = None,
    window: Any = None,
    spaces: bool = False,
    **reading: Any,
) -> Picture:
    """A picture of layouts, their text, documents, graphs or tensors.

    To name them, give a dict, or (name, layout) pairs, or (name, layout, input name) triples.

    `color_axes` gives axes to the channels H, S and L, as in `{"warp": "H"}`; part of a name is
    enough. `color_ranges` sets a channel's ends, as in `{"H": (0, 0.5)}`. `palette` is `soft`,
    `hsv`, or `safe` for colour-blind readers. `highlight` and `window` choose cells by position,
    as in `(17, 42)` or `"0:8,:"`, or by name, as in `{"lane": 5}`; `highlight` also takes a list.
    `spaces` adds the input space and every space along a chain. Other options are `read`'s.
    """
    for option in reading.keys() - OPTION_NAMES:
        hint = did_you_mean(option, [*OPTION_NAMES, *Style._fields])
        raise Error(f"{quoted(option)} is not an option of draw", hint=hint)
    style = Style(name, input_name, color_axes, color_ranges, palette, highlight, window, spaces)
    return Picture(entries_page(things, style, reading_options(**reading)))
