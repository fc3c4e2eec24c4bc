"""Write a layout as a function named `index`, in Python or in C that is also C++."""

import keyword
import re
from collections.abc import Sequence

from tilescope.core.axes import Axis
from tilescope.core.code import code_roots, identifiers
from tilescope.core.layout import Layout
from tilescope.dialects.document import Options, Written
from tilescope.dialects.expression.header import axes_comment
from tilescope.errors import CannotTell, NotRepresentable, TooLarge
from tilescope.ir.infix import c_type, listing, spelt_out
from tilescope.ir.node import ONE, UOp, const, toposort
from tilescope.ir.solve import minimum
from tilescope.syntax.arithmetic import SCALARS

# Keywords of C and C++, macros that compilers and common headers define, and our own names.
_C_WORDS = """
    alignas alignof and and_eq asm auto bitand bitor break case catch class compl concept const
    const_cast consteval constexpr constinit continue decltype default delete do dynamic_cast else
    enum explicit export extern false for friend goto if inline mutable namespace new noexcept not
    not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires
    restrict return sizeof static static_assert static_cast struct switch template this
    thread_local throw true try typedef typeid typename typeof union using virtual void volatile
    wchar_t while xor xor_eq char8_t char16_t char32_t co_await co_return co_yield
    linux unix errno stdin stdout stderr NULL EOF I std warpSize threadIdx blockIdx blockDim
    gridDim index INVALID Invalid Coordinate at none
"""


def write(layout: Layout, style: str | None = "python") -> Written:
    is_c = style == "c"
    mask, *outputs = code_roots(layout)
    inputs, results = (_renamed(axes, is_c) for axes in (layout.in_axes, layout.out_axes))
    names = {old.variable: new.name for old, new in zip(layout.in_axes, inputs, strict=True)}
    statements, (valid, *values) = listing([mask, *outputs], "c" if is_c else "python", names)
    header = [axes_comment(inputs, "inputs"), axes_comment(results, "outputs")]
    condition = None if mask is ONE else valid
    if is_c:
        _require_c([mask, *outputs])
        sentinel = _sentinel(outputs, mask) if condition else -1
        kind = c_type(*outputs, const(sentinel))
        declarations, endings = _c_results(results, kind, sentinel, values, condition)
        parameters = ", ".join(f"{c_type(axis.variable)} {axis.name}" for axis in inputs)
        lines = [
            *declarations,
            *(f"// {line}" for line in header),
            f"{'Coordinate' if len(outputs) > 1 else kind} index({parameters or 'void'}) {{",
            *(f"    {line}" for line in (*statements, *endings)),
            "}",
        ]
    else:
        lines = _python(inputs, header, statements, values, condition)
    return Written("\n".join(lines), Options(dtype=layout.dtype, target=layout.target))


def _renamed(axes: Sequence[Axis], is_c: bool) -> list[Axis]:
    def is_reserved(name: str) -> bool:
        if is_c:
            return (
                name in _C_WORDS.split()
                or name in SCALARS
                or bool(re.fullmatch(r"[A-Z]+_[A-Z_]+", name))
            )
        return keyword.iskeyword(name) or name in ("index", "INVALID", "Invalid")

    names = identifiers([axis.name for axis in axes], is_reserved)
    return [axis._replace(name=name) for axis, name in zip(axes, names, strict=True)]


def _python(
    inputs: Sequence[Axis],
    header: Sequence[str],
    statements: Sequence[str],
    values: Sequence[str],
    condition: str | None,
) -> list[str]:
    body = [*(f"# {line}" for line in header), *statements]
    result = f"return {', '.join(values) or '()'}"
    body += [f"if {condition}:", f"    {result}", "return None"] if condition else [result]
    return [f"def index({', '.join(axis.name for axis in inputs)}):", *(f"    {x}" for x in body)]


def _require_c(roots: Sequence[UOp]) -> None:
    if len(roots) == 1:
        raise NotRepresentable("this layout has no outputs, so a C function has nothing to return")
    if any(max(n.hi, -n.lo) >= (1 << 63) - 1 for n in toposort(spelt_out(roots, truncating=True))):
        raise NotRepresentable(
            "this layout's arithmetic can pass 64 bits", hint="python has integers of any size"
        )


def _sentinel(outputs: Sequence[UOp], mask: UOp) -> int:
    """-1, unless a valid point may give that."""
    try:
        return min([0, *(minimum(output, mask) for output in outputs if output.lo < 0)]) - 1
    except (CannotTell, TooLarge):
        return min(output.lo for output in outputs) - 1


def _c_results(
    axes: Sequence[Axis], kind: str, sentinel: int, values: Sequence[str], condition: str | None
) -> tuple[list[str], list[str]]:
    """What comes before the function, and its last lines."""
    before = []
    found, missing = [f"return {values[0]};"], ["return INVALID;"]
    if len(axes) > 1:
        before.append(f"typedef struct {{ {kind} {', '.join(a.name for a in axes)}; }} Coordinate;")
        found = [f"const Coordinate at = {{{', '.join(values)}}};", "return at;"]
        nowhere = ", ".join(["INVALID"] * len(values))
        missing = [f"const Coordinate none = {{{nowhere}}};", "return none;"]
    if condition:
        before.append(f"static const {kind} INVALID = {sentinel};")
        found = [f"if ({condition}) {{", *(f"    {line}" for line in found), "}", *missing]
    return before + [""] * bool(before), found
