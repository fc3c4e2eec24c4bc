"""Reading layouts, and asking about one."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tilescope import dialects
from tilescope.api.options import Defines, reading_options
from tilescope.core import inverse as inversion
from tilescope.core import views
from tilescope.core.gpus import target_named
from tilescope.core.layout import Layout
from tilescope.dialects import as_layout
from tilescope.dialects.document import Document
from tilescope.jobs.files import file_text

ShapeOption = Sequence[int] | str | None


def read(
    text: str | os.PathLike[str],
    *,
    shape: ShapeOption = None,
    dtype: Any = None,
    tile: ShapeOption = None,
    defines: Defines = None,
    ranges: Mapping[str, int] | None = None,
    swizzle: str | None = None,
    target: str | None = None,
    dialect: str | None = None,
    include: Iterable[str | os.PathLike[str]] = (),
    likely: bool = False,
) -> Document:
    """Every layout, conversion and graph in `text`. The dialect is detected unless named.

    A `Path` is opened, and so are the headers beside it. `include` gives more folders of headers.
    `defines` may be the `Path` of a file of values, or a list of such files and dicts. With
    `likely`, a name that has none takes a likely value, and the layout's `warnings` say which.
    """
    options = reading_options(
        shape=shape, dtype=dtype, tile=tile, defines=defines, ranges=ranges, swizzle=swizzle,
        target=target, dialect=dialect, include=include, likely=likely,
    )  # fmt: skip
    return dialects.read(_content(text), options)


def parse(
    text: Any,
    *,
    shape: ShapeOption = None,
    dtype: Any = None,
    tile: ShapeOption = None,
    defines: Defines = None,
    ranges: Mapping[str, int] | None = None,
    swizzle: str | None = None,
    target: str | None = None,
    dialect: str | None = None,
    include: Iterable[str | os.PathLike[str]] = (),
    likely: bool = False,
) -> Layout:
    """The main layout of `text`, or the layout of a vendor's live object."""
    options = reading_options(
        shape=shape, dtype=dtype, tile=tile, defines=defines, ranges=ranges, swizzle=swizzle,
        target=target, dialect=dialect, include=include, likely=likely,
    )  # fmt: skip
    return as_layout(_content(text), options)


def _content(source: Any) -> Any:
    return file_text(Path(source)) if isinstance(source, os.PathLike) else dialects.as_text(source)


def storage(layout: Any) -> Layout:
    """Coordinate to offset, whichever way the vendor wrote it."""
    return views.storage(as_layout(layout))


def distribution(layout: Any, target: str | None = None) -> Layout:
    """(register, lane, warp, block) to coordinate. `target` gives the warp size, if needed."""
    return views.distribution(as_layout(layout), None if target is None else target_named(target))


def inverse(layout: Any) -> Layout:
    """Outputs to their smallest preimage; invalid where there is none."""
    return inversion.inverse(as_layout(layout))


def owners(layout: Any, coord: Sequence[int] | int) -> list[dict[str, int]]:
    """Every input that gives `coord`, smallest first."""
    values = tuple(coord) if hasattr(coord, "__iter__") else (coord,)
    return inversion.owners(as_layout(layout), values)
