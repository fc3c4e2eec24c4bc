"""Write a layout as a Gluon constructor. `gl` is `triton.experimental.gluon.language`."""

from typing import Any

from tilescope.core.layout import Layout
from tilescope.dialects.document import Options, Written
from tilescope.dialects.triton.encodings.constructors import CONSTRUCTORS
from tilescope.dialects.triton.encodings.encoding import Encoding
from tilescope.dialects.triton.encodings.lower import own_shape
from tilescope.dialects.triton.encodings.recognise import recognise
from tilescope.dialects.triton.encodings.tile import cluster_of
from tilescope.errors import NotRepresentable

_CLASSES = {constructor.kind: name for name, constructor in reversed(CONSTRUCTORS.items())}
_CLASSES["generic_linear"] = _CLASSES["linear"]
_REQUIRED = {
    "DistributedLinearLayout": ("block",),
    "DotOperandLayout": ("kWidth",),
    "AMDWMMALayout": ("isTranspose", "warp"),
    "PaddedSharedLayout": ("offset", "block"),
}


def write(layout: Layout, style: str | None) -> Written:
    encoding, shape = recognise(layout, _CLASSES)
    return Written(call(encoding, len(shape)), Options(shape, layout.dtype, target=layout.target))


def call(encoding: Encoding, rank: int) -> str:
    name = _CLASSES[encoding.kind]
    module = CONSTRUCTORS[name].module
    if encoding.kind == "padded_shared" and encoding["order"]:
        parts = (_text(encoding[key], rank) for key in ("padding", "shape", "order"))
        return f"{module}{name}.with_identity_for({', '.join(parts)})"
    given: dict[str, Any] = {}
    for argument, key in CONSTRUCTORS[name].arguments.items():
        if "," in key:
            given[argument] = tuple(encoding[part] for part in key.split(","))
        elif key == "shape":
            given[argument] = own_shape(encoding) or (1,) * rank
        elif key == "rank":
            given |= {argument: rank} if rank != 2 else {}
        elif key in _REQUIRED.get(name, ()) or not encoding.is_default(key):
            given[argument] = encoding[key]
    if encoding.kind == "padded_shared":
        cluster = cluster_of({name: encoding[name] for name in ("offset", "block")}, rank)
        if cluster is None:
            raise NotRepresentable("Gluon's padded layout gives each CTA one dense piece")
        given["cga_layout"] = tuple(cluster)
    if "block_rep_order" in given:
        module = "gl.nvidia.rubin."
    inner_rank = rank + (encoding.kind == "slice")
    listed = ", ".join(f"{key}={_text(value, inner_rank)}" for key, value in given.items())
    return f"{module}{name}({listed})"


def _text(value: Any, rank: int) -> str:
    if isinstance(value, Encoding):
        return call(value, rank)
    if isinstance(value, tuple):
        return f"[{', '.join(_text(item, rank) for item in value)}]"
    return f'"{value}"' if isinstance(value, str) else str(value)
