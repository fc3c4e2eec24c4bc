"""An access that is given as the source has it: `--store 'panel[k * 4][m]'`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tilescope import dialects
from tilescope.core.axes import coordinate_axes
from tilescope.core.gpus import MATRIX_OPS, Op
from tilescope.core.layout import Layout
from tilescope.dialects.document import Document, FileText, Options
from tilescope.errors import Error, did_you_mean, quoted
from tilescope.syntax.paste import cleaned

_SUBSCRIPT = re.compile(r"\s*&?\s*([\w:]+)\s*(\[.*\])\s*;?\s*(?:@(\d{1,9})\s*)?", re.DOTALL)


class Subscripted(NamedTuple):
    text: str
    """The source, and below it the subscript."""
    line: int | None
    array: Layout

    def layout(self, op: Op, options: Options) -> Layout:
        options = replace(
            options.beside(self.array), dialect="c", dtype=self.array.dtype, shape=None
        )
        document = dialects.read(self.text, options)
        use = "address" if op in MATRIX_OPS else op
        if use not in document.layouts:
            raise Error(f"{quoted(self.text.splitlines()[-1])} is not one subscript in C")
        if (key := use + f"@{self.line}" * bool(self.line)) not in document.layouts:
            raise Error(f"no statement on line {self.line} can use {self.array.name}")
        layout, sizes = document.layouts[key], self.array.in_sizes
        if (count := len(layout.out_axes)) != len(sizes):
            raise Error(f"{self.array.name} takes {len(sizes)} subscripts, not {count}")
        axes = coordinate_axes([*map(max, sizes, layout.out_sizes)])
        return replace(layout, out_axes=axes)


def with_subscripts(
    memory: Any, accesses: Sequence[tuple[Any, Any]], options: Options, name: str | None
) -> tuple[Sequence[tuple[Any, Any]], str | None]:
    """The accesses, each subscript put below the source whose names it uses; and their array."""
    matches = (_SUBSCRIPT.fullmatch(a) for _, a in accesses if isinstance(a, str))
    found = {match[0]: match for match in matches if match}
    if not (found and isinstance(memory, str) and re.search("__shared__|<<<", memory)):
        return accesses, name
    document = dialects.read(memory, options)
    chosen = [document.resolve(name)] if name else []
    keys = dict.fromkeys([*chosen, *(_key(document, m[1], chosen) for m in found.values())])
    if len(keys) > 1:
        raise Error(f"{' and '.join(keys)} are different arrays", hint="check one at a time")
    (key,) = keys
    spelled = re.sub(r"\W", "_", key)

    def below_source(match: re.Match[str]) -> Subscripted:
        text = f"{cleaned(memory)}\n;\n{spelled}{' '.join(match[2].split())}"
        text = FileText(text, memory.path) if isinstance(memory, FileText) else text
        return Subscripted(text, int(match[3]) if match[3] else None, document.layouts[key])

    texts = {access: below_source(match) for access, match in found.items()}
    return [(op, texts.get(a, a) if isinstance(a, str) else a) for op, a in accesses], key


def _key(document: Document, array: str, chosen: list[str]) -> str:
    def plain(key: str) -> str:
        return key.partition("@")[0].rpartition("::")[2]

    keys = [key for key in document.layouts if array in (key, plain(key))]
    if len(keys := [key for key in keys if key in chosen] or keys) == 1:
        return keys[0]
    if keys:
        listed = "".join(f"\n  {key}" for key in keys[:12])
        raise Error(f"{len(keys)} arrays are called {array}:{listed}", hint="pick one with --name")
    hint = did_you_mean(array, map(plain, document.layouts))
    raise Error(f"the text has no __shared__ array called {array}", hint=hint)
