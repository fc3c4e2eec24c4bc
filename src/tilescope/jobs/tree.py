"""The graph behind a text, a layout or a live object."""

from typing import Any

from tilescope import dialects
from tilescope.core.layout import Layout
from tilescope.dialects.document import Document, Options
from tilescope.ir.node import ONE, UOp


def graph_of(thing: Any) -> UOp:
    """The graph that was pasted, or else the one that a layout computes."""
    if isinstance(thing, UOp):
        return thing
    if isinstance(thing, str):
        thing = dialects.read(thing, Options())
    if isinstance(thing, Document) and thing.graph:
        return thing.graph
    if type(thing).__module__.partition(".")[0] == "tinygrad":
        graph: UOp = dialects.part("uop", "live").graph_of(thing)
        return graph
    return _layout_graph(dialects.as_layout(thing))


def _layout_graph(layout: Layout) -> UOp:
    """A mask is a choice between the index and INVALID, as in morok and tinygrad."""
    outputs = layout.expressions
    if layout.mask is not ONE:
        invalid = UOp("INVALID", dtype="index")
        outputs = tuple(UOp("WHERE", (layout.mask, x, invalid), dtype="index") for x in outputs)
    if len(outputs) == 1:
        return outputs[0]
    return UOp("OUTPUTS", outputs, ", ".join(layout.outputs), "index")
