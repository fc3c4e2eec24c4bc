"""Reading sources, and writing results whole or not at all."""

import os
import re
import stat
import sys
from contextlib import suppress
from pathlib import Path

from tilescope import limits
from tilescope.errors import Error, TooLarge, did_you_mean, quoted

_MOST_BYTES = limits.TEXT_CHARACTERS * 4
_FILE_NAME = re.compile(
    r"(?:~|\.{1,2})?/[^\s(),]*"
    r"|[^()<>{},=\n*]*\.(?:ttgir|mlir|txt|log|md|py|h|hpp|cuh|cu|cc|cpp|hip|ptx|amdgcn|csv|tsv|json|npy|spec)",
    re.IGNORECASE,
)


def is_spelled_as_file(source: str) -> bool:
    return bool(_FILE_NAME.fullmatch(source))


def is_file_name(source: str) -> bool:
    """Whether `source` names a file, or was meant to: no layout looks like a path."""
    if len(source) > 4096 or "\0" in source or not source.strip():
        return False
    if os.path.lexists(source) or is_spelled_as_file(source):
        return True
    if not re.fullmatch(r"[\w-]+(?:[./\\]+[\w-]+)*[./]\w\w+", source) or source[-1].isdigit():
        return False
    from tilescope.dialects import detect

    return detect(source) in (None, "expression") and "." in source  # Unlike `mma.sync.aligned`.


def unreadable(path: Path, error: OSError) -> Error:
    """The refusal for a file that cannot be read."""
    if not isinstance(error, FileNotFoundError):
        return Error(f"cannot read {quoted(str(path), 200)}: {error.strerror or error}")
    neighbours = []
    with suppress(OSError):
        neighbours = [other.name for other in path.parent.iterdir()]
    return Error(
        f"no such file: {quoted(str(path), 200)}", hint=did_you_mean(path.name, neighbours)
    )


def source_of(argument: str) -> str | Path:
    """A SOURCE is the text itself, a file's path, or `-` for standard input."""
    if argument == "-":
        try:
            return _text_of(sys.stdin.buffer.read(_MOST_BYTES + 1))
        except OSError as error:
            raise Error(f"cannot read standard input: {error.strerror or error}") from None
    return Path(argument) if is_file_name(argument) else argument


def source_text(argument: str) -> str:
    source = source_of(argument)
    return file_text(source) if isinstance(source, Path) else source


def file_text(path: Path) -> str:
    from tilescope.dialects.document import FileText

    try:
        with path.open("rb") as file:
            return FileText(_text_of(file.read(_MOST_BYTES + 1)), path)
    except OSError as error:
        raise unreadable(path, error) from None


def _text_of(data: bytes) -> str:
    from tilescope.syntax.paste import decoded

    if len(data) > _MOST_BYTES:
        raise TooLarge(f"the source is past the limit of {limits.TEXT_CHARACTERS:,} characters")
    return decoded(data)


def write_whole(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Replace the file in one step, so that a failure leaves the old one."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    try:
        with suppress(FileNotFoundError):
            if not stat.S_ISREG(Path(path).stat().st_mode):
                Path(path).write_bytes(data)  # A pipe or a device must not be replaced.
                return
        final = Path(os.path.realpath(path))
        draft = final.with_name(f".{final.name[:50]}.{os.urandom(4).hex()}.tmp")
        try:
            with draft.open("xb") as file:
                file.write(data)
            if final.exists():
                draft.chmod(final.stat().st_mode)
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"cannot write {quoted(str(path), 200)}: {error.strerror or error}") from None
