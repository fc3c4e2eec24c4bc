"""Read two texts about one tensor, each lending the other what it does not say."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tilescope.core.axes import shape_text
from tilescope.core.layout import Layout
from tilescope.core.views import kind_of, tensor_shape
from tilescope.dialects.document import Options
from tilescope.errors import Error, Missing

LayoutReader = Callable[[Options], Layout]


def read_pair(first: LayoutReader, second: LayoutReader, options: Options) -> tuple[Layout, Layout]:
    try:
        a = first(options)
    except Error as error:
        try:
            b = second(options)
        except Error:
            raise error from None
        return read_beside(first, b, options), b
    b = read_beside(second, a, options)
    return read_beside(first, b, options) if kind_of(a) != kind_of(b) else a, b


def read_beside(reader: LayoutReader, other: Layout, options: Options) -> Layout:
    """Borrow from `other` a missing shape or dtype, or the tile of a (thread, value) layout."""
    shape, options = tensor_shape(other), options.beside(other)
    loans: dict[str, Any] = {"shape": shape, "dtype": other.dtype}
    while True:
        try:
            layout = reader(options)
        except Error as error:
            if isinstance(error, Missing) and (loan := loans.pop(error.option, None)):
                options = replace(options, **{error.option: loan})
                continue
            if tiled := _as_thread_value(reader, other, options):
                return tiled
            raise
        if kind_of(layout) == "storage":
            return _as_thread_value(reader, other, options) or layout
        return layout


def _as_thread_value(reader: LayoutReader, other: Layout, options: Options) -> Layout | None:
    if kind_of(other) == "distribution" and not options.tile:
        with suppress(Error):
            layout = reader(replace(options, tile=tensor_shape(other)))
            if kind_of(layout) == "distribution":
                note = f"read as (thread, value) over a {shape_text(tensor_shape(other))} tile"
                return replace(layout, notes=(*layout.notes, note))
    return None
