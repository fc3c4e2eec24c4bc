"""Tell the kinds of UOp text apart, and find the layouts in the graph."""

import re

from tilescope import limits
from tilescope.dialects.document import Document, Options
from tilescope.dialects.uop.graphs import Graph
from tilescope.dialects.uop.layouts import document
from tilescope.dialects.uop.listings import ROW, read_listings
from tilescope.dialects.uop.python_text import read_python
from tilescope.dialects.uop.reprs import read_reprs
from tilescope.dialects.uop.trees import ROOT, read_trees
from tilescope.errors import TooLarge

# A progress bar ends with no newline, so what is printed next shares its line.
_PROGRESS = re.compile(r"(?m)^.{0,400}\[\d[\d:<?]{1,20}, [ \w.?]{0,12}(?:it/s|s/it)\]")


def read(text: str, options: Options) -> Document:
    return document(_graph(text, options), options)


def _graph(text: str, options: Options) -> Graph:
    # Counted before any is built, so that the refusal is quick.
    if max(text.count("] ") - text.count("(see above)"), text.count("UOp(")) > limits.NODES:
        raise TooLarge(f"the graph is past the limit of {limits.NODES:,} nodes")
    if "it/s]" in text or "s/it]" in text:
        text = _PROGRESS.sub(lambda bar: " " * len(bar[0]), text)
    if ROOT.search(text):
        return read_trees(text)
    # A row's argument may hold a repr. One outside the rows is the graph that is asked about.
    if ROW.search(text) and not re.search(r"UOp[(.]", ROW.sub("", text)):
        return read_listings(text)
    return read_reprs(text) or read_python(text, options.ranges)
