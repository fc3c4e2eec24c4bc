"""Read a bare expression, a few statements or a function, and warn where the language matters."""

import re
from dataclasses import replace
from functools import partial

from tilescope.core.compare import same_function
from tilescope.core.layout import Layout
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.dialects.expression.numbers import TRUE_DIVISION
from tilescope.dialects.expression.source import IndexSource
from tilescope.errors import Error, TooLarge

_ONLY_PYTHON = re.compile(
    r"(?m)^[ \t]*def \w|\blambda\b[\w ,]{0,80}:|\bif\b[^\n;{]{1,200}\belse\b(?![^\n]{0,200};)"
)
# Of a C comment, the `;` before it or its own opening stays, as a sign of C.
_COMMENTS = re.compile(r"(?m)#(?![ \t]*define\b).*|(^|[;{])[ \t]*+//.*|(/\*)(?s:.*?)(?:\*/|\Z)")
_ONLY_C = re.compile(
    r"(?m)[?{]|;|&&|\|\||!(?!=)|/\*|::|^[ \t]*#[ \t]*define\b|\b\d[\dxa-fA-F]{0,40}[uUlL]{1,3}\b"
    r"|\((?:unsigned|int|long|u?int\d\d_t|size_t)[ \w]{0,20}\) ?[\w(]|\bstatic_cast\b"
)
_PERHAPS_C = re.compile(r"(?m)\b(?:int|unsigned|auto|long|size_t|u?int\d\d_t) \w+ ?=|^[ \t]*+//")


def read(text: str, options: Options) -> Document:
    source = _source(text, options)
    builders = source.builders
    if options.dialect is None and not source.arrays:
        builders = {name: partial(_compared, source, name) for name in builders}
    return Document(
        LazyLayouts(builders), source.main, dialect="c" if source.is_c else "python",
        main_is_a_guess=source.main[0] in source.incidental,
    )  # fmt: skip


def _source(text: str, options: Options) -> IndexSource:
    """Python, unless the user or the syntax says C."""
    if options.dialect:
        is_c = options.dialect == "c"
        return IndexSource(text, options, is_c=is_c, truncates=is_c)
    code = _COMMENTS.sub(r"\1\2", text)
    # `a = x // 2; a` is Python, which C would silently cut at the comment.
    floors = re.search(r"(?m)^[ \t]*+[^\n;{}/]++//[^\n]*;", code)
    is_cuda = re.search(r"\b__(?:shared|global)__\b", code) and not re.search(r"(?m)^def ", code)
    if is_cuda or (_ONLY_C.search(code) and not (_ONLY_PYTHON.search(code) or floors)):
        return IndexSource(text, options, is_c=True, truncates=True)
    try:
        return IndexSource(text, options, is_c=False, truncates=False)
    except TooLarge:
        raise
    except Error:
        if not _PERHAPS_C.search(text):
            raise
    return IndexSource(text, options, is_c=True, truncates=True)


def _compared(source: IndexSource, name: str) -> Layout:
    """The layout, with a warning if the other language would give another table."""
    layout = source.builders[name]()
    # With no language named, `/` is most likely C's, and matters only if the tables differ.
    notes = [note for note in layout.notes if note != TRUE_DIVISION]
    other = _in_other_language(source, name)
    if other and (verdict := same_function(layout, other)).status != "proved":
        ours, theirs = ("C", "Python") if source.is_c else ("Python", "C")
        found = f"{theirs} may give another table"
        if verdict.witness is not None and verdict.values:
            pairs = zip(layout.inputs, verdict.witness, strict=True)
            point = ", ".join(f"{axis}={value}" for axis, value in pairs)
            here, there = (", ".join(map(str, values or ["nothing"])) for values in verdict.values)
            found = f"at {point} it gives {here}, but {theirs} gives {there}"
        notes.append(
            f"read as {ours}: {found}. They differ in the division of negative numbers, in "
            "precedence and in unsigned types; choose with --dialect python or --dialect c"
        )
    return replace(layout, notes=tuple(notes))


def _in_other_language(source: IndexSource, name: str) -> Layout | None:
    """The text read as C, if it can be C too; or else with only its division changed."""
    text = source.text
    could_be_c = not (source.is_c or "//" in text or "\n" in text.strip())
    for is_c in [True] * could_be_c + [source.is_c]:
        if is_c != source.is_c or re.search(r"[/%]|div", text):
            try:
                other = IndexSource(text, source.options, is_c=is_c, truncates=not source.is_c)
                return other.builders[name]() if name in other.builders else None
            except Error:
                continue
    return None
