"""Find the layouts in Gluon text: one call, some assignments, a kernel, or a log that has them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NoReturn

from tilescope.core.axes import shape_text
from tilescope.core.dtypes import DType
from tilescope.core.layout import Layout
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.dialects.gluon.naming import FACTS, NamedLayouts, listing
from tilescope.dialects.gluon.values import Allocated, Shaped, TakenLayout, known_sizes
from tilescope.dialects.gluon.vocabulary import vocabulary
from tilescope.dialects.possible import offer_the_rest
from tilescope.dialects.triton.encodings.derived import require_known
from tilescope.dialects.triton.encodings.encoding import Encoding, Vector
from tilescope.dialects.triton.encodings.lower import layout_of
from tilescope.errors import CannotTell, Error, Missing, Span, TooLarge, located
from tilescope.interpreter.calls import ABSENT
from tilescope.interpreter.program import Binding, Program, describe, evaluate, integer, run
from tilescope.interpreter.values import Vocabulary, known, missing
from tilescope.syntax.tokens import Cursor

_CALL = re.compile(r"\w++(?:\.\w++)*+")
_LABEL = re.compile(r"([A-Za-z_][\w.]*+)(?: *+: *+[\w.]++)? *+= *+(?:[\w.]*constexpr\(\s*+)?\Z")
_DEFINITION = re.compile(r"^[ \t]*+def \w++\(", re.M)
_LONGEST_LABEL = 120


def read(text: str, options: Options) -> Document:
    notes: tuple[str, ...] = ()
    program = None
    try:
        found = _listing(text, program := _program(text, options), {})
    except TooLarge:
        raise
    except Error as error:
        # A log, or a call that is only an argument of something that makes no layout.
        calls, labels = _calls_alone(text)
        if not calls:
            raise
        found = _listing(calls, _program(calls, options), labels)
        if error.span and _DEFINITION.search(text) and not program:
            cause = f"{error.message} ({error.span.where})"
            notes = (f"Only calls of layout classes are read, since {cause}.",)

    def build(binding: Binding) -> Layout:
        layout = _layout(binding, options)
        return replace(layout, notes=(*layout.notes, *notes))

    builders = {name: partial(build, each) for name, each in found.bindings.items()}
    return Document(LazyLayouts(builders), found.main)


def _program(text: str, options: Options) -> Program:
    program: Program | None = None

    def setting(name: str) -> int:
        value = program.callers.setting(name) if program else ABSENT
        value = options.defines.get(name, ABSENT) if value is ABSENT else value
        if value is ABSENT:
            raise missing([name], None)
        if isinstance(value, str):
            value = evaluate(value, Vocabulary(), "python")
        return integer(known(value), name)

    words = vocabulary(text, options.dtype, options.defines, setting)
    program = run(text, words, "python", options.defines)
    return program


def _listing(text: str, program: Program, labels: Mapping[int, str]) -> NamedLayouts:
    found = listing(program, labels)
    offer_the_rest(program, found.bindings, FACTS)
    return found if found.bindings else _refuse(text, program)


def _refuse(text: str, program: Program) -> NoReturn:
    if program.result:
        program.result.value()  # Its own fault, if it has one, says more than ours.
    start = len(text) - len(text.lstrip())
    hint = "paste a constructor, such as gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0])"
    raise Error("there is no Gluon layout here", Span(text, start, len(text)), hint)


def _calls_alone(text: str) -> tuple[str, dict[int, str]]:
    """Only the outermost calls of layout classes, each on its line; and their names, by place."""
    pieces, labels, length, copied, at = [], {}, 0, 0, 0
    while found := _CALL.search(text, at):
        start, at = found.span()
        if not text.startswith("(", at) or not re.search(r"Layout($|\.)", found[0]):
            continue
        cursor = Cursor(text, at, python=True)
        first = cursor.peek()
        cursor.skip()
        at = cursor.span(first).end
        if re.match(r"\.\w|[(\[]", text[at : at + 2]):
            continue  # It is not the layout that is meant.
        lines = text.count("\n", copied, start)
        if label := _LABEL.search(text, max(start - _LONGEST_LABEL, copied), start):
            labels[length + lines] = label[1]
        pieces.append("\n" * lines + text[start:at] + ";")
        length, copied = length + len(pieces[-1]), at
    return "".join(pieces), labels


def _layout(binding: Binding, options: Options) -> Layout:
    value = binding.value()
    with located(binding.span):
        if isinstance(value, Encoding):
            encoding, shape, dtype = value, options.shape, None
        elif isinstance(value, Shaped):
            encoding, shape, dtype = value.encoding, _shape(value, options.shape), value.dtype
        else:
            raise Error(f"this is {describe(value)}, not a layout", hint="call it with arguments")
        require_known(encoding, shape or ())
        return layout_of(encoding, shape, dtype if isinstance(dtype, DType) else options.dtype)


def _shape(value: Shaped, asked: Vector | None) -> Vector | None:
    """Its own. What the text leaves open, `asked` may fill in."""
    if isinstance(value, Allocated) and value.whole:
        hint = "name the whole buffer: a slice keeps its offsets"
        raise CannotTell("a slice of a buffer has no layout of its own", hint=hint)
    own = value.laid_out
    if asked and isinstance(value, TakenLayout):
        return asked
    if not asked:
        try:
            return known_sizes(own)
        except Error as error:
            if isinstance(error, Missing) and all(map(str.isidentifier, error.names)):
                raise
            return None
    pairs = zip(own, asked, strict=False)
    if len(own) != len(asked) or any(isinstance(a, int) and a != b for a, b in pairs):
        shown = "x".join(str(size) if isinstance(size, int) else "?" for size in own)
        hint = "leave the shape out: this text has its own"
        raise Error(f"the text has the shape {shown}, not {shape_text(asked)}", hint=hint)
    return asked
