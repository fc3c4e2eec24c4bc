"""What a dialect is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from tilescope.core.dtypes import DType
from tilescope.core.gpus import Target
from tilescope.core.layout import Layout
from tilescope.errors import Error, Offer, did_you_mean, quoted
from tilescope.ir.node import UOp

_LISTED = 12


@dataclass(frozen=True)
class Options:
    """The reading options, already checked. `dialect` is None unless the user named it."""

    shape: tuple[int, ...] | None = None
    dtype: DType | None = None
    tile: tuple[int, ...] | None = None
    defines: Mapping[str, int | str] = field(default_factory=dict)
    ranges: Mapping[str, int] = field(default_factory=dict)
    swizzle: Literal["elements", "bytes"] | None = None
    target: Target | None = None
    dialect: str | None = None
    include: tuple[Path, ...] = ()
    """Where headers are. No request to the server can set it."""
    likely: bool = False
    """A name that has no value takes a likely one."""
    taken: Mapping[str, Offer] = field(default_factory=dict)
    """Those that another layout of the same question took, and so the only ones for their names."""

    def beside(self, other: Layout | None) -> Options:
        return replace(self, taken={**self.taken, **other.likely}) if other else self


class FileText(str):
    """The text of a file that the user named. Only such a text has headers beside it."""

    path: Path

    def __new__(cls, text: str, path: Path) -> FileText:
        made = super().__new__(cls, text)
        made.path = path
        return made


class Written(NamedTuple):
    """A layout as text, and the options without which that text does not say all of it."""

    text: str
    options: Options = Options()


class Conversion(NamedTuple):
    """A change of distribution. `source` and `destination` are keys of `Document.layouts`."""

    source: str
    destination: str
    line: int = 0
    """The line of the pasted text."""
    location: str = ""
    """The place in the user's own program, such as `matmul.py:41:20`."""
    required_equal: bool = False
    """The text says that the two must be the same, as a compiler's complaint does."""
    kernel: str = ""
    """As for a `Transfer`."""


class Transfer(NamedTuple):
    """One operation that moves a tile between threads and shared memory."""

    operation: str
    """As the text names it, such as `local_load`."""
    direction: Literal["load", "store"]
    layouts: Callable[[], tuple[Layout, Layout]] | None
    """Gives (who holds what, where it is stored); the storage follows transposes and slices."""
    line: int = 0
    location: str = ""
    asynchronous: bool = False
    """The data comes straight from global memory, and never passes through registers."""
    not_modelled: str = ""
    """Why there are no `layouts`, such as "TMA writes the tile, not threads"."""
    contiguity: int = 1
    """The elements that an asynchronous copy's pointers are known to allow at once."""
    kernel: str = ""
    """In a text of several kernels, its own; the keys of its layouts start `KERNEL: `."""
    allocations: tuple[str, ...] = ()
    """Its buffers, by the values that allocate them, such as `%a`; empty if that is not known."""


class LazyLayouts(Mapping[str, Layout]):
    """Layouts built when first asked for, so one that fails does not hide its neighbours."""

    def __init__(self, builders: Mapping[str, Callable[[], Layout]]) -> None:
        self._builders = builders
        self._built: dict[str, Layout | Error] = {}

    def __getitem__(self, name: str) -> Layout:
        if name not in self._built:
            try:
                self._built[name] = self._builders[name]()
            except Error as refusal:
                self._built[name] = refusal
        if isinstance(built := self._built[name], Error):
            raise built
        return built

    def __contains__(self, name: object) -> bool:
        return name in self._builders

    def __iter__(self) -> Iterator[str]:
        return iter(self._builders)

    def __len__(self) -> int:
        return len(self._builders)

    def __repr__(self) -> str:
        return f"<layouts {list(self._builders)}>"


@dataclass(frozen=True)
class Document:
    """Everything that one text holds."""

    layouts: Mapping[str, Layout] = field(default_factory=dict)
    main: tuple[str, ...] = ()
    """The layouts to draw unless one is named. `parse` wants exactly one. Empty means all."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Other names for keys of `layouts`, such as `#mma` for its largest tensor."""
    conversions: tuple[Conversion, ...] = ()
    transfers: tuple[Transfer, ...] = ()
    graph: UOp | None = None
    matmul: bool = False
    """A, B and C are the operands of one matrix product, and are drawn as one."""
    b_is_n_by_k: bool = False
    """B's coordinates are (N, K), as in CuTe, and not (K, N)."""
    target: Target | None = None
    dialect: str = ""
    is_kernel: bool = False
    """The text is a compiled kernel or a part of one, and not just layouts."""
    global_accesses: int = 0
    """The kernel's loads and stores of global memory, whose addresses are not read."""
    notes: tuple[str, ...] = ()
    """About the text as a whole, such as which part of a log was read."""
    main_is_a_guess: bool = False
    """`main` is only something to draw, such as a kernel's last local. No verdict rests on it."""
    why_not: Callable[[str], Error | None] | None = field(default=None, repr=False, compare=False)
    """Why a variable has no value, if it is not listed because nothing shows it to be a layout."""
    find_possible: Callable[[], Mapping[str, Error]] = field(
        default=dict, repr=False, compare=False
    )

    @cached_property
    def possible_layouts(self) -> Mapping[str, Error]:
        """The names that are not in `layouts`, but not known to be anything else; and why."""
        for name in self.layouts:  # First, so that judging the others uses up no limit of theirs.
            with suppress(Error):
                self.layouts[name]
        return self.find_possible()

    @property
    def main_names(self) -> tuple[str, ...]:
        return self.main or tuple(self.layouts)

    def resolve(self, name: str | None = None) -> str:
        """The key of `layouts` that `name` means; with no name, that of the one main layout."""
        if name is None:
            if len(self.main_names) == 1:
                return self.main_names[0]
            if not self.layouts:
                raise Error("the text holds no layout")
            raise Error(
                f"the text holds {len(self.layouts)} layouts:\n{self._listing()}",
                hint="pick one with --name, or from read(text).layouts",
            )
        keys = self._keys(name)
        if len(keys) == 1:
            return keys[0]
        if not keys and self.why_not and (reason := self.why_not(name)):
            raise reason
        known = [*self.aliases, *self.layouts]
        raise Error(
            f"no layout is called {quoted(name)}; the text holds:\n{self._listing()}",
            hint=f"it may be {' or '.join(keys[:4])}" if keys else did_you_mean(name, known),
        )

    def holds(self, name: str) -> bool:
        return len(self._keys(name)) == 1

    def _keys(self, name: str) -> list[str]:
        known = {**self.aliases, **{key: key for key in self.layouts}}
        squeezed = {"".join(other.split()): key for other, key in known.items()}
        for spelling in ("".join(name.split()), f"#{name}"):
            if spelling in squeezed:
                return [squeezed[spelling]]
        # A variable needs its function's name only where two functions have one.
        return [key for key in self.layouts if key.endswith((f"::{name}", f"::self.{name}"))]

    def pick(self, name: str | None = None) -> Layout:
        return self.layouts[self.resolve(name)]

    def _listing(self) -> str:
        names = [f"{alias} = {key}" for alias, key in self.aliases.items()]
        names += [key for key in self.layouts if key not in self.aliases.values()]
        lines = [f"  {name[:96]}" for name in names[:_LISTED]]
        if len(names) > _LISTED:
            lines.append(f"  and {len(names) - _LISTED} more")
        return "\n".join(lines)
