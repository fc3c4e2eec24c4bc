"""What each line of a kernel costs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tilescope.api.options import Defines, reading_options
from tilescope.jobs import check as job
from tilescope.jobs.check import Asked, Report
from tilescope.jobs.files import is_file_name
from tilescope.jobs.kernel.options import checked_kernel_options

Folders = Iterable[str | os.PathLike[str]]


def check(
    source: Any,
    *,
    kernel: str | None = None,
    block: int | str | Sequence[int] | None = None,
    grid: int | str | Sequence[int] | None = None,
    args: Mapping[Any, int | float] | None = None,
    shared_bytes: int | None = None,
    target: Any = None,
    defines: Defines = None,
    include: Folders = (),
) -> Report:
    """Bank conflicts, wasted sectors and shared-memory bugs, line by line, with no GPU.

    `source` is text or a path (CUDA or HIP source, PTX, AMDGCN assembly, TTGIR, a Triton cache
    folder), or Triton's `CompiledKernel`. `args` gives scalars by name or by position.
    """
    launch = kernel, block, grid, args, shared_bytes, include
    return job.check(asked_about(source, target, defines, *launch))


def asked_about(
    source: Any, target: Any = None, defines: Any = None, *launch: Any, **named: Any
) -> Asked:
    if isinstance(source, os.PathLike) or (isinstance(source, str) and is_file_name(source)):
        source = Path(source)
    given = checked_kernel_options(*launch, **named)
    options = reading_options(target=target, defines=defines, include=given.include)
    return Asked(source, options=options, launch=given)
