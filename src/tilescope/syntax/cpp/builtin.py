"""CUDA's and HIP's vectors of integers, as the structs that their headers declare."""

import re
from functools import cache

from tilescope.errors import Span
from tilescope.syntax import tree

_VECTOR = re.compile(r"(?:make_)?(u?(?:char|short|int|long))(?:long)?([1-4])")


def builtin_struct(name: str) -> tree.Struct | None:
    """`int2`; and `make_int2`, which takes the same arguments."""
    if name == "dim3":
        return _vector("uint", 3, 1)
    found = _VECTOR.fullmatch(name)
    return _vector(found[1].replace("char", "int8_t"), int(found[2])) if found else None


@cache
def _vector(element: str, count: int, default: int | None = None) -> tree.Struct:
    name = f"{element}{count}"
    span = Span(name, 0, len(name))
    kind = tree.Name(span, element)
    value = kind if default is None else tree.Constant(span, default)
    fields = (tree.Bind(Span(*span), axis, value, type=kind) for axis in "xyzw"[:count])
    return tree.Struct(span, name, (), tuple(fields))
