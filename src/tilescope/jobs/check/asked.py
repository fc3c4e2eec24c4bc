"""What `check` and `fix` are asked, as it was given and before any of it is read."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from tilescope import dialects
from tilescope.dialects.document import Document, Options
from tilescope.errors import Error
from tilescope.jobs.files import file_text
from tilescope.jobs.kernel.options import KernelOptions


@dataclass(frozen=True, eq=False)
class Asked:
    """A `str` is always text. Only a `Path` is opened, and not before its text is needed."""

    source: Any = None
    """Text, a `Path`, a `Document`, a layout or a vendor's object."""
    accesses: Sequence[tuple[Any, Any]] = ()
    """(op, access) pairs."""
    options: Options = field(default_factory=Options)
    name: str | None = None
    destination: Any = None
    """A second distribution, to which the source's data must move."""
    in_global: bool = False
    vector: Any = None
    """Caps the elements that a lane moves at once."""
    in_bytes: bool = False
    """The offsets of the memory layout, or else of the accesses, count bytes."""
    one_tile: bool = False
    """The source is a memory layout, even if its text is a kernel's."""
    written_in: str = ""
    """The dialect of the source or the access that is a layout already."""
    launch: KernelOptions = field(default_factory=KernelOptions)
    destination_name: str | None = None
    """Where it differs from `name`."""

    @property
    def path(self) -> Path | None:
        return self.source if isinstance(self.source, Path) else None

    @cached_property
    def content(self) -> Any:
        """The source, with a file's text in place of its path."""
        return file_text(self.path) if self.path else self.source

    @property
    def is_whole(self) -> bool:
        """Nothing narrows the question to a part of the source."""
        return not (self.accesses or self.name or self.one_tile) and self.destination is None

    @cached_property
    def document(self) -> Document | None:
        """The source's document, if all of it is asked about."""
        document = self.content if self.is_whole else None
        if isinstance(document, str):
            with suppress(Error):  # Reading it as a tile lends it more, and says what is wrong.
                document = dialects.read(document, self.options)
        return document if isinstance(document, Document) else None

    def kernel(self) -> Document | None:
        return self.document if self.document and self.document.is_kernel else None

    def require_no_tile_options(self) -> None:
        if self.in_global or self.in_bytes or self.vector is not None:
            raise Error("--bytes, --global and --vector are for the accesses to one memory layout")
