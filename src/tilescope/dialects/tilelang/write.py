"""Write a storage layout as a `T.Layout`, and a distribution as a `T.Fragment`."""

from collections.abc import Sequence

from tilescope.core.axes import Axis, Role
from tilescope.core.code import shortest_expressions
from tilescope.core.gpus import target_named
from tilescope.core.inverse import inverse, owners
from tilescope.core.layout import Layout
from tilescope.core.strides import find_strides
from tilescope.core.views import distribution, kind_of, storage
from tilescope.dialects.document import Options, Written
from tilescope.dialects.tilelang.forward import copy_number
from tilescope.dialects.tilelang.indices import extent
from tilescope.errors import CannotTell, NotRepresentable
from tilescope.ir.infix import listing
from tilescope.ir.node import ONE, UOp, lookup, toposort
from tilescope.ir.prove import prove_equal
from tilescope.ir.simplify import simplify_all

_ANY = "python and c can write any layout"


def write(layout: Layout, style: str | None = None) -> Written:
    if kind_of(layout) == "map" or not layout.points:
        raise NotRepresentable("TileLang says where elements lie, or who holds them", hint=_ANY)
    if kind_of(layout) != "distribution":
        return Written(_layout(storage(layout)), Options(dtype=layout.dtype))
    held = distribution(layout)
    target = held.target or (target_named("gfx942") if held.inputs["lane"] == 64 else None)
    return Written(_fragment(held), Options(dtype=layout.dtype, target=target))


def _names(axes: Sequence[Axis]) -> dict[UOp, str]:
    letters = "ijklmn" if len(axes) <= 6 else [f"i{n}" for n in range(len(axes))]
    return dict(zip((axis.variable for axis in axes), letters, strict=False))


def _function(name: str, value: UOp, names: dict[UOp, str], form: str = "{}") -> tuple[str, str]:
    """(a definition, if its parts need lines of their own; what stands for the function)."""
    statements, (result,) = listing([value], names=names)
    parameters, result = ", ".join(names.values()), form.format(result)
    if not statements:
        return "", f"lambda {parameters}: {result}"
    body = "".join(f"    {line}\n" for line in (*statements, f"return {result}"))
    return f"def {name}({parameters}):\n{body}\n", name


def _as_digits(value: UOp, variables: Sequence[UOp]) -> UOp | None:
    strides = find_strides(value, variables)
    return strides and simplify_all([strides.offset(variables)])[0]


def _layout(stored: Layout) -> str:
    if len(stored.out_axes) != 1 or not stored.in_axes:
        raise NotRepresentable("a T.Layout gives one offset for each element of a tile", hint=_ANY)
    if prove_equal(stored.mask, ONE).status != "proved":
        raise NotRepresentable("a T.Layout has no padded or masked points", hint=_ANY)
    offset = _as_digits(stored.expressions[0], stored.variables) or shortest_expressions(stored)[1]
    if any(node.op in ("TABLE", "WHERE", "LT", "EQ") for node in toposort([offset])):
        raise NotRepresentable("these offsets need a table or a choice", hint=_ANY)
    if not stored.injective:
        raise NotRepresentable("TileLang refuses a layout in which elements share an offset")
    try:
        extent(offset)
    except CannotTell:
        raise NotRepresentable("TileLang would give this buffer a wrong size", hint=_ANY) from None
    definition, function = _function("offset", offset, _names(stored.in_axes), "[{}]")
    return f"{definition}T.Layout({stored.in_sizes}, {function})"


def _fragment(held: Layout) -> str:
    lanes, blocks = held.inputs["lane"], held.inputs["block"]
    if blocks > 1 or any(axis.role is Role.OFFSET for axis in held.out_axes):
        raise NotRepresentable("a T.Fragment spreads a tile over one block's threads", hint=_ANY)
    first = inverse(held)
    register, lane, warp, _ = first.expressions
    places = owners(held, [0] * len(held.out_axes))
    if not places or len({place["register"] for place in places}) > 1:
        raise NotRepresentable(
            "a T.Fragment holds each element, and all its copies in the same register", hint=_ANY
        )
    threads = [place["warp"] * lanes + place["lane"] for place in places]
    rep, names = copy_number(len(threads)), _names(first.in_axes)
    copy = lookup([thread - threads[0] for thread in threads], rep)
    thread = _as_digits(warp * lanes + lane + copy, [*first.variables, rep])
    index = _as_digits(register, first.variables)
    if thread is None or index is None:
        raise NotRepresentable(
            "TileLang can only lower a fragment whose thread and index are sums of digits",
            hint=_ANY,
        )
    replicated = {rep: "rep"} if len(threads) > 1 else {}
    thread_definition, thread_function = _function("thread", thread, names | replicated)
    index_definition, index_function = _function("index", index, names)
    arguments = [
        str(first.in_sizes),
        f"forward_thread_fn={thread_function}",
        f"forward_index_fn={index_function}",
        *[f"replicate={len(threads)}"] * bool(replicated),
    ]
    call = "".join(f"    {argument},\n" for argument in arguments)
    return f"{thread_definition}{index_definition}T.Fragment(\n{call})"
