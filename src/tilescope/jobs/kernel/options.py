"""What the user says about a kernel's launch, checked."""

import operator
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tilescope import limits
from tilescope.dialects.options import folders_from, sizes_from
from tilescope.errors import Error, quoted

MOST_THREADS = 1024

Sizes = tuple[int, int, int]
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


@dataclass(frozen=True)
class KernelOptions:
    kernel: str | None = None
    block: Sizes | None = None
    grid: Sizes | None = None
    args: Mapping[str, int | float] = field(default_factory=dict)
    """By name or position, and then `+OFFSET` for a field of a struct."""
    shared_bytes: int | None = None
    include: tuple[Path, ...] = ()
    insist: bool = False
    """The file is read as a kernel even if it declares a layout."""
    doing: Callable[[str], None] = lambda step: None
    """Hears of each slow step before it starts."""
    progress: Progress = lambda label, steps: nullcontext(lambda done: None)

    @property
    def flags(self) -> list[str]:
        """Those that were given, and that only a kernel can use."""
        given: dict[str, object] = {"kernel": self.kernel, "block": self.block, "grid": self.grid}
        given |= {"arg": self.args or None, "shared-bytes": self.shared_bytes}
        return [f"--{flag}" for flag, value in given.items() if value is not None]


def checked_kernel_options(
    kernel: Any = None,
    block: Any = None,
    grid: Any = None,
    args: Any = None,
    shared_bytes: Any = None,
    include: Any = (),
) -> KernelOptions:
    if kernel is not None and not (isinstance(kernel, str) and kernel.strip()):
        raise Error(f"a kernel is chosen by its name, not by {quoted(str(kernel))}")
    if args is not None and not isinstance(args, Mapping):
        raise Error("args must map names or positions to values, such as {'n': 1024}")
    if shared_bytes is not None:
        shared_bytes = _number(shared_bytes, "the dynamic shared memory")
        if isinstance(shared_bytes, float) or not 0 <= shared_bytes <= limits.SHARED_BYTES:
            raise Error(f"dynamic shared memory has from 0 to {limits.SHARED_BYTES:,} bytes")
    values = {str(k).strip(): _number(v, f"argument {k}") for k, v in (args or {}).items()}
    launch = _sizes(block, "block"), _sizes(grid, "grid")
    return KernelOptions(kernel, *launch, values, shared_bytes, folders_from(include))


def _sizes(value: Any, what: str) -> Sizes | None:
    if value is None:
        return None
    sizes = sizes_from(value, what)
    if not 1 <= len(sizes) <= 3:
        raise Error(f"a {what} has one to three sizes, not {len(sizes)}")
    if max(sizes) >> 31:
        raise Error(f"each size of a {what} is below 2^31")
    x, y, z, *_ = *sizes, 1, 1
    return x, y, z


def _number(value: Any, what: str) -> int | float:
    if isinstance(value, str):
        text = {"true": "1", "false": "0"}.get(value.strip().lower(), value.strip())
        if re.fullmatch(r"[-+]?(0[xX][0-9a-fA-F]{1,32}|[0-9]{1,38})", text):
            value = int(text, 16 if "x" in text.lower() else 10)
        elif re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?f?", text):
            value = float(text.removesuffix("f"))
    if hasattr(value, "is_integer") and not hasattr(value, "__index__"):
        return float(value)
    try:
        number = operator.index(value)
    except TypeError:
        raise Error(f"{what} must be a number, not {quoted(str(value))}") from None
    if not -(2**63) <= number < 2**64:
        raise Error(f"{what} does not fit 64 bits")
    return int(number)
