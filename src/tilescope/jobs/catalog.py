"""Everything that can be opened by name: instructions, atoms, named layouts, swizzles, targets.

>>> [entry.name for entry in find("ldmatrix.x4.trans")]
['SM75_U16x8_LDSM_T']

`parse(entry.source, **entry.options)` opens an entry; `read` does so where it has several layouts.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from tilescope import dialects
from tilescope.core.axes import shape_text
from tilescope.core.dtypes import find_dtype
from tilescope.core.gpus import TARGETS, Target, find_target, target_named
from tilescope.core.layout import Layout
from tilescope.dialects.amd import instructions as amd
from tilescope.dialects.cute.atoms import copy as copy_atoms
from tilescope.dialects.cute.atoms import mma as mma_atoms
from tilescope.dialects.cute.atoms.atom import CopyOperation
from tilescope.dialects.cutlass import classes as cutlass
from tilescope.dialects.document import Options
from tilescope.errors import Error

KINDS = {
    "mma": "Matrix instructions",
    "copy": "Copy instructions",
    "cutlass": "CUTLASS layouts",
    "swizzle": "Swizzled tiles",
    "target": "Targets",
}
_NEWEST = [gpu for gpu in TARGETS if gpu.vendor == "nvidia"][-1]
_PTX_FILLERS = ("sync", "aligned", "async", "row", "col", "shared", "m8n8", "b16")
_TYPES_OF_KIND = {"TF32": "tf32", "F16BF16": "f16 bf16", "S8": "i8 u8"}
_NARROW_FLOATS = "f8e4m3 f8e5m2 f6e2m3 f6e3m2 f4"
_PLURALS = {"mmas": "mma", "copies": "copy", "swizzles": "swizzle", "targets": "target"}
_LISTED_WIDTH = 128
"""The one N at which each wgmma family is listed. A search finds the others."""

_CUTLASS_EXAMPLES = {
    "ColumnMajorInterleaved": "4",
    "RowMajorInterleaved": "4",
    "TensorOpMultiplicand": "1,256 1,512 1,1024 4,64 4,128 4,256 8,32 8,64 8,128 16,32 16,64 "
    "32,16 32,32",
    "TensorOpMultiplicandCongruous": "16,64 32,32 64,16 128,4",
    "TensorOpMultiplicandCrosswise": "16,32 128,4",
}
_USUAL_ARGUMENTS = {"ElementSize": 16, "Crosswise": 64, "KBlock": 32}
_TCGEN05_TYPES = {
    "TF32": "tfloat32_t,tfloat32_t,float",
    "F16BF16": "half_t,half_t,float",
    "S8": "int8_t,int8_t,int32_t",
    "F8F6F4": "float_e4m3_t,float_e4m3_t,float",
    "MXF8F6F4": "float_e4m3_t,float_e4m3_t,float,float_ue8m0_t",
}
_FOUR_BIT_TYPES = "float_e2m1_t,float_e2m1_t,float,float_ue8m0_t"
# The bits of the swizzle, and the f16 elements in a row.
_SWIZZLES = ((1, 16), (2, 32), (3, 64))


class CatalogEntry(NamedTuple):
    kind: str
    """A key of `KINDS`."""
    name: str
    architecture: str
    """The GPUs that have it, or for NVIDIA the first; empty if any will do."""
    description: str
    source: str
    """The text that opens it. A target has none."""
    options: Mapping[str, str] = {}
    """Reading options, spelled as on the command line."""
    tags: str = ""
    """Further words that find it."""

    @property
    def gpus(self) -> list[Target]:
        """Every GPU that has it. What NVIDIA adds stays, but for the features of one family."""
        named = [target_named(name) for name in self.architecture.split()]
        if self.kind == "target" or (named and named[0].vendor != "nvidia"):
            return named
        if not named:
            return [gpu for gpu in TARGETS if self.kind == "swizzle" or gpu.vendor == "nvidia"]
        later = [gpu for gpu in TARGETS[TARGETS.index(named[0]) :] if gpu.vendor == "nvidia"]
        if self.description.startswith("wgmma") or "_S8_" in self.name:
            return named
        if self.description.startswith("tcgen05"):
            return [gpu for gpu in later if gpu.name.startswith("sm_10")]
        return later

    @property
    def lasts(self) -> bool:
        """Whether every GPU after its first has it too."""
        gpus = self.gpus
        return self.architecture.startswith("sm_") and len(gpus) > 1 and gpus[-1] is _NEWEST


def _product(shape: Sequence[int], a: object, b: object, c: object) -> str:
    return f"{shape_text(shape)}, {a} x {b} -> {c}"


def _nvidia_entry(
    name: str, sm: int, shape: Sequence[int], types: Sequence[str], about: str
) -> CatalogEntry:
    """`about` has a place for the product; `types` are the name's words for A, B and C."""
    description = about.format(_product(shape, *map(mma_atoms.element, types)))
    tags = "nvidia atom instruction m{}n{}k{}".format(*shape)
    return CatalogEntry("mma", name, f"sm_{sm}" if sm else "", description, name, tags=tags)


def _warp_entries() -> Iterator[CatalogEntry]:
    for name, (sm, shape, c, a, b, _) in mma_atoms.warp_names().items():
        yield _nvidia_entry(name, sm, list(map(int, shape.split("x"))), (a, b, c), "mma.sync {}")
    for name, (sizes, inputs, c) in mma_atoms.SCALAR.items():
        sm = 100 if name.startswith("SM100") else 0
        yield _nvidia_entry(name, sm, sizes, (inputs, inputs, c), "one thread, {}")


def _warpgroup_entries(every_width: bool) -> Iterator[CatalogEntry]:
    for form, (k, c, a, b) in mma_atoms.warpgroup_forms().items():
        about = f"wgmma {{}}, A in {'registers' if '_RS' in form else 'shared memory'}"
        about += "" if every_width else "; N from 8 to 256"
        for n in mma_atoms.warpgroup_widths(c) if every_width else [_LISTED_WIDTH]:
            yield _nvidia_entry(f"SM90_64x{n}x{k}_{form}", 90, (64, n, k), (a, b, c), about)


def _blackwell_entries() -> Iterator[CatalogEntry]:
    tags = "nvidia atom instruction"
    for name, kind in mma_atoms.tcgen05_names().items():
        m, types = 256 if "2x1SM" in name else 128, _TCGEN05_TYPES.get(kind, _FOUR_BIT_TYPES)
        about = f"tcgen05.mma of {'two CTAs' if m == 256 else 'one CTA'}; M and N are arguments"
        target = name[:5].replace("SM", "sm_")
        inputs = _TYPES_OF_KIND.get(kind, _NARROW_FLOATS if "F8" in kind else "f4")
        source = f"{name}<{types},{m},128>"
        yield CatalogEntry("mma", name, target, about, source, tags=f"{tags} umma {inputs}")
    for name, (k, bits) in mma_atoms.SM120.items():
        scaled = name.endswith("_VS")
        types = _FOUR_BIT_TYPES if bits == 4 else _TCGEN05_TYPES["MXF8F6F4" if scaled else "F8F6F4"]
        inputs = "4-bit" if bits == 4 else "4-, 6- or 8-bit"
        about = f"mma.sync 16x8x{k}, {inputs} floats" + ", block-scaled" * scaled
        words = f"{tags} m16n8k{k} {'f4' if bits == 4 else _NARROW_FLOATS}"
        yield CatalogEntry("mma", name, "sm_120", about, f"{name}<{types}>", tags=words)


def _amd_entries() -> Iterator[CatalogEntry]:
    for instruction in amd.INSTRUCTIONS:
        for name in dict.fromkeys(map(instruction.name, instruction.targets)):
            gpus = [gpu for gpu in instruction.targets if instruction.name(gpu) == name]
            shape = (instruction.side, instruction.side, instruction.k)
            types: list[object] = [instruction.dtype(operand, gpus[0]) for operand in "ABC"]
            if instruction.inputs == amd.MIXED:
                types[:2] = ["f8/f4"] * 2
            about = _product(shape, *types)
            about += f", {instruction.blocks} blocks" if instruction.blocks > 1 else ""
            about += ", wave32 or wave64" if instruction.kind == "wmma" else ""
            options = {"target": gpus[0]}
            yield CatalogEntry("mma", name, " ".join(gpus), about, name, options, "amd instruction")


def _copy_description(name: str, operation: CopyOperation) -> str:
    words = {"LDSM": "ldmatrix", "STSM": "stmatrix", "MOVM": "movmatrix", "Shuffle": "shuffle"}
    instruction = next((word for sign, word in words.items() if sign in name), "")
    bits = int(operation.layouts[2][1].size)
    if not instruction:
        return f"{bits // 8} bytes a thread" if bits > 1 else "one element, widened by cute::copy"
    count = bits // (64 if name.startswith("SM100_U8") and "LDSM" in name else 32)
    transposed = ".trans" * name.endswith("_T")
    form = f".x{count}{transposed}" if "SM_" in name else ""
    return f"{instruction}{form}, {bits // 8} bytes a thread"


def _copy_entries() -> Iterator[CatalogEntry]:
    tags = "nvidia atom instruction"
    types = {8: "uint8_t", 16: "half_t", 32: "float"}
    for name, operation in copy_atoms.copies().items():
        source = f"Copy_Atom<{name}, {types[operation.usual.bits]}>"
        about = _copy_description(name, operation)
        yield CatalogEntry("copy", name, operation.target or "", about, source, tags=tags)
    for name, (widths, target) in copy_atoms.PER_THREAD.items():
        sizes = " or ".join(str(bits // 8) for bits in widths)
        about = f"cp.async, {sizes} bytes a thread" if widths else "a plain copy of any width"
        source = f"Copy_Atom<{name}<uint128_t>, half_t>"
        yield CatalogEntry("copy", name, target or "", about, source, tags=tags)


def _cutlass_entries() -> Iterator[CatalogEntry]:
    for name, family in cutlass.FAMILIES.items():
        listed = [
            tuple(map(int, one.split(","))) for one in _CUTLASS_EXAMPLES.get(name, "").split()
        ]
        for arguments in listed or [tuple(_USUAL_ARGUMENTS[p] for p in family.parameters)]:
            named = cutlass.Named(name, arguments)
            side = max([64 if "Multiplicand" in name else 8, *arguments])
            shape = shape_text(
                [side, min(side, 64)] if named.ranks[0] == 2 else [4] * named.ranks[0]
            )
            first = "sm_70" if "Volta" in name else "sm_75" if "TensorOp" in name else ""
            target = "sm_80" if family.bits else first
            options = {"shape": shape}
            yield CatalogEntry(
                "cutlass", str(named), target, family.about, str(named), options, "layout"
            )


def _swizzle_entries() -> Iterator[CatalogEntry]:
    for bits, row in _SWIZZLES:
        source = f"Sw<{bits},3,3> o (8,{row}):({row},1)"
        about = f"f16 rows of {2 * row} bytes, conflict-free for ldmatrix"
        yield CatalogEntry(
            "swizzle", f"Sw<{bits},3,3>", "", about, source, {"dtype": "f16"}, "layout"
        )
    for major, contiguous in (("K", "K"), ("MN", "M or N")):
        for _, row in _SWIZZLES:
            name = f"GMMA::Layout_{major}_SW{2 * row}_Atom"
            about = f"{2 * row}-byte swizzle of wgmma, tcgen05 and TMA, {contiguous} contiguous"
            yield CatalogEntry(
                "swizzle", name, "sm_90", about, f"{name}<half_t>", tags="layout umma"
            )


def _target_entries() -> Iterator[CatalogEntry]:
    for target in TARGETS:
        about = (
            f"{target.family}, {target.warp_size} lanes; also {', '.join(target.aliases.split())}"
        )
        yield CatalogEntry("target", target.name, target.name, about, "", {"target": target.name})


@cache
def entries() -> tuple[CatalogEntry, ...]:
    """Every entry, grouped in the order of `KINDS`."""
    fma = "one thread's multiply-add"
    return (
        *_warp_entries(),
        CatalogEntry("mma", "UniversalFMA", "", fma, "UniversalFMA<float>", tags="nvidia atom"),
        *_warpgroup_entries(every_width=False),
        *_blackwell_entries(),
        *_amd_entries(),
        *_copy_entries(),
        *_cutlass_entries(),
        *_swizzle_entries(),
        *_target_entries(),
    )


def _matches(entry: CatalogEntry, word: str) -> bool:
    if (kind := _PLURALS.get(word, word)) in KINDS:
        return entry.kind == kind
    if find_target(word):
        return bool(entry.architecture and _meant(entry, word))
    vendors = (target_named(name).vendor for name in entry.architecture.split())
    searched = " ".join([entry.name, entry.description, entry.tags, *vendors]).lower()
    if "." not in word and (dtype := find_dtype(word)):
        spellings = (word, dtype.name, *["f8e5m2"] * (word in ("f8", "fp8")))
        return any(re.search(rf"(?<![a-z0-9]){re.escape(s)}(?!\d)", searched) for s in spellings)
    return word in searched or (len(word) > 4 and word.removesuffix("s") in searched.split())


def _meant(entry: CatalogEntry, word: str) -> list[Target]:
    """The entry's GPUs that a word names, by itself or by their family."""
    target = find_target(word)
    return [gpu for gpu in entry.gpus if gpu is target or gpu.family.lower() == word]


def _for_gpu(entry: CatalogEntry, gpu: Target | None) -> CatalogEntry:
    """What is found under a GPU opens for that GPU."""
    if (
        gpu is None
        or entry.kind == "target"
        or (gpu.name == entry.architecture and not entry.options)
    ):
        return entry
    return entry._replace(options={**entry.options, "target": gpu.name})


def _listed(words: Sequence[str]) -> list[CatalogEntry]:
    found = [entry for entry in entries() if all(_matches(entry, word) for word in words)]
    return found or [e for e in _warpgroup_entries(True) if all(_matches(e, w) for w in words)]


def _product_named(name: str, gpu: Target | None = None) -> list[Layout]:
    """A, B and C of the one instruction that `name` is read as, if it is."""
    try:
        document = dialects.read(name, Options(target=gpu))
        operands = [document.layouts[operand] for operand in "ABC"] if document.matmul else []
    except Error:
        return []
    return [] if any("taken as" in note for x in operands for note in x.notes) else operands


def _spelled(name: str) -> list[CatalogEntry]:
    """An entry for a whole PTX, builtin or intrinsic name."""
    if not (operands := _product_named(name)):
        return []
    a, b, c = operands
    gpus = [c.target] if c.target else []
    if c.target and c.target.vendor == "amd":
        gpus = [gpu for gpu in TARGETS if gpu.vendor == "amd" and _product_named(name, gpu)]
    about = _product([*c.out_sizes[-2:], a.out_sizes[-1]], a.dtype, b.dtype, c.dtype)
    about = "wgmma " * name.startswith("wgmma") + about
    return [CatalogEntry("mma", name, " ".join(map(str, gpus)), about, name)]


def _parts(word: str) -> list[str]:
    """The words in the start of a PTX or builtin name, as the entries spell them."""
    bare = re.sub(r"^(__builtin_amdgcn_|llvm\.amdgcn\.|rocdl\.)", "", word)
    parts = re.split(r"[._]|(?<=\d)(?=(?:bf|fp|f|iu|i|xf)\d+)", bare)
    return [part for part in parts if part and part not in _PTX_FILLERS] or ["amd"]


def find(query: str = "", gpu: Target | None = None) -> list[CatalogEntry]:
    """The entries that match every word of `query`: a kind, a GPU, a type, or part of a name or
    text. With `gpu`, only those that it has."""
    words = query.lower().split()
    gpus = [word for word in words if find_target(word)]
    others = [word for word in query.split() if word.lower() not in gpus]
    found = _listed(words)
    if not found and any("." in word or word.startswith("__") for word in others):
        parts = [part for word in others for part in _parts(word.lower())]
        found = (len(others) == 1 and _spelled(others[0])) or _listed(parts)
        found = [entry for entry in found if all(_matches(entry, word) for word in gpus)]
    if gpu:
        return [_for_gpu(entry, gpu) for entry in found if gpu in entry.gpus]
    return [_for_gpu(entry, _meant(entry, gpus[0])[0] if gpus else None) for entry in found]
