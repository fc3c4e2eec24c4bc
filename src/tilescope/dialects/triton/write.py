"""Write a layout as the attribute that Triton 3.9 prints."""

from typing import Any

from tilescope.core.layout import Layout
from tilescope.dialects.document import Options, Written
from tilescope.dialects.triton.encodings.encoding import Encoding
from tilescope.dialects.triton.encodings.recognise import recognise

_ALWAYS_PRINTED = {
    "linear": ("block",),
    "generic_linear": ("block",),
    "amd_wmma": ("isTranspose",),
    "shared_linear": ("alignment",),
}


def write(layout: Layout, style: str | None) -> Written:
    encoding, shape = recognise(layout)
    return Written(attribute(encoding), Options(shape, layout.dtype, target=layout.target))


def attribute(encoding: Encoding) -> str:
    kind, always = encoding.kind, _ALWAYS_PRINTED.get(encoding.kind, ())
    entries = {
        k: v for k, v in encoding.parameters.items() if k in always or not encoding.is_default(k)
    }
    if encoding.family == "tensor memory":
        return f"#ttng.{kind}<{_text(entries)[1:-1]}>"
    before = after = ""
    if kind == "padded_shared":
        before = f"[{', '.join(f'{every}:+{skip}' for every, skip in entries.pop('padding'))}] "
        if not encoding["order"]:
            entries = {name: encoding[name] for name in ("offset", "block")}
    elif kind == "shared_linear":
        after = f", alignment = {entries.pop('alignment')}"
    elif kind == "nvmma_shared" and "CGALayout" in entries:
        entries.pop("rank", None)
    elif kind == "amd_wmma":
        head = {key: entries.pop(key) for key in ("version", "isTranspose")}
        tiles = {key: entries.pop(key) for key in ("register", "warp") if key in entries}
        entries = {**head, "ctaLayout": tiles, **entries}
    return f"#ttg.{kind}<{before}{_text(entries)}{after}>"


def _text(value: Any) -> str:
    if isinstance(value, Encoding):
        return attribute(value)
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key} = {_text(entry)}' for key, entry in value.items())}}}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_text, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)
