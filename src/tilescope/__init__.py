"""See, explain, check, fix and convert GPU tensor layouts."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tilescope.api.costs import banks, coalescing, conversion, fix, sectors, wavefronts
    from tilescope.api.kernels import check
    from tilescope.api.layouts import distribution, inverse, owners, parse, read, storage
    from tilescope.api.pictures import Picture, draw
    from tilescope.api.tensors import Tensor, diff, format_tensors
    from tilescope.api.translate import convert, equal, infer
    from tilescope.api.trees import tree
    from tilescope.api.viewer import visualize_layout, visualize_layouts
    from tilescope.core.layout import Layout, linear
    from tilescope.dialects.document import Document
    from tilescope.errors import Error, NotRepresentable, TooLarge
    from tilescope.ir.node import UOp

__all__ = [
    "Document", "Error", "Layout", "NotRepresentable", "Picture", "Tensor", "TooLarge", "UOp",
    "banks", "check", "coalescing", "conversion", "convert", "diff", "distribution", "draw",
    "equal", "fix", "format_tensors", "infer", "inverse", "linear", "owners", "parse", "read",
    "sectors", "storage", "tree", "visualize_layout", "visualize_layouts", "wavefronts",
]  # fmt: skip

# Each name is imported when first used, so that `tilescope --help` never waits for NumPy.
_HOMES = {
    "api.costs": "banks coalescing conversion fix sectors wavefronts",
    "api.kernels": "check",
    "api.layouts": "distribution inverse owners parse read storage",
    "api.pictures": "Picture draw",
    "api.tensors": "Tensor diff format_tensors",
    "api.translate": "convert equal infer",
    "api.trees": "tree",
    "api.viewer": "visualize_layout visualize_layouts",
    "core.layout": "Layout linear",
    "dialects.document": "Document",
    "errors": "Error NotRepresentable TooLarge",
    "ir.node": "UOp",
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names.split():
            globals()[name] = getattr(import_module(f"{__name__}.{home}"), name)
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
