"""The GPUs, and the names that people call them.

>>> target_named("MI300X").name, target_named("sm_90a").warp_size
('gfx942', 32)
"""

import re
from typing import NamedTuple

from tilescope.errors import Error, did_you_mean, quoted


class Target(NamedTuple):
    name: str
    vendor: str
    family: str
    warp_size: int
    aliases: str

    def __str__(self) -> str:
        return self.name


TARGETS = (
    Target("sm_70", "nvidia", "Volta", 32, "volta v100 sm_72"),
    Target("sm_75", "nvidia", "Turing", 32, "turing t4"),
    Target("sm_80", "nvidia", "Ampere", 32, "ampere a100 a30"),
    Target("sm_86", "nvidia", "Ampere", 32, "a10 a40 rtx3090 sm_87"),
    Target("sm_89", "nvidia", "Ada", 32, "ada l4 l40 l40s rtx4090"),
    Target("sm_90", "nvidia", "Hopper", 32, "hopper h100 h200 h800 h20 gh200"),
    Target("sm_100", "nvidia", "Blackwell", 32, "blackwell b100 b200 gb200 sm_101 sm_110"),
    Target("sm_103", "nvidia", "Blackwell", 32, "b300 gb300"),
    Target("sm_120", "nvidia", "Blackwell", 32, "rtx5090 sm_121"),
    Target("gfx908", "amd", "CDNA1", 64, "cdna cdna1 mi100"),
    Target("gfx90a", "amd", "CDNA2", 64, "cdna2 mi200 mi210 mi250 mi250x"),
    Target("gfx942", "amd", "CDNA3", 64, "cdna3 mi300 mi300a mi300x mi325x gfx940 gfx941"),
    Target("gfx950", "amd", "CDNA4", 64, "cdna4 mi350 mi350x mi355 mi355x"),
    Target("gfx1100", "amd", "RDNA3", 32, "rdna3 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151"),
    Target("gfx1201", "amd", "RDNA4", 32, "rdna4 gfx1200"),
)


def _key(name: str) -> str:
    """One spelling for `sm_90a`, `SM90`, `cuda:90`, and for `hip:gfx942`, `gfx942:xnack-`."""
    bare = re.sub(r"[\s_-]", "", name.lower()).removeprefix("hip:").replace("cuda:", "sm")
    return re.sub(r"^(sm\d+)[af]$", r"\1", bare.partition(":")[0])


_BY_NAME = {
    _key(name): target for target in TARGETS for name in (target.name, *target.aliases.split())
}


def find_target(name: str) -> Target | None:
    return _BY_NAME.get(_key(name))


def target_named(target: object) -> Target:
    if isinstance(target, Target):
        return target
    if found := find_target(str(target)):
        return found
    names = [name for known in TARGETS for name in (known.name, *known.aliases.split())]
    hint = did_you_mean(str(target), names) or "`tilescope list targets` names them all"
    raise Error(f"{quoted(str(target))} is not a known GPU", hint=hint)
