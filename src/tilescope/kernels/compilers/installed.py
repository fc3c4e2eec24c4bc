"""Where the vendors' tools are. No vendor's package is imported to find out."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

INSTALL_CUDA = "pip install 'tilescope[cuda]'"


class NvrtcFiles(NamedTuple):
    libraries: tuple[Path, ...]
    """In the order in which they are loaded. NVRTC is the last."""
    include: tuple[Path, ...]


def _in_package(package: str, pattern: str) -> list[Path]:
    spec = find_spec(package)
    folders = (spec.submodule_search_locations or []) if spec else []
    return [path for folder in folders for path in sorted(Path(folder).glob(pattern))]


def nvrtc_files() -> NvrtcFiles | None:
    """Those of the `cuda` extra. NVRTC 13.0, which PyTorch brings, merges less than nvcc does."""
    for pattern in ("cu13/lib/libnvrtc.so.*", "cu13/bin/*/nvrtc64_*_0.dll"):
        for library in _in_package("nvidia", pattern):
            builtins = sorted(library.parent.glob("*nvrtc-builtins[.6]*"))
            old = any(path.name.endswith((".13.0", "_130.dll")) for path in builtins)
            include = _in_package("nvidia", "cu13/include")
            if include and not old:
                return NvrtcFiles((*builtins, library), (*include, *(p / "cccl" for p in include)))
    return None


def _in_toolkit(tool: str, variables: tuple[str, ...]) -> list[Path]:
    folders = [str(Path(home, "bin")) for name in variables if (home := os.environ.get(name))]
    found = [shutil.which(tool), *(shutil.which(tool, path=folder) for folder in folders)]
    return [Path(path).absolute() for path in found if path]


def cuda_tools(tool: str) -> list[Path]:
    """Every nvcc, ptxas or nvdisasm: the toolkit's, then those in wheels."""
    found = _in_toolkit(tool, ("CUDA_HOME", "CUDA_PATH"))
    if tool != "nvcc":
        found += _in_package("nvidia", f"*/bin/{tool}*")
        found += _in_package("triton", f"backends/nvidia/bin/{tool}*")
    return found


def hip_compiler() -> Path | None:
    """hipcc, or else the newest clang."""
    for tool in ("hipcc", "amdclang++", *(f"clang-{n}" for n in range(30, 16, -1)), "clang"):
        if found := _in_toolkit(tool, ("ROCM_PATH", "HIP_PATH")):
            return found[0]
    return None
