"""Triton's compiled kernels, in memory or in its cache."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from tilescope import limits
from tilescope.errors import Error, TooLarge
from tilescope.kernels.compiled import Compiled, KernelParameter, KnownLaunch, LoadOptions
from tilescope.kernels.inputs.assembly import load_assembly
from tilescope.kernels.inputs.files import read_text

HOW_TO_COMPILE = (
    "run it once and check its cache: `tilescope check ~/.triton/cache` (or $TRITON_CACHE_DIR)."
    " In Python, a launch returns the compiled kernel: ts.check(kernel[grid](...)). With no GPU,"
    " triton.compile(ASTSource(...), target=GPUTarget('cuda', 80, 32)) gives one too"
)
_ISAS: tuple[Literal["ptx", "amdgcn"], ...] = ("ptx", "amdgcn")
_FILE = re.compile(r'^[ \t]*+\.file\s+\d+\s+"([^"\n]*)"(?:[ \t]+"([^"\n]*)")?', re.M)


def cached_kernels(folder: Path) -> list[Path]:
    """The PTX and assembly files of a cache, of a folder of caches, or of one entry."""
    found: list[Path] = []
    for pattern in ("*", "*/*", "*/*/*", "*/*/*/*"):
        found = [path for isa in _ISAS for path in folder.glob(f"{pattern}.{isa}")]
        if len(found) > limits.CACHED_KERNELS:
            raise TooLarge(
                f"{folder} holds {len(found):,} kernels; the limit is {limits.CACHED_KERNELS:,}",
                hint="name one of the folders in it",
            )
        if found:
            return sorted(found)
    raise Error(
        f"{folder} holds no .ptx or .amdgcn file, so it is no Triton cache",
        hint="name a kernel's file, or the folder that Triton compiles into (~/.triton/cache)",
    )


def is_cached(name: str) -> bool:
    """Whether this file of PTX or assembly has Triton's files beside it."""
    path = Path(name)
    return bool(path.suffix) and all(path.with_suffix(s).is_file() for s in (".json", ".ttgir"))


def load_cached(path: Path, options: LoadOptions, text: str | None = None) -> Compiled:
    if not path.is_file():
        raise Error(f"{path} is not a file")
    isa = "amdgcn" if path.suffix == ".amdgcn" else "ptx"
    stages = {isa: read_text(path, options) if text is None else text}
    if path.with_suffix(".ttgir").is_file():
        stages["ttgir"] = read_text(path.with_suffix(".ttgir"), options)
    metadata: object = {}
    if (beside := path.with_suffix(".json")).is_file():
        try:
            metadata = json.loads(read_text(beside, options))
        except (ValueError, RecursionError):
            metadata = None
    if not isinstance(metadata, dict):
        raise Error(f"{beside} is not Triton's metadata: it holds no JSON object")
    compiled = _loaded(stages, metadata, str(path), options)
    return _with_sources(compiled, options, path.stat().st_mtime)


def load_compiled_kernel(kernel: Any, options: LoadOptions) -> Compiled:
    given = kernel.metadata
    metadata = given if isinstance(given, dict) else given._asdict()
    compiled = _loaded(kernel.asm, metadata, str(metadata.get("name", "")), options)
    files = [Path(file) for file in getattr(kernel, "metadata_group", {}).values()]
    written = min((file.stat().st_mtime for file in files if file.is_file()), default=0)
    return _with_sources(compiled, options, written)


def _with_sources(compiled: Compiled, options: LoadOptions, compiled_at: float) -> Compiled:
    """The Python files that it names, unless they have changed since and so have other lines."""
    sources = {}
    for folder, name in set(_FILE.findall(compiled.text)):
        path = Path(folder, name)
        with suppress(OSError, ValueError, Error):
            if path.suffix == ".py" and path.is_file() and path.stat().st_mtime <= compiled_at:
                sources[str(path)] = read_text(path, options)
    return replace(compiled, sources=sources)


def _loaded(
    stages: Mapping[str, str], metadata: Mapping[str, object], name: str, options: LoadOptions
) -> Compiled:
    if not (isa := next((isa for isa in _ISAS if isa in stages), None)):
        raise Error(f"{name} was compiled to neither PTX nor AMDGCN assembly")
    compiled = load_assembly(stages[isa], isa, name, options)
    ttgir = stages.get("ttgir")
    launch, parameters = _launch(metadata, compiled), _parameters(ttgir or "")
    kernels = tuple(replace(k, launch=launch, parameters=parameters) for k in compiled.kernels)
    return replace(compiled, kernels=kernels, ttgir=ttgir)


def _launch(metadata: Mapping[str, object], compiled: Compiled) -> KnownLaunch:
    warps, shared = metadata.get("num_warps"), metadata.get("shared")
    lanes = 32 if compiled.isa == "ptx" else metadata.get("warp_size")
    threads = warps * lanes if isinstance(warps, int) and isinstance(lanes, int) else 0
    return KnownLaunch(
        block=(threads, 1, 1) if 0 < threads <= 1024 else None,
        shared_bytes=shared if isinstance(shared, int) and shared >= 0 else None,
        origin="Triton's metadata",
    )


def _parameters(ttgir: str) -> tuple[KernelParameter, ...]:
    signature = re.search(r"tt\.func public @[^\n(]{1,500}\(([^\n]*)", ttgir)
    found = re.findall(r"%([\w.]+): ([^\s,<)]+(?:<[^\s%]*>)?)", signature[1] if signature else "")
    parameters = []
    for name, type_ in found:
        if "tensordesc" in type_:  # It becomes several parameters, so later positions are off.
            break
        pointee = re.fullmatch(r"!tt\.ptr<(.*)>", type_)
        unnamed = re.fullmatch(r"arg\d+", name)
        parameters.append(
            KernelParameter("" if unnamed else name, f"{pointee[1]}*" if pointee else type_)
        )
    return tuple(parameters)
