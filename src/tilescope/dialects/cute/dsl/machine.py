"""What DSL text can ask about its GPU, and about the thread that runs it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from tilescope.dialects.cute.dsl.values import Functions, expected
from tilescope.dialects.document import Options
from tilescope.errors import CannotTell, Missing
from tilescope.interpreter.values import Free, tolerant

_BY_AXIS = {
    "thread_idx": "threadIdx",
    "block_idx": "blockIdx",
    "block_dim": "blockDim",
    "grid_dim": "gridDim",
    "cluster_idx": "clusterIdx",
    "cluster_dim": "clusterDim",
    "block_in_cluster_idx": "blockInClusterIdx",
}
_RUN_TIME = ("warp_idx", "lane_idx", "block_idx_in_cluster")
_SHARED_KIB = {"sm_80": 164, "sm_86": 100, "sm_89": 100, "sm_120": 100} | dict.fromkeys(
    ["sm_90", "sm_100", "sm_103"], 228
)
_OF_DEVICE: Functions = {
    "properties": lambda arch: arch,
    "capability": lambda arch: divmod(arch.number, 10),
}


@dataclass(frozen=True)
class Arch:
    """From sm_90 on, a target has the suffix `a`, as it does when the DSL finds the GPU itself."""

    number: int
    suffix: str

    def is_family_of(self, other: Any) -> bool:
        first = expected(Arch, other).number
        return bool(self.suffix) and first <= self.number and first // 10 == self.number // 10


def arch_named(name: str) -> Arch | None:
    found = re.fullmatch(r"(?:Arch\.)?sm_(\d{2,3})([af]?)", name)
    return Arch(int(found[1]), found[2]) if found else None


def _arch(options: Options) -> Arch:
    if not options.target or not options.target.name.startswith("sm_"):
        message = "this depends on which NVIDIA GPU it is for"
        raise Missing(message, hint="name it, as in --target sm_100", option="target")
    number = int(options.target.name[3:])
    return Arch(number, "a" * (number >= 90))


def _device(options: Options, form: Callable[[Arch], Any], device: Any = None) -> Any:
    """Whichever device the text asks torch about is the target."""
    return form(_arch(options))


def _capacity(options: Options, compute_capability: Any = None) -> int:
    """The shared memory of a multiprocessor, less the KiB that the driver keeps."""
    name = compute_capability or f"sm_{_arch(options).number}"
    if name not in _SHARED_KIB:
        raise CannotTell(f"the capacity of shared memory on {name} is not known")
    return (_SHARED_KIB[name] - 1) * 1024


def _tmem_columns(compute_capability: Any) -> int:
    if compute_capability not in ("sm_100", "sm_103"):
        raise CannotTell(f"the size of tensor memory on {compute_capability} is not known")
    return 512


def _index(options: Options, name: str) -> Any:
    """`thread_idx()` and its kin. One that is not given is asked for where it matters."""
    given = options.defines.get(name)
    return given if isinstance(given, int) else Free((name,))


def _indices(options: Options, name: str) -> tuple[Any, ...]:
    return tuple(_index(options, f"{name}.{axis}") for axis in "xyz")


def functions(options: Options) -> Functions:
    return {
        "get_smem_capacity_in_bytes": partial(_capacity, options),
        "get_max_tmem_alloc_cols": _tmem_columns,
        **{f"{x}._get_dsl": partial(_arch, options) for x in ("BaseDSL", "CuTeDSL")},
        "torch.cuda.is_available": lambda: bool(_arch(options)),
        **{
            f"torch.cuda.get_device_{what}": tolerant(partial(_device, options, form))
            for what, form in _OF_DEVICE.items()
        },
        **{call: partial(_indices, options, name) for call, name in _BY_AXIS.items()},
        **{name: partial(_index, options, name) for name in _RUN_TIME},
    }


METHODS: dict[type, Functions] = {
    Arch: {"get_arch_enum": lambda arch: arch, "is_family_of": Arch.is_family_of}
}
ATTRIBUTES: dict[type, Functions] = {
    Arch: {
        "major": lambda arch: arch.number // 10,
        "minor": lambda arch: arch.number % 10,
        "shared_memory_per_block_optin": lambda arch: _capacity(Options(), f"sm_{arch.number}"),
    }
}
