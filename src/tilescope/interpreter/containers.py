"""The methods that change a Python list or dict, applied to a copy."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tilescope.errors import Error
from tilescope.interpreter.values import constants, require, symbolic

_METHODS: dict[type, dict[str, Callable[..., Any]]] = {
    list: {
        "__setitem__": list.__setitem__,
        "append": list.append,
        "clear": list.clear,
        "extend": list.extend,
        "insert": list.insert,
        "pop": list.pop,
        "remove": lambda items, item: constants(items).remove(constants(item)),
        "reverse": list.reverse,
        "sort": lambda items, reverse=False: constants(items).sort(reverse=constants(reverse)),
    },
    dict: {
        "__setitem__": lambda table, key, value: table.__setitem__(constants(key), value),
        "clear": dict.clear,
        "pop": lambda table, key, *default: table.pop(constants(key), *default),
        "setdefault": lambda table, key, value=None: table.setdefault(constants(key), value),
        "update": dict.update,
    },
}
MUTATORS = {name for methods in _METHODS.values() for name in methods}


@symbolic
def changed(
    container: Any, method: str, arguments: Sequence[Any], named: Mapping[str, Any]
) -> tuple[Any, Any]:
    """The container after the call, and what the call returns."""
    if method not in _METHODS[type(container)]:
        raise Error(f"a {type(container).__name__} has no method {method!r}")
    require(arguments[:1] if method != "append" else ())
    copy = container.copy()
    return copy, _METHODS[type(container)][method](copy, *arguments, **named)
