"""Make CuTe's values from C++ types and run-time integers, some of which may have no value."""

from dataclasses import replace
from functools import partial
from itertools import starmap, zip_longest
from typing import Any

from tilescope.dialects.cute import operations
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import Composed, CuteLayout, CuteTensor, make_layout
from tilescope.dialects.cute.algebra.slicing import starting_at
from tilescope.dialects.cute.algebra.tuples import Basis, Static, Tag
from tilescope.dialects.cute.cpp_pointers import sizes_in, tensor, whole_or_made
from tilescope.dialects.cute.operations import CuteFunction
from tilescope.dialects.cute.unknowns import Hole, partly_filled
from tilescope.dialects.document import Options
from tilescope.errors import Error
from tilescope.interpreter.program import Scalar, Vocabulary, describe, integer
from tilescope.interpreter.values import Free, Open, known, missing, symbolic, tolerant
from tilescope.syntax.arithmetic import SCALARS


def _given(options: Options, **parts: Any) -> list[Any]:
    """The parts of a type, with a value from the options for each `int` in them."""
    holes = {
        name: tuples.map_leaves(lambda x: Hole() if isinstance(x, Scalar) else x, part)
        for name, part in parts.items()
    }
    return partly_filled(holes, options)


def _made_layout(options: Options, *parts: Any) -> Any:
    """`make_layout(shape, Stride<int,_1>{})` is written for its type, and asks for its `int`."""
    parts = sizes_in(parts)
    if len(parts) < 3 and not isinstance(parts[0], CuteLayout):
        parts = tuple(_given(options, **dict(zip(("shape", "stride"), parts, strict=False))))
    return operations.layout_from(*parts)


def _made_tensor(options: Options, pointer: Any, *layout: Any) -> CuteTensor:
    return tensor(pointer, whole_or_made(layout, partial(_made_layout, options)))


@tolerant
def made_tuple(*parts: Any) -> tuple[Any, ...]:
    return sizes_in(parts)


def typed_tuple(*kinds: Any) -> CuteFunction:
    """`make_stride<int64_t>(...)`, which states the types of its first items."""

    @tolerant
    def make(*parts: Any) -> tuple[Any, ...]:
        return tuple(starmap(_as_declared, zip_longest(kinds, sizes_in(parts))))

    return make


def _run_time_types(options: Options) -> dict[str, CuteFunction]:
    return {
        "Layout": lambda shape, stride=Tag.COLUMN_MAJOR: make_layout(
            *_given(options, shape=shape, stride=stride)
        ),
        "ComposedLayout": lambda outer, offset, inner: Composed(
            outer, _given(options, offset=offset)[0], inner
        ),
        "ArithmeticTupleIterator": lambda start: starting_at(*_given(options, start=start)),
    }


@symbolic
def constructed(kinds: tuple[Any, ...], *values: Any) -> tuple[Any, ...]:
    """`Shape<int,_8>{m, _8{}}`."""
    if len(kinds) != len(values):
        raise Error(f"a tuple of {len(kinds)} modes cannot be made from {len(values)} values")
    return tuple(map(_as_declared, kinds, values))


@tolerant
def with_item(whole: Any, item: Any, *path: Any) -> Any:
    """`whole` after `get<path...>(whole) = item`. An item keeps its type."""
    if not path:
        kinds = tuples.map_leaves(lambda x: SCALARS["int"] if type(x) is int else x, whole)
        return _as_declared(kinds, *sizes_in((item,)))
    at = integer(known(path[0]))
    if not isinstance(whole := known(whole), tuple) or not 0 <= at < len(whole):
        raise Error(f"{describe(whole)} has no item {at} to assign")
    return (*whole[:at], with_item(whole[at], item, *path[1:]), *whole[at + 1 :])


def built(kind: Any, *parts: Any) -> Any:
    """`L{other}`, and `Layout<S, D>{shape, stride}`."""
    if len(parts) == 1 and type(parts[0]) is type(kind):
        return parts[0]
    if not isinstance(kind, CuteLayout) or len(parts) != 2:
        raise Error(f"this constructor of {describe(kind)} is not followed")
    return CuteLayout(*map(_as_declared, (kind.shape, kind.stride), parts))


def _as_declared(kind: Any, value: Any) -> Any:
    if isinstance(kind, tuple) and isinstance(value, tuple):
        return constructed(kind, *value)
    if isinstance(kind, Static) and isinstance(value, int):
        if value != kind:
            raise Error(f"the type says {kind} here, not {value}")
        return kind
    return int(value) if isinstance(kind, Scalar | Open) and isinstance(value, int) else value


def unset(kind: Any, unknown: Free) -> Any:
    """A type says all about a value that has no run-time part. One thread's slice is not one."""
    if hasattr(kind, "thread"):
        return replace(kind, thread=Free((f"{unknown.name}.thread",), unknown.span))
    if _is_fixed(kind):
        return kind
    return of_same_type(kind, missing([unknown.name], unknown.span)) or unknown


def of_same_type(value: Any, cause: Error) -> CuteLayout | CuteTensor | None:
    """Any other layout or tensor of its type. Only a plain pointer's place does not matter."""
    if not isinstance(old := value.layout if isinstance(value, CuteTensor) else value, CuteLayout):
        return None
    asked = partial(_or_open, Open(cause))
    layout = CuteLayout(*(tuples.map_leaves(asked, side) for side in (old.shape, old.stride)))
    if old is value:
        return layout
    own = value.pointer
    if own.swizzle or own.threads or own.start is not None or own.printed.startswith("tmem_"):
        return None
    return CuteTensor(replace(own, share=None, bit_address=0, run_time=(), drift=0), layout)


def _or_open(unknown: Open, leaf: Any) -> Any:
    if isinstance(leaf, Basis):
        return Basis(_or_open(unknown, leaf.scale), leaf.path)
    return leaf if isinstance(leaf, Static) else unknown


def _is_fixed(kind: Any) -> bool:
    if isinstance(kind, tuple):
        return all(map(_is_fixed, kind))
    if isinstance(kind, CuteTensor):
        return not kind.pointer.share and kind.pointer.start is None and _is_fixed(kind.layout)
    if isinstance(kind, Composed):
        return _is_fixed((kind.outer, kind.offset, kind.inner))
    if isinstance(kind, CuteLayout):
        return tuples.is_static(kind.shape, kind.stride)
    return isinstance(kind, Static) or not isinstance(
        kind, int | Open | Scalar | Hole | Free | Basis
    )


def makers(options: Options) -> Vocabulary:
    """Those that take from `options` what a type leaves open."""
    functions: dict[str, CuteFunction] = {
        "make_layout": tolerant(lambda *parts: _made_layout(options, *parts)),
        "make_tensor": tolerant(lambda *parts: _made_tensor(options, *parts)),
    }
    return Vocabulary(functions, _run_time_types(options))
