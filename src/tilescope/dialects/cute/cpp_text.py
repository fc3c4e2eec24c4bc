"""CuTe's values as C++: a type where everything is static, and otherwise an expression."""

from typing import Any

from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute.algebra.layout import Composed, CuteLayout, PointerFlag
from tilescope.dialects.cute.algebra.tuples import Basis, is_static
from tilescope.errors import NotRepresentable

_INT_BITS = 31
# Only some integers have a short name such as `_64`. These have had one in every release.
_SHORT_NAMES = {*range(11), 12, 24, 96, 192, *(1 << bits for bits in range(4, 17))}


def cpp_text(form: CuteLayout | Composed) -> str:
    return _type(form) if _is_type(form) else _expression(form)


def _is_type(value: Any) -> bool:
    if isinstance(value, Composed):
        return all(map(_is_type, (value.outer, value.offset, value.inner)))
    if isinstance(value, CuteLayout):
        return is_static(value.shape, value.stride)
    return isinstance(value, Swizzle | PointerFlag) or is_static(value)


def _type(value: Any, kind: str = "", wide: bool = False) -> str:
    """`kind` names tuples. With `wide`, products of the integers would overflow an `int`."""
    match value:
        case tuple():
            return f"{kind}<{','.join(_type(mode, kind, wide) for mode in value)}>"
        case CuteLayout():
            wide = _is_wide(value)
            shape, stride = _type(value.shape, "Shape", wide), _type(value.stride, "Stride", wide)
            return f"Layout<{shape}, {stride}>"
        case Composed():
            parts = (value.outer, value.offset, value.inner)
            return f"ComposedLayout<{', '.join(map(_type, parts))}>"
        case Swizzle():
            if value.bits + value.base + abs(value.shift) > _INT_BITS:
                raise NotRepresentable(
                    f"the masks of {value} do not fit the int that C++ keeps them in"
                )
            return f"Swizzle<{value.bits},{value.base},{value.shift}>"
        case PointerFlag():
            return f"smem_ptr_flag_bits<{value.bits}>"
        case Basis():
            scale = _type(value.scale, wide=wide)
            path = ",".join(map(str, value.path))
            return f"E<{path}>" if scale == "_1" else f"ScaledBasis<{scale},{path}>"
    if wide or value.bit_length() > _INT_BITS:
        return f"C<{value}LL>"
    return f"_{value}" if value in _SHORT_NAMES else f"Int<{value}>"


def _is_wide(layout: CuteLayout) -> bool:
    reach = max(layout.size, 0 if layout.has_basis else layout.cosize)
    if reach >> 63:
        raise NotRepresentable(f"the offsets of {layout} do not fit a 64-bit integer")
    return bool(reach >> _INT_BITS)


def _expression(value: Any, kind: str = "", wide: bool = False) -> str:
    if _is_type(value):
        return _type(value, kind, wide) + "{}"
    match value:
        case tuple():
            modes = ", ".join(_expression(mode, kind, wide) for mode in value)
            return f"make_{kind.lower()}({modes})"
        case CuteLayout():
            sides = (value.shape, "Shape"), (value.stride, "Stride")
            return f"make_layout({', '.join(_expression(*s, _is_wide(value)) for s in sides)})"
        case Composed():
            parts = (value.outer, value.offset, value.inner)
            return f"make_composed_layout({', '.join(map(_expression, parts))})"
        case Basis():
            return (
                f"{_expression(value.scale, wide=wide)} * E<{','.join(map(str, value.path))}>{{}}"
            )
    return f"{value}LL" if wide else str(value)
