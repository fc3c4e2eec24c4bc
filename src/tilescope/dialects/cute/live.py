"""Objects of pycute, tensor-layouts and the CuTe DSL, read without importing those packages."""

import operator
import re
from typing import Any

from tilescope import limits
from tilescope.core.layout import Layout
from tilescope.dialects.cute.algebra.layout import Composed, CuteLayout, Pointer
from tilescope.dialects.cute.algebra.tuples import Static
from tilescope.dialects.cute.layouts import as_layout
from tilescope.dialects.cute.operations import swizzle, tensor_of
from tilescope.dialects.document import Options
from tilescope.errors import Error, TooLarge, quoted


def as_text(thing: Any) -> Any:
    """The DSL's values belong to a compiler context, and only their text is safe to ask for.

    An atom's type names its instruction, and its print has its layouts whatever that is.
    """
    if type(thing).__module__.partition(".")[0] != "cutlass":
        return thing
    from tilescope.dialects.cute.dsl.mlir import typed_values

    printed = str(thing)
    if re.match(r"Tiled |\w+ Atom|tensor<OpResult", printed):
        kind = str(getattr(thing, "type", ""))
        values = typed_values(kind, Options()).values()
        if values and not any(isinstance(value, Error) for value in values):
            return kind
    return printed


def from_object(thing: Any, options: Options) -> Layout:
    return as_layout(_form(thing, 0), options, marks=False)


def _form(thing: Any, depth: int) -> Any:
    def has(*names: str) -> bool:
        return all(hasattr(thing, name) for name in names)

    if depth > limits.NESTING:
        raise TooLarge(f"the layout nests more than {limits.NESTING} deep")
    if has("bits", "base", "shift"):
        return swizzle(thing.bits, thing.base, thing.shift)
    if has("outer", "offset", "inner"):
        outer, inner = (_form(part, depth + 1) for part in (thing.outer, thing.inner))
        return Composed(outer, _integers(thing.offset, depth), inner)
    if has("layoutB", "offset", "layoutA"):  # pycute's B is the one applied last.
        outer, inner = (_form(part, depth + 1) for part in (thing.layoutB, thing.layoutA))
        return Composed(outer, _integers(thing.offset, depth), inner)
    if has("layout", "offset"):
        start = _integers(thing.offset, depth)
        layout = _form(thing.layout, depth + 1)
        return (
            tensor_of(Pointer(f"counting_iter({start})", start=start), layout) if start else layout
        )
    if has("shape", "stride"):
        return CuteLayout(_integers(thing.shape, depth), _integers(thing.stride, depth))
    raise Error(f"expected a layout, but got a {quoted(type(thing).__name__)}")


def _integers(value: Any, depth: int) -> Any:
    if isinstance(value, tuple | list) and depth <= limits.NESTING:
        return tuple(_integers(mode, depth + 1) for mode in value)
    try:
        return Static(operator.index(value))
    except TypeError:
        raise Error(f"a layout is made of integers, unlike {quoted(str(value))}") from None
