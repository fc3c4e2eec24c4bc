"""Read the descriptors of a log or of source code. Each gives its box, in two orders."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from tilescope.core.layout import Layout
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.dialects.naming import uniquely_named
from tilescope.dialects.tma import CALL
from tilescope.dialects.tma.box import TmaBox
from tilescope.dialects.tma.descriptor import broken_rules
from tilescope.dialects.tma.dumps import dumped_boxes
from tilescope.errors import Error, Span


def read(text: str, options: Options) -> Document:
    found = list(dumped_boxes(text))
    if not any(isinstance(one, TmaBox) for one in found) and re.search(CALL, text):
        from tilescope.dialects.tma.calls import called_boxes

        found = [*found, *called_boxes(text, options)]
    unread = [one for one in found if isinstance(one, Error)]
    boxes = uniquely_named(("box", box) for box in _different(found))
    if not boxes:
        hint = "paste the whole dump, or a call of cuTensorMapEncodeTiled with its arrays"
        none = Error("there is no TMA descriptor in the text", Span(text, 0, len(text)), hint)
        raise unread[0] if unread else none
    notes = tuple(
        f"the descriptor on line {error.span.line} was not read: {error.message}"
        for error in unread[:1]
        if error.span
    )
    builders: dict[str, Callable[[], Layout]] = {}
    for name, box in boxes.items():
        builders[name] = partial(_layout, box, False, notes)
        if box.tensor_map.rank > 1:
            builders[f"{name}.T"] = partial(_layout, box, True, notes)
    invalid = [name for name, box in boxes.items() if broken_rules(box.tensor_map)]
    return Document(LazyLayouts(builders), tuple(invalid[:1] or boxes))


def _different(found: Iterable[TmaBox | Error]) -> Iterable[TmaBox]:
    """Every process prints its own copy, in which only the addresses differ."""
    boxes: dict[object, TmaBox] = {}
    for box in found:
        if isinstance(box, TmaBox):
            m = box.tensor_map
            alignments = (m.address or 0) % 32, (m.own_address or 0) % 64, m.address == 0
            boxes.setdefault((m._replace(address=None, own_address=None), alignments), box)
    return boxes.values()


def _layout(box: TmaBox, slowest_first: bool, notes: tuple[str, ...]) -> Layout:
    return box.layout(slowest_first).derived(origin=box, notes=notes)
