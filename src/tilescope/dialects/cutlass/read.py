"""Read a CUTLASS layout class: its bare name, or C++ that declares or constructs it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from tilescope.core.axes import shape_text
from tilescope.core.layout import Layout, output_axis
from tilescope.dialects.cutlass import SIGNS
from tilescope.dialects.cutlass.classes import FAMILIES, Named
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.dialects.options import sizes_from
from tilescope.errors import Error, Missing, did_you_mean, located, quoted
from tilescope.interpreter.program import Binding, Scalar, Vocabulary, describe, integers, run
from tilescope.interpreter.values import spread
from tilescope.syntax import tree


class _Packed(NamedTuple):
    """What `Layout::packed(extent)` gives."""

    named: Named
    extent: tuple[int, ...]


def _coordinate(*values: Any) -> tuple[int, ...]:
    """`f(1, 2)`, `f({1, 2})` and `f(make_Coord(1, 2))` say the same."""
    return integers(spread(values), "a coordinate")


def _bits(kind: Any) -> int:
    if not isinstance(kind, Scalar):
        raise Error(f"the size of {describe(kind)} is not known")
    return kind.bits


def _template(name: str) -> Callable[..., Named]:
    return lambda *arguments: Named(name, integers(arguments, "the template arguments"))


_COORDINATES = ("make_Coord", "MatrixCoord", "PitchLinearCoord", "Tensor4DCoord", "Tensor5DCoord")
_VOCABULARY = Vocabulary(
    functions=dict.fromkeys(_COORDINATES, _coordinate),
    templates={
        "sizeof_bits": _bits,
        **{name: _template(name) for name, family in FAMILIES.items() if family.parameters},
    },
    constants={name: Named(name) for name, family in FAMILIES.items() if not family.parameters},
    methods={
        Named: {
            "()": lambda named, *strides: named.strided(_coordinate(*strides)),
            "packed": lambda named, *extent: _Packed(named, _coordinate(*extent)),
        }
    },
    namespaces=("cutlass", "layout"),
)


def read(text: str, options: Options) -> Document:
    found = _declared(text, options)
    return Document(LazyLayouts({name: partial(_layout, b, options) for name, b in found.items()}))


def named(text: str, options: Options, name: str | None) -> tuple[Named, Sequence[int] | None]:
    """The class that `text` calls `name`, or its only one; and its extent, if the text has one."""
    return _completed(_declared(text, options)[read(text, options).resolve(name)], options)


def _declared(text: str, options: Options) -> dict[str, Binding]:
    """The statements that give a layout, or were meant to. A variable hides its own type."""
    program = run(text, _VOCABULARY, "cpp", options.defines)
    bindings = {
        name or _root(binding)[0] or "layout": binding
        for _, name, binding, _ in program.outermost()
    }
    found = {name: binding for name, binding in bindings.items() if _is_layout(binding)}
    for binding in list(found.values()):
        if found.get(kind := _root(binding)[0]) is not binding:
            found.pop(kind, None)
    if not bindings:
        raise Error("the text names no CUTLASS layout", hint="see `tilescope list cutlass`")
    found = found or dict([bindings.popitem()])
    if len(found) == 1:
        _value(*found.values())
    return found


def _root(binding: Binding) -> tuple[str, int]:
    """The class that a statement names or constructs, and its number of template arguments."""
    node = binding.node.value if isinstance(binding.node, tree.Bind) else binding.node
    arguments = 0
    while isinstance(node, tree.Call | tree.Template | tree.Member):
        if isinstance(node, tree.Member) and node.name != "packed":
            break
        arguments += len(node.arguments) if isinstance(node, tree.Template) else 0
        node = node.base
    return node.name if isinstance(node, tree.Name | tree.Member) else "", arguments


def _is_layout(binding: Binding) -> bool:
    is_one = isinstance(binding.outcome(), Named | _Packed)
    return is_one or bool(re.search(SIGNS, _root(binding)[0]))


def _value(binding: Binding) -> Named | _Packed:
    """The statement's layout. A wrong name or count of arguments is said before anything else."""
    name, arguments = _root(binding)
    with located(binding.span):
        if name in FAMILIES:
            Named(name, (1,) * arguments)
        hint = did_you_mean(name, FAMILIES) or "see `tilescope list cutlass`"
        try:
            value = binding.value()
        except Missing as error:
            if name in FAMILIES or not any(name in wanted for wanted in error.names):
                raise
            raise Error(f"{quoted(name)} is not a CUTLASS layout", hint=hint) from None
        if not isinstance(value, Named | _Packed):
            raise Error(f"{describe(value)} is not a CUTLASS layout", hint=hint)
        return value


def _completed(binding: Binding, options: Options) -> tuple[Named, Sequence[int] | None]:
    if isinstance(value := _value(binding), _Packed):
        return value
    if (stride := options.defines.get("stride")) is None:
        return value, None
    return value.strided(sizes_from(stride, "stride")), None


def _layout(binding: Binding, options: Options) -> Layout:
    (kind, extent), span = _completed(binding, options), binding.span
    if (extent := extent or options.shape) is None:
        example = shape_text([64] * 2 if kind.ranks[0] == 2 else [8] * kind.ranks[0])
        hint = f"give its ({', '.join(kind.family.axes)}) extent, such as --shape {example}"
        raise Missing(f"{kind} has no shape of its own", span, hint, option="shape")
    with located(span):
        layout = kind.layout(extent)
    (capacity,), reached = layout.out_sizes, output_axis("offset", layout.expressions[0])
    if not layout.points or reached.size <= capacity:
        return layout
    note = f"offsets reach {reached.size - 1}, but CUTLASS allocates {capacity} elements for it"
    return replace(layout, out_axes=(reached,), notes=(note,))
