"""A `Fragment` or `Layout` object of TileLang, by what it prints."""

from dataclasses import replace
from typing import Any

from tilescope.core.layout import Layout
from tilescope.dialects.document import Options
from tilescope.dialects.tilelang.printed import printed_map, prints
from tilescope.errors import Error, quoted


def from_object(thing: Any, options: Options) -> Layout:
    found = next(prints(repr(thing)), None)
    if found is None or not hasattr(thing, "get_input_shape"):
        raise Error(f"expected a Fragment or a Layout, but got a {quoted(type(thing).__name__)}")
    # Older reprs leave out these two.
    shape = tuple(map(int, thing.get_input_shape()))
    copies = int(getattr(thing, "replicate_size", 0))
    known = replace(options, shape=shape, ranges={"_rep": copies} if copies else options.ranges)
    return replace(printed_map(found, known).layout(), dtype=options.dtype, target=options.target)
