"""The macros by which CUTLASS's headers say what the compiler and the chip can do."""

from tilescope.core.gpus import Target
from tilescope.syntax.cpp.preprocess import Conditions

_NEWEST = 120
# What cutlass/arch/config.h defines under a current nvcc. Examples stand wholly inside these.
_SUPPORTED = {
    f"CUTLASS_ARCH_MMA_{feature}_SUPPORTED": 1
    for sm in (90, 100, 103, 110, 120, 121)
    for feature in (f"SM{sm}", "SPARSE_SM90", "MODIFIABLE_TMA_SM90")
}
_OF_CUTE = {
    (75, _NEWEST): "MMA_SM75",
    (80, _NEWEST): "MMA_SM80 CP_ASYNC_SM80",
    (90, _NEWEST): "MMA_SM90 TMA_SM90 STSM_SM90 CLUSTER_SM90 ELECT_ONE_SM90",
    (90, 90): "MMA_SM90A",
    (100, 103): """TMA_SM100 FLOAT2_MATH TCGEN05_TMEM TCGEN05_F16F32_MMA TCGEN05_TF32_MMA
        TCGEN05_MXF4_MMA TCGEN05_MXF4NVF4_MMA TCGEN05_MXF8F6F4_MMA""",
    (100, _NEWEST): "LDSM_SM100A STSM_SM100A",
    (120, 120): "MMA_SM120 TMA_SM120 F8F6F4_MMA MXF8F6F4_MMA",
}
CHIPS = {
    **{f"CUTE_ARCH_{x}_ENABLED": chips for chips, names in _OF_CUTE.items() for x in names.split()},
    **{
        f"CUTLASS_ARCH_MMA_SM{sm}{variant}_ENABLED": (sm, sm)
        for sm in (90, 100, 103, 120)
        for variant in ("", "A")
    },
    "CUTE_ARCH_LDSM_SM75_ACTIVATED": (75, _NEWEST),
    "CUTLASS_ARCH_CLC_ENABLED": (100, _NEWEST),
}
"""The first and the last chip for which each macro is defined."""


def conditions_for(target: Target | None) -> Conditions:
    if not (target and target.vendor == "nvidia"):
        return Conditions(dict(_SUPPORTED))
    chip = int(target.name.removeprefix("sm_"))
    enabled = {name: 1 for name, (first, last) in CHIPS.items() if first <= chip <= last}
    return Conditions(_SUPPORTED | enabled, "|".join(CHIPS))
