"""The headers of a C++ text: where they are, and which of them its layouts can depend on.

One line can include megabytes. So every header is only skimmed, for the names that it declares, and
is parsed if the text uses one of those, or a header that is parsed does. What a vocabulary stands
for is not opened at all.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tilescope import limits
from tilescope.errors import Error, HeaderText, quoted
from tilescope.syntax import tree
from tilescope.syntax.cpp.checkout import Checkout
from tilescope.syntax.paste import decoded, plain_characters
from tilescope.syntax.tokens import RAW_STRING

# A project may have a folder of the same name. Its headers often end as the vendor's never do.
_IN_VOCABULARIES = (
    r"(?:cub|thrust|nv|rocwmma|torch|ATen|c10|pybind11|nanobind)/"
    r"|(?:cute|cutlass|hip)/(?!.*\.cuh$)|cuda/(?:std/|__|[^.]*$)"
    r"|ck_tile/(?:core|host|ref|utility|ops/gemm/warp)\b"
    r"|ck/(?:ck\.hpp|(?:utility|tensor|tensor_description|host_utility|library)/)"
    r"|(?:cuda(?:_runtime(?:_api)?|_fp\d+|_bf16)?|vector_types|mma|Python)\.h$"
)
_SPELLED_AS_KNOWN = re.compile(_IN_VOCABULARIES)
_LIES_AMONG_KNOWN = re.compile(f"/include/(?:{_IN_VOCABULARIES})")
_TYPE_NAME = re.compile(r"(?=\w*[a-z])[A-Z][a-z\d_]*+[A-Z]\w*(?<!_)")
_OF_A_VENDOR = re.compile(r"/ck(?:_tile)?/")

INCLUDED = re.compile(r'\s*(?:"([^"\n\0]{1,250})"|<([^>"\n\0]{1,250})>)')
NOT_CODE = re.compile(
    RAW_STRING + r"""|//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)'""", re.S
)
_LANDMARK = re.compile(r"#[ \t]*(\w*)((?:[^\n\\]|\\.)*+)|[{}]", re.S)
_OPENS_NO_SCOPE = re.compile(r"\b(?:namespace|extern|enum(?!\s+(?:class|struct)))\b[\w\s:]*$")
_WORD = re.compile(r"\b[A-Za-z_]\w*")
_PARAMETERS = re.compile(r"\btemplate\s*<(?:[^<>;]|<[^<>;]*+>)*+>|(?<=\()[^()]*+(?=\))")
_ARGUMENTS = re.compile(r"(?<=\w)<(?:[^<>;={}]|<[^<>;={}]{0,999}+>){1,999}+>")
_NAMESPACE = re.compile(r"\bnamespace\s[\w\s:]{0,200}+\{")
"""Every header of a library opens it, so its name calls for none of them."""
_DECLARED = re.compile(r"\b(?:struct|class|union|enum)\s+(?=(\w+))|\b(\w++)\s*+[=({};,\[]")
_DEFINED = re.compile(r"\b(?:struct|class)\s+(\w++)\s*+[:{]|\b(\w++)\s*+=(?!=)")
_SPECIALISED = re.compile(r"\btemplate\s*<[^;{]{0,999}?\b(\w++)\s*<[^;{]{0,999}?>\s*[=({:]")
_DECLARES_UNSEEN = re.compile(r"\busing\s+namespace\b|(?:^|[;{}])\s*+[A-Z][A-Z\d_]++\s*+[(;]")
_NO_NAMES = {"decltype", "noexcept", "operator", "sizeof", "static_assert", "const", "void", "int"}
_NO_NAMES |= {"struct", "class", "true", "false"}


@dataclass(eq=False)
class Header:
    """What skimming a file tells."""

    text: str
    folder: Path | None
    uses: set[str] = field(default_factory=set)
    tests: set[str] = field(default_factory=set)
    """The names in its conditions."""
    declares: set[str] = field(default_factory=set)
    defines: set[str] = field(default_factory=set)
    """Those among them that it surely gives a body or a value."""
    is_opaque: bool = False
    """It may declare more, or it stands inside a body."""
    includers: list["Header"] = field(default_factory=list)

    @property
    def file(self) -> str:
        return getattr(self.text, "file", "")

    def skim(self) -> Iterator[tuple[str, bool]]:
        """Fill in the names. Gives what follows each `#include`, and whether that is in a body."""
        code = NOT_CODE.sub(lambda found: " " * len(found[0]), self.text)
        self.uses = set(_WORD.findall(code))
        outside, hides, at = [], list[bool](), 0
        for mark in _LANDMARK.finditer(code):
            before, word, at = code[at : mark.start()], mark[1], mark.end()
            outside += [] if any(hides) else [before, mark[0] if word is None else " "]
            if mark[0] == "{":
                hides.append(not _OPENS_NO_SCOPE.search(before[-200:]))
            elif mark[0] == "}":
                self.is_opaque |= not hides
                del hides[-1:]
                outside.append(";")
            elif word == "include":
                yield self.text[mark.start(2) : mark.end(2)], any(hides)
            elif word in ("define", "undef"):
                self.declares.update(_WORD.findall(mark[2])[:1])
            elif word.startswith(("if", "elif")):
                self.tests.update(_WORD.findall(mark[2]))
            if len(hides) > limits.NESTING:
                hides.pop()
                self.is_opaque = True
        outermost = "".join([*outside, code[at:]])
        self.declares.update(_SPECIALISED.findall(outermost))
        outermost = _NAMESPACE.sub(";", _PARAMETERS.sub("", outermost))
        outermost = _ARGUMENTS.sub("<>", outermost)
        self.declares.update(a or b for a, b in _DECLARED.findall(outermost))
        self.declares -= _NO_NAMES
        self.defines = {a or b for a, b in _DEFINED.findall(outermost)}
        self.is_opaque |= bool(hides or _DECLARES_UNSEEN.search(outermost))


class Kept(NamedTuple):
    """The headers that one text led to. They can be read again with no look at the disk."""

    file: Path | None
    folders: Sequence[Path]
    real_paths: Mapping[Path, str]
    texts: Mapping[str, str | Error]
    """By their real paths."""
    searches: Mapping[str, Sequence[Path]]
    """What the checkout had, for each header or type that was looked for in it."""


class Headers:
    def __init__(
        self,
        text: str,
        file: Path | None,
        folders: Sequence[Path],
        names: Iterable[str] = (),
        only: Kept | None = None,
        umbrellas: Iterable[str] = (),
    ) -> None:
        """`names` are wanted though `text` does not use them. With `only`, no file is opened."""
        self._is_sealed = only is not None
        self._real_paths = dict(only.real_paths if only else {})
        self._texts = dict(only.texts if only else {})
        self._searches = dict(only.searches if only else {})
        self.kept = Kept(file, folders, self._real_paths, self._texts, self._searches)
        self.folders, self.main = folders, Header(text, file and file.parent)
        self._checkout = Checkout(file) if file and not only else None
        self._own_trees: dict[Path, None] = {}
        """The folders of the checkout that have stood for -I."""
        self.borrowed: dict[Header, str] = {}
        """Files that the text does not include, each with the note that says so."""
        self.launcher: Header | None = None
        """The one of them that launches the text's kernels."""
        self.ambiguous: dict[str, str] = {}
        """What was not borrowed, since several files have it."""
        self.absent: dict[str, None] = {}
        """Headers in quotes that are in none of the places searched."""
        self.unread: dict[str, str] = {}
        """Headers that were found, each with why it was not read."""
        self.parsed: dict[Header, None] = {}
        self.entered = {self.main}
        """Those that are parsed, and those that lead to them, whose directives alone count."""
        self.are_listed = False
        """Whether their layouts count as the text's."""
        self._by_path: dict[str, Header | None] = {}
        self._found: dict[tuple[Path | None, str], Header | None] = {}
        self._skimmed, self.found = 0, [self.main]
        if file and (real := self._real(file)):
            self._by_path[real] = self.main
        self.umbrellas = [self.find(f"<{name}>", self.main) for name in umbrellas]
        """Read as if the text ended by including them, but only for the types that it names."""
        self._wanted: set[str] = set()
        self.want(names)

    @property
    def code(self) -> str:
        return "\n".join(header.text for header in self.parsed)

    def find(self, operand: str, includer: Header) -> Header | None:
        """The header that `operand` names, with its quotes or angles."""
        if not (found := INCLUDED.match(operand)):
            return None
        name = (found[1] or found[2]).replace("\\", "/")
        beside = includer.folder if found[1] else None
        if (key := (beside, name)) not in self._found:
            self._found[key] = None
            if not _SPELLED_AS_KNOWN.match(name):
                if path := self._located(name, beside):
                    self._found[key] = self.opened(path)
                elif found[1] and name not in self.unread:
                    self.absent[name] = None
        return self._found[key]

    def want(self, names: Iterable[str]) -> None:
        """Parse the headers that declare the words in `names`, though the text uses none."""
        words = set[str]().union(*map(_WORD.findall, names))
        if not self._wanted or words - self._wanted:
            self._wanted |= words
            self._choose()

    def borrow(self, header: Header, note: str = "") -> None:
        """Read a file as if the text ended by including it."""
        self.borrowed.setdefault(header, note)
        header.is_opaque = True
        self._choose()

    def searched(self, what: str, search: Callable[[Checkout], list[Path]]) -> list[Path]:
        """The different files that a search of the checkout gives. `what` tells searches apart."""
        key = f"<{what}>"  # No header has this name.
        if self._checkout and key not in self._searches:
            self._searches[key] = search(self._checkout)
        real = {self._real(path): path for path in self._searches.get(key, ())}
        return [path for name, path in real.items() if name]

    def texts(self) -> list[str]:
        """Of all that were found, parsed or not."""
        return [header.text for header in self.found]

    def texts_with_type(self, member: str) -> Iterator[str]:
        """Of the nearest files that have `using member = ...`. They do not become headers."""
        search = partial(Checkout.files_with_type, member=member, folders=self.folders)
        for path in self.searched(f"::{member}", search)[:_MOST_LOOKED_AT]:
            if isinstance(text := self._text(self._real_paths[path]), str):
                yield HeaderText(text, os.path.normpath(path))

    def text_of(self, name: str) -> str | None:
        """A header as it stands, even one that a vocabulary stands for."""
        text = self._text(self._real_paths[path]) if (path := self._located(name, None)) else None
        return text if isinstance(text, str) else None

    def take_whole(self, header: Header) -> None:
        """Parse a header that only a macro names, whatever it declares."""
        header.is_opaque = True
        self._choose()

    def list_layouts(self) -> None:
        """For a text that has none of its own."""
        self.are_listed = True
        for header in self.found:
            header.is_opaque |= self.main in header.includers
        self._choose()

    def notes(self) -> list[str]:
        absent = dict.fromkeys(self.absent if self.are_listed else (), "-I DIR says where it is")
        unread = list((self.unread | absent).items())
        return [
            *(f"{name} was not read: {why}." for name, why in unread[:3]),
            *(f"Headers are taken from the file's own tree: -I {at}" for at in self._own_trees),
            *filter(None, self.borrowed.values()),
        ]

    def explain(self, error: Error) -> None:
        """Say, of a name without a value, that a header which is absent may hold it."""
        names = [f"{quoted(name)} ({why})" for name, why in (self.unread | self.ambiguous).items()]
        names += map(quoted, self.absent)
        listed = ", ".join(names[:3]) + ", ..." * (len(names) > 3)
        line = f"not read: {listed}" + "; -I DIR says where headers are" * bool(self.absent)
        if names and line not in (error.hint or ""):
            error.hint = "\n".join(filter(None, [error.hint, line]))

    def _located(self, name: str, beside: Path | None) -> Path | None:
        for folder in filter(None, [beside, *self.folders]):
            if self._real(path := folder / name):
                return path
        # `<math.h>` is the system's, whatever else has that name.
        if self._checkout and name not in self._searches and (beside or "/" in name):
            self._searches[name] = self._checkout.folders_with(name)
        folders = self._searches.get(name, ())
        if len(folders) > 1:
            self.unread[name] = several(folders, "-I says which")
        elif folders and self._real(path := folders[0] / name):
            self._own_trees[folders[0]] = None
            return path
        return None

    def _text(self, real: str) -> str | Error:
        if not self._is_sealed and real not in self._texts:
            self._texts[real] = _content(Path(real))
        return self._texts.get(real, Error("it was not read at the start"))

    def _real(self, path: Path) -> str | None:
        if not self._is_sealed and os.path.isfile(path):  # noqa: PTH113 (it never raises)
            self._real_paths[path] = os.path.realpath(path)
        return self._real_paths.get(path)

    def opened(self, path: Path) -> Header | None:
        real, name = self._real_paths[path], os.path.normpath(path)
        if real in self._by_path or _LIES_AMONG_KNOWN.search(Path(real).as_posix()):
            return self._by_path.get(real)
        self._by_path[real] = None
        if len(self.found) > limits.HEADERS or self._skimmed > limits.TEXT_CHARACTERS:
            self.unread[name] = f"the limit is {limits.HEADERS:,} headers, of 16 MiB in all"
            return None
        if isinstance(text := self._text(real), Error):
            self.unread[name] = text.message
            return None
        self._skimmed += len(text)
        self._by_path[real] = header = Header(HeaderText(text, name), path.parent)
        self.found.append(header)
        return header

    def _choose(self) -> None:
        """The nearest first, so that it is the farthest which the limit leaves out."""
        for header in self.found:
            for operand, in_body in () if header.uses else header.skim():
                if included := self.find(operand, header):
                    included.includers.append(header)
                    included.is_opaque |= in_body
        self._wanted |= self.main.uses
        room = limits.CODE_CHARACTERS - sum(len(header.text) for header in self.parsed)
        waiting = [header for header in self.found[1:] if header not in self.parsed]
        while needed := self._needed(waiting):
            for header in needed:
                waiting.remove(header)
                if len(header.text) > room:
                    why = f"the limit for all headers is {limits.CODE_CHARACTERS:,} characters"
                    self.unread[header.file] = why
                    continue
                room -= len(header.text)
                self.parsed[header] = None
                self._wanted |= header.uses
                for each in (way := [header]):
                    if each not in self.entered:
                        self.entered.add(each)
                        self._wanted |= each.tests
                        way += each.includers

    def _needed(self, waiting: Sequence[Header]) -> list[Header]:
        own, included = self._reached({self.main}), self._reached({self.main, *self.parsed})

        def is_needed(header: Header) -> bool:
            if header not in own and header.defines & self.main.defines:
                return False  # The text is an edited copy of it.
            if header in included:
                return header.is_opaque or not header.declares.isdisjoint(self._wanted)
            return any(map(_TYPE_NAME.fullmatch, header.declares & self._wanted))

        return list(filter(is_needed, waiting))

    def _reached(self, start: set[Header]) -> set[Header]:
        """Those and what they include, which is everything unless there is an umbrella."""
        found = start if any(self.umbrellas) else set(self.found)
        while more := {h for h in self.found if not found.isdisjoint(h.includers)} - found:
            found |= more
        return found


_MOST_LOOKED_AT = 8


def several(places: Sequence[Path], advice: str) -> str:
    return f"it is in {places[0]} and in {places[1]}{', and more' * len(places[2:3])}; {advice}"


def _content(path: Path) -> str | Error:
    try:
        with path.open("rb") as file:
            data = file.read(limits.CODE_CHARACTERS + 1)
        if len(data) > limits.CODE_CHARACTERS:
            raise Error(f"it is past the limit of {limits.CODE_CHARACTERS:,} characters")
        return plain_characters(decoded(data))
    except OSError as error:
        return Error(error.strerror or str(error))
    except Error as error:
        return error


def without_known(body: Iterable[tree.Node], knows: Callable[[str], bool]) -> tuple[tree.Node, ...]:
    """`body`, less what a vendor's header declares and the vocabulary already `knows`."""
    return tuple(
        replace(node, body=without_known(node.body, knows))
        if isinstance(node, tree.NamespaceBody)
        else node
        for node in body
        if not (
            isinstance(node, tree.Bind | tree.Function | tree.Struct)
            and _OF_A_VENDOR.search(f"/{node.span.file}")
            and knows(node.name)
        )
    )
