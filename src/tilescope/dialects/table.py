"""What the rest of the product knows of each dialect. A new dialect is a folder and a row."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple


class Dialect(NamedTuple):
    name: str
    title: str
    rank: int | None = None
    """Its place in the order of detection: from the most distinctive signs to the least."""
    writes: bool = False
    styles: Mapping[str, str] = MappingProxyType({})
    """Other ways to write it, with their titles."""
    plain: bool = False
    """It writes the function as it stands, and does not say which way it points."""
    fits_to_shape: bool = False
    """Its layouts take the shape that they are given, and have none of their own."""
    live: tuple[str, ...] = ()
    """The Python packages whose objects it reads."""
    uses: tuple[str, ...] = ()
    """The dialects that it may import."""
    answers_in: str | None = None
    """What its users write their shared layouts in, if it cannot be written itself."""
    vendor: str | None = None
    """Whose GPUs its users have, where the notation tells."""
    folder: str | None = None
    """Of a dialect that shares one."""
    aligns_vectors: bool = True
    """Its compiler narrows a vector that padding would misalign."""
    by_name: bool = True
    """`--dialect` takes it."""
    yields: bool = False
    """Its text comes amid logs and code of other dialects, which keep whatever they can read."""
    in_cuda: bool = False
    """Its text comes in CUDA or HIP files, whose `__shared__` arrays are listed with it."""
    instructions: str = ""
    """If an MMA or a copy is listed as its operands once it has values: their usual names."""


# In the order that help texts and menus show.
DIALECTS = {dialect.name: dialect for dialect in (
    Dialect("triton", "Triton", 20, writes=True, fits_to_shape=True, live=("triton",),
            aligns_vectors=False),
    Dialect("gluon", "Gluon", 30, writes=True, fits_to_shape=True, uses=("triton",),
            aligns_vectors=False),
    Dialect("spec", "Spec", 40, writes=True, uses=("triton",)),
    Dialect("cute", "CuTe", 70, writes=True, styles={"cpp": "CuTe C++ type"},
            live=("pycute", "tensor_layouts", "cutlass"), in_cuda=True,
            instructions=r"(?i)mma|copy|atom|tma"),
    Dialect("cutlass", "CUTLASS", 80, answers_in="cute", in_cuda=True),
    Dialect("ck", "Composable Kernel", 50, writes=True, vendor="amd", uses=("amd",),
            in_cuda=True),
    Dialect("amd", "AMD matrix instruction", 60, answers_in="ck", vendor="amd", by_name=False,
            in_cuda=True),
    Dialect("strided", "Strided view", 90, writes=True, live=("numpy", "torch"), in_cuda=True),
    Dialect("uop", "UOp tree", 10, writes=True, plain=True, live=("tinygrad",), uses=("strided",)),
    Dialect("tilelang", "TileLang", 130, writes=True, live=("tilelang",), yields=True),
    Dialect("tma", "TMA descriptor", 120, answers_in="cute", vendor="nvidia", yields=True,
            in_cuda=True),
    Dialect("xla", "XLA", 140, answers_in="python", yields=True),
    Dialect("iree", "IREE", 110, yields=True),
    Dialect("expression", "Index expression", 100, answers_in="python", by_name=False),
    Dialect("python", "Python function", writes=True, plain=True, folder="expression"),
    Dialect("c", "C function", writes=True, plain=True, folder="expression"),
)}  # fmt: skip

READABLE = tuple(name for name, dialect in DIALECTS.items() if dialect.by_name)
WRITABLE = tuple(name for name, dialect in DIALECTS.items() if dialect.writes)
DETECTED = tuple(name for _, name in sorted((d.rank, d.name) for d in DIALECTS.values() if d.rank))
LIVE = {package: dialect for dialect in DIALECTS.values() for package in dialect.live}
