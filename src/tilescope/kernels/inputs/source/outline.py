"""The declarations of a file: where each lies, what it is called, and whose code it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tilescope.kernels.compiled import KernelParameter
from tilescope.kernels.inputs.source.lexemes import (
    Lexeme,
    Lexemes,
    after_angles,
    spelled,
    split,
    text_at,
    words,
)

INTEGER_WORD = re.compile(
    r"int|unsigned|signed|long|short|char|bool|u(?:int|long|short)|s?size_t|ptrdiff_t|u?int\d+_t"
)
QUALIFIERS = {"const", "constexpr", "volatile", "static", "inline", "extern", "std", "::"}
_DEVICE_WORDS = {"__global__", "__device__", "__constant__", "__shared__", "__managed__"}
_RECORDS = {"struct", "class", "union", "enum"}
_NO_NAMES = re.compile(r"__\w+__|__declspec|alignas|decltype|noexcept|requires|__restrict|const")
_MACRO_LIKE = re.compile(r"[A-Z_][A-Z\d_]{2,}")


@dataclass(frozen=True, eq=False)
class SourceItem:
    """One declaration outside any function."""

    lexemes: Lexemes
    scope: tuple[str, ...]

    @property
    def start(self) -> int:
        return self.lexemes[0].start

    @property
    def end(self) -> int:
        return self.lexemes[-1].end

    @cached_property
    def template(self) -> Lexemes:
        """`template <...>`, if it opens so."""
        opens = text_at(self.lexemes, 0) == "template" and text_at(self.lexemes, 1) == "<"
        return self.lexemes[: (after_angles(self.lexemes, 1) or 0) if opens else 0]

    @property
    def template_parameters(self) -> list[KernelParameter]:
        return [parameter_of(part) for part in split(self.template[2:-1])]

    @cached_property
    def head(self) -> Lexemes:
        """From after the template's parameters up to the body or the initializer."""
        rest = [x for x in self.lexemes[len(self.template) :] if not x.directive]
        ends = (
            index
            for index, lexeme in enumerate(rest)
            if lexeme.text in ("{", "=", ";", ":") and text_at(rest, index - 1) != "operator"
        )
        return rest[: next(ends, len(rest))]

    @cached_property
    def _signature(self) -> tuple[str, Lexeme | None]:
        """The name, and a function's parameters."""
        name, listed, index, head = "", None, 0, self.head
        while index < len(head) and head[index].text != "->":
            lexeme, index = head[index], index + 1
            if lexeme.text == "operator":
                return "operator", next((x for x in head[::-1] if x.text == "("), None)
            if not lexeme.is_word or _NO_NAMES.fullmatch(lexeme.text):
                continue
            if text_at(head, index) == "<":
                index = after_angles(head, index) or index
            if text_at(head, index) == "(":
                name, listed = lexeme.text, head[index]
            elif listed is None or _MACRO_LIKE.fullmatch(name):
                name, listed = lexeme.text, None
        return name, listed

    @property
    def name(self) -> str:
        return self._signature[0]

    @property
    def is_function(self) -> bool:
        return self._signature[1] is not None

    @cached_property
    def parameters(self) -> list[KernelParameter]:
        listed = self._signature[1]
        parts = split([x for x in listed.inner if not x.directive]) if listed else []
        return [parameter_of(part) for part in parts if spelled(part) != "void"]

    @property
    def body(self) -> Lexemes | None:
        last = self.lexemes[-1]
        return last.inner if last.text == "{" and self.is_function else None

    @property
    def is_kernel(self) -> bool:
        return self.body is not None and any(x.text == "__global__" for x in self.head)

    @cached_property
    def is_plainly_host(self) -> bool:
        """A function or a changing variable that no word, and no macro, gives to the device."""
        said = [x.text for x in self.head if x.is_word and x.text != self.name]
        if _DEVICE_WORDS.intersection(said) or any(map(_MACRO_LIKE.fullmatch, said)):
            return False
        if self.is_function:
            return bool(said) and not {"constexpr", "typedef", "using", *_RECORDS} & {*said}
        others = {"const", "constexpr", "typedef", "using", "namespace", "template", *_RECORDS}
        return not (self.template or others.intersection(said)) and bool(said)

    @cached_property
    def methods(self) -> list["SourceItem"]:
        if self.body is not None or not _RECORDS & words(self.head):
            return []
        inside = next((x.inner for x in self.lexemes if x.text == "{"), ())
        return [item for item in outline(inside, self.scope) if item.is_function]


def parameter_of(lexemes: Lexemes) -> KernelParameter:
    declared = (split(lexemes, "=") or [()])[0]
    arrays = 0
    while text_at(declared, len(declared) - 1 - arrays) == "[":
        arrays += 1
    *before, last = declared[: len(declared) - arrays] or [Lexeme("?", 0, 0)]
    typed = any(x.is_word and x.text not in QUALIFIERS for x in before) and before[-1].text != "::"
    reserved = INTEGER_WORD.fullmatch(last.text) or _NO_NAMES.fullmatch(last.text)
    if not typed or not last.is_word or reserved:
        return KernelParameter("", spelled(declared))
    return KernelParameter(last.text, spelled(before) + "*" * (arrays > 0))


def is_integer(type_: str) -> bool:
    said = set(re.findall(r"\w+|::|\S", type_)) - QUALIFIERS - {"__grid_constant__"}
    return bool(said) and all(map(INTEGER_WORD.fullmatch, said))


def outline(lexemes: Lexemes, scope: tuple[str, ...] = ()) -> Iterator[SourceItem]:
    gathered: list[Lexeme] = []
    said: set[str] = set()
    for index, lexeme in enumerate(lexemes):
        if not gathered and (lexeme.directive or lexeme.text == ";"):
            continue
        gathered.append(lexeme)
        said.add(lexeme.text)
        linkage = len(gathered) == 3 and gathered[0].text == "extern" and gathered[1].text[0] == '"'
        if lexeme.text == "{" and ("namespace" in said or linkage):
            named = [x.text for x in gathered if x.is_word and not linkage]
            inner = scope + tuple(name for name in named if name not in ("inline", "namespace"))
            yield from outline(lexeme.inner, inner)
        elif lexeme.text == ":" and said <= {"public", "private", "protected", ":"}:
            pass
        elif _ends(gathered, text_at(lexemes, index + 1)):
            yield SourceItem(gathered, scope)
        else:
            continue
        gathered, said = [], set()
    if gathered:
        yield SourceItem(gathered, scope)


def _ends(gathered: Lexemes, following: str) -> bool:
    last = gathered[-1].text
    if last == "{" and following not in (",", "{"):
        item = SourceItem(gathered, ())
        return (
            item.is_function and text_at(item.lexemes, len(item.template) + len(item.head)) != "="
        )
    return last == ";" or (is_macro_call(gathered) and following not in ("{", ";"))


def is_macro_call(lexemes: Lexemes) -> bool:
    """`NAME(...)`, which needs no semicolon."""
    if len(lexemes) != 2 or lexemes[1].text != "(":
        return False
    return bool(_MACRO_LIKE.fullmatch(lexemes[0].text))
