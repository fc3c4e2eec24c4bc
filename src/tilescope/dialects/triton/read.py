"""Read a TTGIR dump, a fragment of one, an attribute, or a printed `LinearLayout`."""

import re
from collections.abc import Callable
from functools import partial

from tilescope.core.layout import Layout
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.dialects.triton.dump import Dump
from tilescope.errors import Error, Span
from tilescope.syntax.mlir import Module

_PASS_HEADER = r"// -----// (IR Dump \w+ [\w:]{0,80})"
_ENCODED_TYPE = r"tensor<[^\s,]{1,200}, #"
_PRINTED = ("where out dims are:", "=1 -> (", "is a size 1 dimension", "(empty layout)")


def read(text: str, options: Options) -> Document:
    if "\\n" in text and "\n" not in text.strip():
        # What a Python prompt or a JSON log shows for kernel.asm["ttgir"].
        text = text.replace("\\n", "\n").replace('\\"', '"')
    dump = _last_dump(text, options)
    builders, is_function = dump.builders(), "tt.func" in text
    if dump.module.types:
        from tilescope.dialects.triton.transfers import movements

        conversions, transfers = movements(dump)
        return Document(
            LazyLayouts(builders), dump.main(), dump.aliases, conversions, transfers,
            target=dump.target, is_kernel=is_function or bool(conversions or transfers),
        )  # fmt: skip
    printed = _printed(text, options) if any(sign in text for sign in _PRINTED) else {}
    if not builders and not printed:
        raise _nothing_found(text)
    layouts, main = LazyLayouts(builders | printed), (*dump.main(), *printed)
    return Document(layouts, main, target=dump.target, is_kernel=is_function)


def _last_dump(text: str, options: Options) -> Dump:
    """MLIR_ENABLE_DUMP prints the module before each pass. The last with layouts is the result."""
    headers = list(re.finditer(_PASS_HEADER, text)) if "IR Dump" in text else []
    end = len(text)
    for header in reversed(headers if len(headers) > 1 else []):
        if re.compile(_ENCODED_TYPE).search(text, header.end(), end):
            line = Span(text, *header.span()).line
            note = (
                f"of {len(headers)} dumps, this is the last with layouts: {header[1]}, line {line}"
            )
            return Dump(Module(text, header.start(), end), options, (note,))
        end = header.start()
    return Dump(Module(text), options)


def _printed(text: str, options: Options) -> dict[str, Callable[[], Layout]]:
    from tilescope.dialects.triton.printed import linear_layouts, with_shape

    layouts = list(linear_layouts(text))
    names = [f"layout{n + 1}" for n in range(len(layouts))] if len(layouts) > 1 else ["layout"]
    pairs = zip(names, layouts, strict=False)
    return {name: partial(with_shape, layout, options.shape) for name, layout in pairs}


def _nothing_found(text: str) -> Error:
    if found := re.search(r"\btensor<|\btt\.func\b", text):
        return Error(
            "no tensor here has a layout",
            Span(text, *found.span()),
            "Triton chooses layouts after TTIR: paste the .ttgir file, or kernel.asm['ttgir']",
        )
    start = text.find("#") if "#" in text else len(text) - len(text.lstrip())
    return Error(
        "there is no Triton layout here",
        Span(text, start, len(text)),
        "paste an attribute such as #ttg.blocked<{...}>, a .ttgir file or a printed LinearLayout",
    )
