"""The layouts of a TTGIR module or fragment, under the names of its types and aliases."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from tilescope.core.axes import shape_text
from tilescope.core.gpus import find_target, unknown_chip
from tilescope.core.layout import Layout
from tilescope.dialects.document import Options
from tilescope.dialects.triton.attributes import DIALECTS, buffer_shape, dtype_of, encoding_of
from tilescope.dialects.triton.encodings.encoding import KINDS, Vector
from tilescope.dialects.triton.encodings.lower import layout_of
from tilescope.errors import Error, Span, located
from tilescope.syntax.mlir import Alias, Module, ShapedType, parse_attribute, squeezed

_MOST_DRAWN = 4
# The main layouts are taken from each of these groups in turn.
_WORTH_DRAWING = (
    ("nvidia_mma", "amd_mfma", "amd_wmma", "tensor_memory_encoding"),
    tuple(name for name, kind in KINDS.items() if kind.family == "shared"),
    ("blocked", "linear", "generic_linear"),
    ("dot_op",),
)
_MEMORY_SPACES = ("shared_memory", "tensor_memory")
_TARGET = re.compile(r'(?:ttg|triton_gpu)\.target"? = "([^"\n]*)"')


class Dump:
    def __init__(self, module: Module, options: Options, notes: tuple[str, ...] = ()) -> None:
        self.module, self.options, self.notes = module, options, notes
        named = _TARGET.search(module.text, module.start, module.end)
        self.target = options.target or (
            find_target(named[1]) or unknown_chip(named[1]) if named else None
        )
        if named and not (self.target and self.target.family):
            self.notes += (f"the text is for {named[1][:40]}, which tilescope has no model of",)
        self.largest: dict[str, str] = {}
        """For each encoding as the types spell it, the key of its largest tensor."""
        for key in sorted(module.types, key=self._worth, reverse=True):
            self.largest.setdefault(squeezed(module.types[key].encoding.span), key)
        self.aliases = {name: self.largest[name] for name in module.aliases if name in self.largest}
        self.bare = {name: span for name, span in self._attributes() if name not in self.aliases}
        """Encodings that no type gives a shape to."""
        self._built: dict[tuple[str, Vector | None], Layout] = {}

    def builders(self) -> dict[str, Callable[[], Layout]]:
        typed = {key: partial(self._agreeing, key) for key in self.module.types}
        return typed | {name: partial(self._bare_layout, name) for name in self.bare}

    def main(self) -> tuple[str, ...]:
        if not self.module.types:
            parts = {name for span in self.bare.values() for name in _aliases_in(span)}
            return tuple(name for name in self.bare if name not in parts)
        keys = sorted(self.largest.values(), key=self._worth, reverse=True)
        if self.options.shape and (fitting := list(filter(self._has_asked_shape, keys))):
            return tuple(fitting[:_MOST_DRAWN])
        # A tile of one column or one element (an index, a barrier) makes a dull picture.
        tiles = [key for key in keys if self.module.types[key].shape[-1:] != (1,)]
        groups = [[key for key in tiles if self.kind(key) in kinds] for kinds in _WORTH_DRAWING]
        chosen = [key for turn in zip_longest(*groups) for key in turn if key][:_MOST_DRAWN]
        for key in [*keys, *self.module.types]:
            if len(chosen) < 2 and all(self._identity(key) != self._identity(c) for c in chosen):
                chosen.append(key)
        return tuple(chosen)

    def kind(self, key: str) -> str:
        try:
            return self.module.resolved(self.module.types[key].encoding).name
        except Error:
            return ""

    def layout(self, key: str, shape: Vector | None = None) -> Layout:
        """The layout of a type. `shape` is a memdesc's whole buffer, where the type hides it."""
        if (key, shape) not in self._built:
            shaped = self.module.types[key]
            dtype = self.options.dtype or dtype_of(shaped)
            encoding = encoding_of(self.module, shaped.encoding, dtype)
            whole = shape[-(encoding.rank or 0) :] if shape else buffer_shape(shaped, encoding)
            if shaped.is_memory and encoding.family == "distributed":
                raise Error(f"a memdesc cannot have a {encoding.kind} layout", shaped.span)
            try:
                layout = layout_of(encoding, whole, dtype, self._first_use(shaped))
            except Error as error:
                error.span = shaped.span if error.span is encoding.span else error.span
                raise
            notes = self.notes
            if encoding.kind == "dot_op" and encoding.old:
                notes += (_NO_LINEAR_FORM,)
            self._built[key, shape] = replace(layout, name=key, target=self.target, notes=notes)
        return self._built[key, shape]

    def _agreeing(self, key: str) -> Layout:
        if self.options.shape and not self._has_asked_shape(key):
            shaped = self.module.types[key]
            raise Error(
                f"the text has the shape {shape_text(shaped.allocation or shaped.shape)}, "
                f"not {shape_text(self.options.shape)}",
                shaped.span,
                "leave the shape out, or paste the encoding without the type",
            )
        return self.layout(key)

    def _bare_layout(self, name: str) -> Layout:
        with located(self.bare[name]):
            attribute = parse_attribute(self.bare[name])
            encoding = encoding_of(self.module, attribute, self.options.dtype)
            layout = layout_of(encoding, self.options.shape, self.options.dtype)
        return replace(layout, notes=self.notes)

    def _attributes(self) -> list[tuple[str, Span]]:
        module = self.module
        loose = [(" ".join(s.text[s.start : s.end].split()), s) for s in module.attributes]
        found = []
        for name, span in [*module.aliases.items(), *([] if module.types else loose)]:
            dialect, _, kind = squeezed(span)[1:].partition("<")[0].partition(".")
            if kind in KINDS or (
                not module.types and dialect in DIALECTS and kind not in _MEMORY_SPACES
            ):
                found.append((name, span))
        return found

    def _has_asked_shape(self, key: str) -> bool:
        shaped, asked = self.module.types[key], self.options.shape or ()
        whole = shaped.allocation or shaped.shape
        if shaped.is_memory and asked == whole[1:]:
            try:
                encoding = encoding_of(self.module, shaped.encoding, dtype_of(shaped))
            except Error:
                return True  # The fault is reported when the layout is asked for.
            return asked == buffer_shape(shaped, encoding)
        return asked == whole

    def _worth(self, key: str) -> tuple[int, ...]:
        """Larger first; then data before pointers and indices, and one buffer before a ring."""
        shaped = self.module.types[key]
        size, whole = shaped.shape, shaped.allocation or shaped.shape
        if shaped.is_memory:
            try:
                encoding = encoding_of(self.module, shaped.encoding, dtype_of(shaped))
                size = whole = buffer_shape(shaped, encoding)
            except Error:
                pass
        is_data = not shaped.is_pointer and shaped.element not in ("i1", "i32", "i64")
        return self._has_asked_shape(key), math.prod(size), is_data, shaped.shape == whole

    def _identity(self, key: str) -> tuple[object, ...]:
        shaped = self.module.types[key]
        return squeezed(shaped.encoding.span), shaped.shape

    def _first_use(self, shaped: ShapedType) -> str:
        end = self.module.text.find("\n", shaped.span.end)
        place = self.module.location_at(shaped.span.end, self.module.end if end < 0 else end)
        alias = shaped.encoding.name if isinstance(shaped.encoding, Alias) else "it"
        return f"First used with {alias} on line {shaped.span.line}" + (place and f", for {place}")


_NO_LINEAR_FORM = (
    "Triton 3.1 and 3.2 had no linear form for most dot operands: this follows later releases, "
    "and the order of the registers may have differed"
)


def _aliases_in(span: Span) -> list[str]:
    return re.findall(r"#[\w$]++(?!\.)", squeezed(span))
