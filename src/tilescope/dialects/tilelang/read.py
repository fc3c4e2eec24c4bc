"""Read what TileLang printed, if the text holds any of that; or else its source."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

from tilescope.core.layout import Layout
from tilescope.dialects.document import Conversion, Document, LazyLayouts, Options
from tilescope.dialects.naming import uniquely_named
from tilescope.dialects.tilelang.printed import Print, printed_map, prints
from tilescope.errors import located

# How TileLang's errors label two layouts that had to agree, in the order printed.
_RIVALS = {
    ("current", "previous"),
    ("loop", "fragment"),
    ("annotated", "induced"),
    ("annotated", "verdict"),
}
_LOOP = (
    "the loop's fragment is over the loop's variables, which are taken to index the buffer in order"
)


def read(text: str, options: Options) -> Document:
    found = list(prints(text))
    if not found:
        from tilescope.dialects.tilelang.source import read_source

        return read_source(text, options)
    different = {(one.label, one.text): one for one in reversed(found)}
    named = uniquely_named(
        (one.label, one) for one in found if different[one.label, one.text] is one
    )
    names = {(one.label, one.text): name for name, one in named.items()}
    conversions: dict[tuple[str, str], Conversion] = {}
    for new, old in pairwise(found):
        if (new.label, old.label) in _RIVALS:
            pair = names[old.label, old.text], names[new.label, new.text]
            if pair not in conversions:
                conversions[pair] = Conversion(*pair, new.span.line, required_equal=True)
    builders = {name: partial(_layout, one, options) for name, one in named.items()}
    return Document(LazyLayouts(builders), conversions=tuple(conversions.values()))


def _layout(found: Print, options: Options) -> Layout:
    with located(found.span):
        forward = printed_map(found, options)
        return replace(forward, notes=(_LOOP,) * (found.label == "loop")).layout()
