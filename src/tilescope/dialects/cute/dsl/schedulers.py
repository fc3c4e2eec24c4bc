"""The DSL's persistent tile schedulers. Of a tile, only that it has three indices is known."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from tilescope.dialects.cute.dsl.values import Functions
from tilescope.errors import CannotTell
from tilescope.interpreter.modules import imported
from tilescope.interpreter.values import symbolic, tolerant

_CLASS = r"(?:StaticPersistent(?:Runtime)?|ClcDynamicPersistent)TileScheduler\b"
_MENTION = re.compile(rf"(?<![\w.])(?=(\w++))(?:\w++\.){{0,4}}({_CLASS})")
_AT_RUN_TIME = "only the running kernel knows its scheduler's tile"


@dataclass(frozen=True)
class SchedulerClass:
    name: str


@dataclass(frozen=True)
class TileScheduler:
    pass


@dataclass(frozen=True)
class WorkTile:
    pass


def classes(texts: Sequence[str]) -> dict[str, SchedulerClass]:
    """None, if a text imports one of such a name from elsewhere: it may have other indices."""
    packages = {}
    for text in (text for text in texts if "TileScheduler" in text):
        modules = imported(text)
        for root, name in _MENTION.findall(text):
            if root in modules:
                packages[name, modules[root].partition(".")[0]] = SchedulerClass(name)
    is_vendors = all(package == "cutlass" for _, package in packages)
    return {each.name: each for each in packages.values() if is_vendors}


def _is_valid(_: WorkTile) -> NoReturn:
    raise CannotTell(_AT_RUN_TIME)


METHODS: dict[type, Functions] = {
    SchedulerClass: {"create": tolerant(lambda *_, **__: TileScheduler())},
    TileScheduler: dict.fromkeys(
        ["initial_work_tile_info", "get_current_work"], lambda _: WorkTile()
    ),
}
ATTRIBUTES: dict[type, Functions] = {
    WorkTile: {
        "tile_idx": symbolic(lambda _: tuple(CannotTell(_AT_RUN_TIME) for _ in "mnl")),
        "is_valid_tile": _is_valid,
    }
}
