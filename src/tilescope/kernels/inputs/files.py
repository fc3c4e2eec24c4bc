"""Reading the files that an input leads to."""

import os
from pathlib import Path

from tilescope import limits
from tilescope.errors import Error, TooLarge
from tilescope.kernels.compiled import LoadOptions


def plain_lines(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def is_file(path: Path) -> bool:
    """False also in a folder that may not be read, and for a name that no file can have."""
    return os.path.isfile(path)  # noqa: PTH113


def read_text(path: Path, options: LoadOptions) -> str:
    try:
        if (size := path.stat().st_size) > limits.TEXT_CHARACTERS:
            raise TooLarge(f"it has {size:,} bytes; the limit is {limits.TEXT_CHARACTERS:,}")
        return plain_lines(options.decode(path.read_bytes()))
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from None
    except Error as error:
        raise type(error)(f"cannot read {path}: {error.message}") from None
