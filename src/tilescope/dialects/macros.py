"""What a compiler defines when it builds device code for a chip."""

from tilescope.core.gpus import Target
from tilescope.interpreter.reading import SharedReading

_OF_A_CHIP = (
    r"__(CUDA_ARCH|CUDACC|NVCC|HIPCC|HIP|HIP_DEVICE_COMPILE|HIP_PLATFORM_AMD|AMDGCN|AMDGPU)__"
    r"|__(gfx|GFX)\w+__"
)


def reading_for(target: Target | None) -> SharedReading:
    if target is None:
        return SharedReading()
    if target.vendor == "nvidia":
        architecture = 10 * int(target.name.removeprefix("sm_"))
        return SharedReading(
            {"__CUDA_ARCH__": architecture, "__CUDACC__": 1, "__NVCC__": 1}, _OF_A_CHIP
        )
    name, generation = target.name, target.name[:-2]
    # Composable Kernel adds the families in lower case, and counts gfx950 among gfx94.
    families = (name[:-1], generation, *["gfx94"] * (name == "gfx950"))
    compiler = ("HIPCC", "HIP", "HIP_DEVICE_COMPILE", "HIP_PLATFORM_AMD", "AMDGCN", "AMDGPU")
    macros = {f"__{each}__": 1 for each in (name, generation.upper(), *families, *compiler)}
    sizes = dict.fromkeys(
        ["__AMDGCN_WAVEFRONT_SIZE", "__AMDGCN_WAVEFRONT_SIZE__"], target.warp_size
    )
    return SharedReading(macros | sizes, _OF_A_CHIP)
