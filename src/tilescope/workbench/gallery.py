"""Things to open: the examples that the workbench starts with, and the catalogue."""

from itertools import groupby

from tilescope.core.gpus import TARGETS, target_named
from tilescope.jobs import catalog
from tilescope.jobs.catalog import CatalogEntry
from tilescope.workbench.sources import Json, Reader

_TRITON = """\
#mma = #ttg.nvidia_mma<{
  versionMajor = 2, versionMinor = 0,
  warpsPerCTA = [1, 2],
  instrShape = [16, 8]}>
tensor<16x16xf32, #mma>"""
_CK = """\
constexpr auto packs = make_naive_tensor_descriptor_packed(
  make_tuple(number<kRows>{}, number<4>{}, number<4>{}));
constexpr auto swizzled = transform_tensor_descriptor(packs,
  make_tuple(make_xor_transform(make_tuple(number<kRows>{}, number<4>{})),
             make_pass_through_transform(number<4>{})),
  make_tuple(sequence<0, 1>{}, sequence<2>{}),
  make_tuple(sequence<0, 1>{}, sequence<2>{}));
return transform_tensor_descriptor(swizzled,
  make_tuple(make_pass_through_transform(number<kRows>{}),
             make_merge_transform(make_tuple(number<4>{}, number<4>{}))),
  make_tuple(sequence<0>{}, sequence<1, 2>{}),
  make_tuple(sequence<0>{}, sequence<1>{}));"""
_SPEC = """\
Threads: [T,R] -> [Y,X]
T: [[0,2],[0,4],[1,0],[2,0],[4,0]]
R: [[0,1]]
Shared: [offset] -> [Y,X]
offset: [[0,1],[0,2],[0,4],[1,0],[2,2],[4,4]]
inv(Shared)(Threads)"""
_REPLICATED = """\
tensor<8x16xf16, #ttg.blocked<{
  sizePerThread = [1, 4],
  threadsPerWarp = [8, 4],
  warpsPerCTA = [2, 1],
  order = [1, 0]}>>"""
_CUBE = """\
tensor<4x8x8xf16, #ttg.blocked<{
  sizePerThread = [1, 1, 2],
  threadsPerWarp = [2, 4, 4],
  warpsPerCTA = [2, 2, 1],
  order = [2, 1, 0]}>>"""
_RANGES = {"row": "8", "col": "16"}

# The title, what it shows, the text and its options. The page opens on the first three.
_EXAMPLES: tuple[tuple[str, str, str, Json], ...] = (
    ("Triton MMA", "who holds an accumulator", _TRITON, {}),
    ("CuTe swizzle", "a tile that ldmatrix reads", "Sw<2,3,3> o (8,32):(32,1)", {"dtype": "f16"}),
    ("CK descriptor", "an xor chain", _CK, {"dtype": "f32", "defines": {"kRows": "8"}}),
    ("Bank conflict", "see Banks, then Fix", "(32,32):(32,1)", {"dtype": "f32"}),
    ("Replicated warps", "every element has two owners", _REPLICATED, {}),
    ("Composition", "threads to tile to memory", _SPEC, {}),
    ("Padded view", "masked elements", "tensor(4,6).permute(1,0).pad(((1,1),(0,2)))", {}),
    ("Index expression", "plain CUDA", "row * 16 + (col ^ row)", {"ranges": _RANGES}),
    ("Three dimensions", "try the 3D view", _CUBE, {}),
)  # fmt: skip
_OPENED = 3


def first_tabs() -> list[Json]:
    return [
        {"title": title, "titled_by": "gallery", "source": {"text": text, "options": options}}
        for title, _, text, options in _EXAMPLES[:_OPENED]
    ]


def gallery(_: Reader, request: Json) -> Json:
    query, architecture = (str(request.get(key) or "")[:200] for key in ("query", "architecture"))
    gpu = target_named(architecture) if architecture else None
    entries = [entry for entry in catalog.find(query, gpu) if entry.source]
    examples = [
        {"name": title, "description": about, "text": text, "options": options}
        for title, about, text, options in _EXAMPLES
        if not architecture and all(w in f"{title} {about}".lower() for w in query.lower().split())
    ]
    groups = [{"title": "Examples", "entries": examples}] * bool(examples)
    for kind, members in groupby(entries, lambda entry: entry.kind):
        listed = list(map(_entry, members))
        groups.append({"title": catalog.KINDS[kind], "entries": listed})
    architectures = [[target.name, target.family] for target in TARGETS]
    return {"groups": groups, "architectures": architectures}


def _entry(entry: CatalogEntry) -> Json:
    return {
        "name": entry.name,
        "description": entry.description,
        "architecture": entry.architecture + " and later" * entry.lasts,
        "text": entry.source,
        "options": dict(entry.options),
    }
