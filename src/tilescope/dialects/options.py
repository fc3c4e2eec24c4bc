"""Check the reading options, which come from Python calls, the command line and the browser."""

import operator
import re
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from tilescope import limits
from tilescope.core.dtypes import dtype_named
from tilescope.core.gpus import target_named
from tilescope.dialects.document import Options
from tilescope.dialects.table import READABLE
from tilescope.errors import Error, TooLarge, did_you_mean, quoted

OPTION_NAMES = tuple(field.name for field in fields(Options) if field.name != "taken")
NAMED_OPTIONS = ("defines", "ranges")
"""These map names to values. Each of the others is one value, but for the folders in `include`."""
PLAIN_OPTIONS = tuple(name for name in OPTION_NAMES if name not in (*NAMED_OPTIONS, "include"))

_INTEGER = re.compile(r"[-+]?(0x[0-9a-f]{1,32}|\d{1,38})", re.IGNORECASE | re.ASCII)


def _integer(value: Any) -> int | None:
    if isinstance(value, str):
        found = _INTEGER.fullmatch(value.strip())
        return int(found[0], 16 if "x" in found[0].lower() else 10) if found else None
    try:
        number = operator.index(value)
    except TypeError:
        return None
    if number.bit_length() > limits.INTEGER_BITS:
        raise TooLarge(f"an option's value is past the limit of {limits.INTEGER_BITS} bits")
    return number


def _size(value: Any, what: str) -> int:
    if (size := _integer(value)) is None or size < 1:
        raise Error(f"{what} must be a positive integer, not {quoted(str(value))}")
    if size > limits.POINTS:
        raise TooLarge(f"{what} is past the limit of {limits.POINTS:,}")
    return size


def sizes_from(value: Any, what: str = "shape") -> tuple[int, ...]:
    """A shape given as `64x64`, `64,64`, `(64, 64)`, one integer or a sequence of them."""
    if isinstance(value, str):
        value = re.split(r"\s*[xX×,]\s*|\s+", value.strip().strip("()[], "))
    elif not hasattr(value, "__iter__"):
        value = [value]
    return tuple(_size(size, f"each size of the {what}") for size in value)


def folders_from(include: Any) -> tuple[Path, ...]:
    listed = [include] if isinstance(include, str | Path) else include or ()
    try:
        folders = tuple(map(Path, listed))
    except TypeError:
        raise Error("include is a list of folders") from None
    for folder in folders:
        if not folder.is_dir():
            raise Error(f"no such folder of headers: {quoted(str(folder), 200)}")
    return folders


def _named(values: Any, option: str) -> dict[str, Any]:
    if values is not None and not isinstance(values, Mapping):
        raise Error(f"{option} must map names to values, such as {{'kM': 64}}")
    return {str(name).strip(): value for name, value in (values or {}).items()}


def _defined(value: Any) -> int | str:
    if (number := _integer(value)) is not None:
        return number
    return {"true": 1, "false": 0}.get(str(value).strip().lower(), str(value).strip())


def dialect_named(name: str, choices: tuple[str, ...] = READABLE) -> str:
    if (dialect := str(name).strip().lower()) in choices:
        return dialect
    hint = did_you_mean(dialect, choices) or f"choose from {', '.join(choices)}"
    raise Error(f"{quoted(str(name))} is not a dialect that can be used here", hint=hint)


def checked_options(
    *,
    shape: Any = None,
    dtype: Any = None,
    tile: Any = None,
    defines: Any = None,
    ranges: Any = None,
    swizzle: Any = None,
    target: Any = None,
    dialect: Any = None,
    include: Any = (),
    likely: Any = False,
) -> Options:
    if (takes_likely := _defined(likely or False)) not in (0, 1):
        raise Error(f"likely is True or False, not {quoted(str(likely))}")
    if swizzle not in (None, "elements", "bytes"):
        raise Error(f"swizzle is 'elements' or 'bytes', not {quoted(str(swizzle))}")
    if both := sorted(_named(defines, "defines").keys() & _named(ranges, "ranges").keys()):
        raise Error(
            f"{quoted(both[0])} is given both a value and a range",
            hint="keep -D for a constant, or --range for a variable",
        )
    return Options(
        shape=None if shape is None else sizes_from(shape),
        dtype=None if dtype is None else dtype_named(dtype),
        tile=None if tile is None else sizes_from(tile, "tile"),
        defines={name: _defined(value) for name, value in _named(defines, "defines").items()},
        ranges={
            name: _size(size, f"the range of {quoted(name)}")
            for name, size in _named(ranges, "ranges").items()
        },
        swizzle=swizzle,
        target=None if target is None else target_named(target),
        dialect=None if dialect is None else dialect_named(dialect),
        include=folders_from(include),
        likely=bool(takes_likely),
    )
