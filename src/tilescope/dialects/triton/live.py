"""Triton's own Python objects: a `LinearLayout`, or any of Gluon's layouts."""

from collections.abc import Iterable
from typing import Any

from tilescope import limits
from tilescope.core.layout import Layout
from tilescope.dialects.document import Options
from tilescope.dialects.triton.encodings.constructors import CONSTRUCTORS, UNDECIDED, construct
from tilescope.dialects.triton.encodings.encoding import Encoding
from tilescope.dialects.triton.encodings.lower import layout_of
from tilescope.dialects.triton.printed import linear_layout, with_shape
from tilescope.errors import Error, TooLarge, quoted


def from_object(thing: Any, options: Options) -> Layout:
    if type(thing).__name__ == "LinearLayout":
        layout = with_shape(linear_layout(dict(thing.bases), dict(thing.out_dims)), options.shape)
    elif isinstance(encoding := _plain(thing, options, 0), Encoding):
        layout = layout_of(encoding, options.shape, options.dtype)
    else:
        raise Error(f"Triton's {quoted(type(thing).__name__)} is not a layout")
    dtype = options.dtype or layout.dtype
    return layout.derived(
        dtype=dtype,
        target=options.target,
        origin=layout.origin,
        notes=layout.notes,
        motion=layout.motion,
    )


def _plain(value: Any, options: Options, depth: int) -> Any:
    """Without Triton's wrappers: `constexpr`, its own `tuple`, and the layout classes."""
    if depth > limits.NESTING:
        raise TooLarge(f"layouts nest more than {limits.NESTING} deep")
    names = [kind.__name__ for kind in type(value).__mro__]
    if "constexpr" in names:
        return _plain(value.value, options, depth + 1)
    # Base classes first: MBarrierLayout has the fields of the class that it extends.
    for name in reversed(names):
        if name in CONSTRUCTORS or name in UNDECIDED:
            fields = {key: _plain(field, options, depth + 1) for key, field in vars(value).items()}
            return construct(name, (), fields, options.dtype)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain(item, options, depth + 1) for item in value]
    return value
