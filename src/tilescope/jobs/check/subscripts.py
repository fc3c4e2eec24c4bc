"""An access that is given as the source has it: `--store 'panel[k * 4][m]'`."""

import re
from collections.abc import Sequence
from typing import Any

from tilescope import dialects
from tilescope.dialects.document import FileText, Options
from tilescope.errors import Error
from tilescope.syntax.paste import cleaned

_SUBSCRIPT = re.compile(r"\s*&?\s*([\w:]+)\s*\[.*\]\s*", re.DOTALL)


def with_subscripts(
    memory: Any, accesses: Sequence[tuple[Any, Any]], options: Options, name: str | None
) -> tuple[Sequence[tuple[Any, Any]], str | None]:
    """The accesses, each subscript put below the source whose names it uses; and their array."""
    found = {a: _SUBSCRIPT.fullmatch(a) for _, a in accesses if isinstance(a, str)}
    arrays = {text: match[1] for text, match in found.items() if match}
    if not (arrays and isinstance(memory, str) and "__shared__" in memory):
        return accesses, name
    document = dialects.read(memory, options)
    chosen = name and document.resolve(name)

    def key_of(array: str) -> str:
        return chosen if chosen and chosen.endswith(f"::{array}") else document.resolve(array)

    keys = dict.fromkeys([*filter(None, [chosen]), *map(key_of, arrays.values())])
    if len(keys) > 1:
        raise Error(f"{' and '.join(keys)} are different arrays", hint="check one at a time")
    (key,) = keys

    def below_source(access: str) -> str:
        text = f"{cleaned(memory)}\n;\n{key}{access[access.index('[') :].rstrip()}"
        return FileText(text, memory.path) if isinstance(memory, FileText) else text

    texts = {access: below_source(access) for access in arrays}
    return [(op, texts.get(a, a) if isinstance(a, str) else a) for op, a in accesses], key
