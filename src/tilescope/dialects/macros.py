"""What a compiler defines when it builds device code for a chip."""

from tilescope.core.gpus import Target
from tilescope.interpreter.reading import SharedReading

_OF_A_CHIP = (
    r"__(CUDA_ARCH|CUDACC|NVCC|HIPCC|HIP|HIP_DEVICE_COMPILE|HIP_PLATFORM_AMD|AMDGCN|AMDGPU)__"
    r"|__(gfx|GFX)\w+__|__CUDA_ARCH_(FEAT_SM\d+_ALL|(FAMILY_)?SPECIFIC__)"
)


def _of_nvcc(chip: int) -> dict[str, int]:
    """From Hopper on, with the chip's own features, as in sm_90a."""
    own = {
        f"__CUDA_ARCH_FEAT_SM{chip}_ALL": 1,
        **dict.fromkeys(["__CUDA_ARCH_SPECIFIC__", "__CUDA_ARCH_FAMILY_SPECIFIC__"], 10 * chip),
    }
    return {
        "__CUDA_ARCH__": 10 * chip,
        "__CUDACC__": 1,
        "__NVCC__": 1,
        **(own if chip >= 90 else {}),
    }


def reading_for(target: Target | None) -> SharedReading:
    if target is None:
        return SharedReading()
    if target.vendor == "nvidia":
        return SharedReading(_of_nvcc(int(target.name.removeprefix("sm_"))), _OF_A_CHIP)
    name, generation = target.name, target.name[:-2]
    # Composable Kernel adds the families in lower case, and counts gfx950 among gfx94.
    families = (name[:-1], generation, *["gfx94"] * (name == "gfx950"))
    compiler = ("HIPCC", "HIP", "HIP_DEVICE_COMPILE", "HIP_PLATFORM_AMD", "AMDGCN", "AMDGPU")
    macros = {f"__{each}__": 1 for each in (name, generation.upper(), *families, *compiler)}
    sizes = dict.fromkeys(
        ["__AMDGCN_WAVEFRONT_SIZE", "__AMDGCN_WAVEFRONT_SIZE__"], target.warp_size
    )
    return SharedReading(macros | sizes, _OF_A_CHIP)
