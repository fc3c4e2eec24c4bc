"""Values that a text leaves open: the DSL's `?`, and `int` in a C++ type."""

from typing import Any

from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.tuples import Basis, Nested
from tilescope.dialects.document import Options
from tilescope.errors import Error, Span, quoted
from tilescope.interpreter.values import Open, missing


class Hole:
    """A place for an integer. Without a `name` it is called after its position."""

    def __init__(self, name: str = "", multiple_of: int = 1, span: Span | None = None) -> None:
        self.name, self.multiple_of, self.span = name, multiple_of, span
        self.basis: tuple[int, ...] = ()

    def __str__(self) -> str:
        return self.name or "?"


def filled(parts: dict[str, Nested], options: Options, suffix: str = "") -> list[Nested]:
    """As `partly_filled`, but all that the options lack is asked for."""
    results = partly_filled(parts, options, suffix)
    tuples.require_values(*results)
    return results


def partly_filled(parts: dict[str, Nested], options: Options, suffix: str = "") -> list[Nested]:
    """Each of `parts` with its holes filled from the options. Mode 1 of "shape" is `shape1`."""
    results = []
    for kind, part in parts.items():
        values = []
        for path, leaf in zip(tuples.paths(part), tuples.leaves(part), strict=True):
            if isinstance(leaf, Hole):
                name = leaf.name or kind + "_".join(map(str, path)) + suffix
                given = options.defines.get(name)
                if given is None and kind == "shape" and not leaf.name and not suffix:
                    given = _from_shape(part, path, options.shape)
                unknown = Open(missing([name], leaf.span))
                number: Any = unknown if given is None else _checked(name, given, leaf)
                leaf = Basis(number, leaf.basis) if leaf.basis else number
            values.append(leaf)
        results.append(tuples.nested_like(part, values))
    return results


def _from_shape(shape: Nested, path: tuple[int, ...], sizes: tuple[int, ...] | None) -> int | None:
    """The size of a leaf that is the only unknown of its mode."""
    modes, mode = tuples.modes_of(shape), path[0] if path else 0
    if not sizes or len(sizes) != len(modes):
        return None
    known = tuple(leaf for leaf in tuples.leaves(modes[mode]) if isinstance(leaf, int))
    if len(known) + 1 != len(tuples.leaves(modes[mode])) or not all(known):
        return None
    return sizes[mode] // int(tuples.product(known))


def _checked(name: str, value: Any, hole: Hole) -> int:
    if not isinstance(value, int):
        raise Error(f"{name} must be an integer, not {quoted(str(value))}", hole.span)
    if value % hole.multiple_of:
        raise Error(
            f"{name} is {value}, but the text says that {hole.multiple_of} divides it", hole.span
        )
    return tuples.Static(value) if hole.name else value
