"""A FILE of the command line, as tensors: `x.npy`, `x.safetensors:key`, a CSV, raw bytes."""

import atexit
import math
import re
import string
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tilescope import limits
from tilescope.core.axes import coordinate_axes, flatten, shape_text, unflatten
from tilescope.core.dtypes import DType
from tilescope.core.layout import Layout
from tilescope.core.views import kind_of, tensor_shape
from tilescope.errors import Error, TooLarge, did_you_mean, quoted
from tilescope.jobs.files import source_text, unreadable
from tilescope.syntax.paste import cleaned, decoded
from tilescope.tensors.buffer import Buffer
from tilescope.tensors.files.binary import Loaders, open_binary, open_raw, says_what_it_holds
from tilescope.tensors.tensor import Tensor, run, strided
from tilescope.wording import counted

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".md")
_RAW_SUFFIXES = (".bin", ".raw")
_NOT_TEXT = r"[^\t\n\r\x1b -~\xa0]"


class Hints(NamedTuple):
    """What the user said about files that cannot say it themselves."""

    dtype: DType | None = None
    shape: tuple[int, ...] | None = None
    layout: Layout | None = None
    warn: Callable[[list[str]], None] = lambda messages: None

    @property
    def memory(self) -> Layout | None:
        stored = self.layout and kind_of(self.layout) in ("storage", "memory")
        return self.layout if stored else None


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise unreadable(Path(name), error) from None
    except Error as error:
        if quoted(name, 200) not in error.message and name != "-":
            error.message = f"{quoted(name, 200)}: {error.message}"
        raise


def content(name: str, warn: Callable[[list[str]], None]) -> str | Path:
    """A file's text, or else where its bytes are. Those of a pipe go to a temporary file."""
    path = Path(name)
    with _about(name):
        if name == "-":
            found = _piped(sys.stdin.buffer)
        elif path.exists() and not path.is_file():
            with path.open("rb") as stream:
                found = _piped(stream)
        else:
            found = source_text(name) if _is_text(path) else path
        if isinstance(found, Path):
            return found
        text = cleaned(found, signed_lines=True)
    if text != found and _digits(text) != _digits(found):
        warn([f"{name}: log prefixes, colour codes or text outside a code block were skipped"])
    return text


def _digits(text: str) -> int:
    return sum(map(text.count, string.digits))


def _piped(stream: BinaryIO) -> str | Path:
    head = stream.read(16)
    if not says_what_it_holds(head):
        return decoded(head + stream.read(4 * limits.TEXT_CHARACTERS))
    folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    atexit.register(folder.cleanup)
    with Path(folder.name, "piped").open("wb") as file:
        file.write(head)
        while piece := stream.read(1 << 20):
            if file.write(piece) and file.tell() > limits.UNPACKED_BYTES:
                raise TooLarge(f"the pipe holds over {limits.UNPACKED_BYTES:,} bytes")
    return Path(file.name)


def _is_text(path: Path) -> bool:
    if path.suffix.lower() in _TEXT_SUFFIXES:
        return True
    if path.suffix.lower() in _RAW_SUFFIXES or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(512)
    try:
        return not says_what_it_holds(head) and not re.search(_NOT_TEXT, decoded(head))
    except Error:
        return False


def open_tensors(argument: str, hints: Hints) -> Loaders:
    """A loader for each key of the file, or for the one key "" if it holds a single tensor."""
    name, key = argument, None
    if not Path(argument).exists():
        cuts = [i for i, letter in enumerate(argument) if letter == ":" and i > 1]
        cut = next((i for i in cuts if Path(argument[:i]).is_file()), cuts[-1] if cuts else None)
        name, key = (argument, None) if cut is None else (argument[:cut], argument[cut + 1 :])
    with _about(name):
        found = _opened(name, hints)
        loaders = {"": lambda: found} if isinstance(found, Tensor) else found
        if not loaders:
            raise Error("it holds no tensors")
        if key is not None:
            if key not in loaders:
                keys = f"its keys are {_some(loaders)}" if "" not in loaders else "it has no keys"
                raise Error(f"no key {quoted(key)}", hint=did_you_mean(key, loaders) or keys)
            loaders = {"": loaders[key]}
    return {key: partial(_loaded, name, load, hints) for key, load in loaders.items()}


def open_tensor(argument: str, hints: Hints) -> Tensor:
    loaders = open_tensors(argument, hints)
    if len(loaders) > 1:
        raise Error(
            f"{quoted(argument, 200)} holds {len(loaders)} tensors: {_some(loaders)}",
            hint=f"pick one, as in {argument}:{next(iter(loaders))}",
        )
    return next(iter(loaders.values()))()


def _some(loaders: Loaders) -> str:
    return ", ".join(map(quoted, list(loaders)[:8])) + (", ..." if len(loaders) > 8 else "")


def _opened(name: str, hints: Hints) -> Tensor | Loaders:
    def warn(note: str) -> None:
        hints.warn([f"{name}: {note}"])

    if isinstance(found := content(name, hints.warn), str):
        return text_tensor(found, hints.dtype, warn)
    if (binary := open_binary(found, hints.dtype, warn)) is not None:
        return binary
    shape = hints.shape or (tensor_shape(hints.layout) if hints.layout else None)
    dtype = hints.dtype or (hints.layout.dtype if hints.layout else None)
    return open_raw(found, dtype, shape, hints.memory)


def text_tensor(text: str, dtype: DType | None, warn: Callable[[str], None]) -> Tensor:
    from tilescope.tensors.files.grids import read_grid

    is_float = dtype is not None and dtype.name.startswith(("f", "bf", "tf"))
    values, notes, are_bits = read_grid(text, dtype.bits if dtype and is_float else None)
    for note in notes:
        warn(note)
    flat = Buffer.of(values.ravel())
    if dtype and are_bits:
        return Tensor(Buffer.of_codes(flat.stored.view("u1"), dtype), strided(values.shape))
    return Tensor(Buffer(flat.stored, dtype or flat.dtype), strided(values.shape))


def _loaded(name: str, load: Callable[[], Tensor], hints: Hints) -> Tensor:
    with _about(name):
        tensor = _shaped(load(), hints)
    if hints.memory and (unread := len(tensor._buffer) - tensor.layout.points) > 0:
        hints.warn([f"{name}: the layout does not reach {counted(unread, 'element')} of the file"])
    return tensor


def _shaped(tensor: Tensor, hints: Hints) -> Tensor:
    """A flat file takes the shape or the memory layout that the user gave."""
    if len(tensor.shape) != 1:
        if hints.shape not in (None, tensor.shape[-len(hints.shape or ()) :]) and not hints.layout:
            shapes = f"{shape_text(tensor.shape)}, not {shape_text(hints.shape or ())}"
            raise Error(f"its shape is {shapes}", hint="--shape is for flat files")
        return tensor
    if hints.memory and len(tensor_shape(hints.memory)) > 1:
        return through(tensor, hints.memory)
    return reshaped(tensor, hints.shape) if hints.shape else tensor


def through(dump: Tensor, memory: Layout) -> Tensor:
    """A tensor whose elements, in row-major order, are the memory that `memory` describes."""
    return Tensor(Buffer(run(dump, 0, dump.layout.points), dump.dtype), memory)


def reshaped(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    if math.prod(shape) != tensor.layout.points:
        raise Error(
            f"a {shape_text(tensor.shape)} tensor cannot have the shape {shape_text(shape)}"
        )
    axes = coordinate_axes(shape)
    index = unflatten(flatten([axis.variable for axis in axes], shape), tensor.shape)
    return Tensor(tensor, tensor.layout.reindexed(axes, index))
