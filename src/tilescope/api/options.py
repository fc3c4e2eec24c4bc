"""The reading options of a call from Python, which unlike a request may name files."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from tilescope.dialects.document import Options
from tilescope.dialects.options import checked_options

Values = Mapping[str, int | str] | os.PathLike[str]
Defines = Values | Sequence[Values] | None
"""Values by name, a file of them, or a list of both, of which the later count."""


def reading_options(*, defines: Any = None, **others: Any) -> Options:
    if isinstance(defines, os.PathLike | list | tuple):
        from tilescope.jobs.value_files import gathered

        defines = gathered([defines] if isinstance(defines, os.PathLike) else defines)
    return checked_options(defines=defines, **others)
