"""A FILE of the command line, as tensors: `x.npy`, `x.safetensors:key`, a CSV, raw bytes."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tilescope.core.axes import coordinate_axes, flatten, shape_text, unflatten
from tilescope.core.dtypes import DType
from tilescope.core.layout import Layout
from tilescope.core.views import kind_of, tensor_shape
from tilescope.errors import Error, did_you_mean, quoted
from tilescope.jobs.files import source_text, unreadable
from tilescope.syntax.paste import cleaned, decoded
from tilescope.tensors.buffer import Buffer
from tilescope.tensors.files.binary import Loaders, open_binary, open_raw
from tilescope.tensors.tensor import Tensor, run, strided

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".md")
_RAW_SUFFIXES = (".bin", ".raw")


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


def grid_text(name: str) -> str:
    return cleaned(source_text(name), signed_lines=True)


def is_text(name: str) -> bool:
    path = Path(name)
    if (
        name == "-"
        or path.suffix.lower() in _TEXT_SUFFIXES
        or (path.exists() and not path.is_file())
    ):
        return True
    if path.suffix.lower() in _RAW_SUFFIXES or not path.is_file():
        return False
    with _about(name), path.open("rb") as file:
        head = file.read(512)
    try:
        return not re.search(r"[^\t\n\r\x1b -~\xa0]", decoded(head))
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
    if not is_text(name):
        found = open_binary(Path(name), hints.dtype)
        if found is not None:
            return found
        shape = hints.shape or (tensor_shape(hints.layout) if hints.layout else None)
        dtype = hints.dtype or (hints.layout.dtype if hints.layout else None)
        return open_raw(Path(name), dtype, shape, hints.memory)
    from tilescope.tensors.files.grids import read_grid

    values, notes = read_grid(grid_text(name))
    hints.warn([f"{name}: {note}" for note in notes])
    flat = Buffer.of(values.ravel())
    return Tensor(Buffer(flat.stored, hints.dtype or flat.dtype), strided(values.shape))


def _loaded(name: str, load: Callable[[], Tensor], hints: Hints) -> Tensor:
    """A flat file takes the shape or the memory layout that the user gave."""
    with _about(name):
        tensor = load()
        if len(tensor.shape) != 1:
            if (
                hints.shape not in (None, tensor.shape[-len(hints.shape or ()) :])
                and not hints.layout
            ):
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
