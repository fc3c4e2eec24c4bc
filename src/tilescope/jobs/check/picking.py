"""Which of a text's layouts is meant: by its name, by the side of a copy, and never by a guess."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from tilescope import dialects
from tilescope.core.axes import Role, role_named
from tilescope.core.gpus import Op
from tilescope.core.layout import Layout
from tilescope.core.views import kind_of
from tilescope.dialects.document import Document, Options
from tilescope.errors import CannotTell, Error, Missing
from tilescope.jobs.check.subscripts import Subscripted

_BARE_TUPLE = re.compile(r"[\w\s,.()]{1,200}")
_THREAD_ROLES = (Role.THREAD, Role.LANE)
# The side of a copy that lies in the memory being checked.
_SIDES = {"load": "S", "ldmatrix": "S", "store": "D", "stmatrix": "D"}
_NO_NAMES = ("layout", "index")
_LISTED = 8


def names_an_access(document: Document, text: str) -> bool:
    """Whether `text` is the name of one of the document's layouts or copies."""
    return document.holds(text) or document.holds(f"{text}.S")


class Given:
    """Text, a live object or a layout, which may not be readable until others have been read."""

    def __init__(
        self, thing: Any, name: str | None, op: Op | None = None, host: Given | None = None
    ) -> None:
        """An access has an `op`, and may be a name in the text of its `host`, the memory."""
        self.thing, self.name, self.op, self.host = dialects.as_text(thing), name, op, host
        self.layout: Layout | None = None
        self.document: Document | None = None
        self.key = self.written_in = ""
        self.lacks: Missing | None = None

    def read(self, options: Options) -> Layout:
        if isinstance(self.thing, Subscripted):
            self.written_in = "c"
            return self.thing.layout(self.op or "load", options)
        if not isinstance(self.thing, str):
            return dialects.as_layout(self.thing, options)
        text, name = self.thing, self.name
        if self.host and self.host.document and self._key_in(self.host.document, text):
            text, name = self.host.thing, text
        elif self._is_bare_tuple and not options.dialect:
            options = replace(options, dialect="python")
        elif self._is_misspelt_name(options) and self.host and self.host.document:
            self.host.document.resolve(text)
        self.document = dialects.read(text, options)
        self.key = self._key_in(self.document, name) or self._main(self.document)
        if self.host and self.choice and (text, self.key) == (self.host.thing, self.host.key):
            raise Error(
                f"{self.key} is the memory layout, so it cannot also be the {self.op}",
                hint=f"name the threads' layout or the copy: --{self.op} NAME",
            )
        return self.document.layouts[self.key]

    def _key_in(self, document: Document, name: str | None) -> str | None:
        spellings = [name, f"{name}.{_SIDES[self.op]}" if self.op else None] if name else []
        return next((document.resolve(n) for n in spellings if n and document.holds(n)), None)

    def _main(self, document: Document) -> str:
        names = document.main_names
        paired = len(names) == 2 and names == (f"{names[0][:-1]}S", f"{names[0][:-1]}D")
        if self.op and paired:
            return names[0][:-1] + _SIDES[self.op]
        if self.name and (len(names) > 1 or document.main_is_a_guess):
            if names_an_access(document, self.name):
                raise Error(
                    f"{self.name} is a copy, and not a memory layout",
                    hint=f"give the memory's name as --name, and --store {self.name} or "
                    f"--load {self.name}",
                )
            return document.resolve(self.name)
        if document.main_is_a_guess:
            raise Error(
                "the text does not say which of these is the address: "
                + ", ".join(list(document.layouts)[-_LISTED:]),
                hint="pick one with --name, or give the index itself, as in --load 'tid * 33'",
            )
        return document.resolve()

    @property
    def choice(self) -> str:
        """What the text calls the layout, unless the text is nothing but that layout."""
        if not self.document or not self.key:
            return ""
        has_name = self.key.isidentifier() and self.key not in _NO_NAMES
        return self.key if has_name or len(self.document.layouts) > 1 else ""

    @property
    def _is_bare_tuple(self) -> bool:
        """Such as `tid, 0`, which has no operator to be detected by."""
        if not _BARE_TUPLE.fullmatch(self.thing) or dialects.detect(self.thing):
            return False
        return any(role_named(word) in _THREAD_ROLES for word in re.findall(r"\w+", self.thing))

    def _is_misspelt_name(self, options: Options) -> bool:
        """A word that can only have been meant as a name in the memory's own file."""
        is_word = self.thing.isidentifier() and not dialects.detect(self.thing)
        is_file = self.host and self.host.choice
        return bool(is_word and is_file and not options.ranges and not options.dialect)

    def require_a_cost(self) -> None:
        if self.layout and self.layout.motion.not_by_lanes:
            raise CannotTell(
                f"{self.choice or 'this'} is moved by TMA or a tensor core, and not by threads; "
                "what that costs is not modelled"
            )
        if self.layout and (offsets := self.layout.motion.without_banks):
            raise CannotTell(
                f"{self.choice or 'this'} gives {offsets}; "
                "only shared and global memory are modelled"
            )
        if self.layout and self.layout.motion.one_thread:
            raise Error(
                f"{self.choice or 'this'} is what one thread gets, and a cost needs all of them",
                hint="leave the thread's index without a value",
            )

    def holds(self, name: str) -> bool:
        return bool(self.document and self._key_in(self.document, name))

    def attempt(self, options: Options, **changes: Any) -> None:
        try:
            self.layout = self.layout or self.read(replace(options, **changes))
        except Missing as missing:
            self.lacks = missing

    @property
    def counter(self) -> str | None:
        """The one thread variable whose range the text lacks, if that is what stops it."""
        names = self.lacks.names if self.lacks and self.lacks.option == "ranges" else ()
        counters = [name for name in names if role_named(name) in _THREAD_ROLES]
        is_lent = len(counters) == 1 and not isinstance(self.thing, Subscripted)
        return counters[0] if is_lent else None

    @property
    def is_access(self) -> bool:
        return kind_of(self.layout) == "distribution" if self.layout else bool(self.counter)

    @property
    def dialect(self) -> str:
        return self.document.dialect if self.document else self.written_in
