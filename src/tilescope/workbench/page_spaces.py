"""What "Go to" can be asked about a scene: the spaces of `tilescope where`, over its root."""

import math
from collections.abc import Callable

from tilescope.core.axes import Axis
from tilescope.core.layout import Layout
from tilescope.core.views import kind_of, storage
from tilescope.jobs.question import Space, Spaces, spaces_of
from tilescope.render.scene import Scene, identity

_MOVED_VALUES = 1 << 18
"""More than any shared memory holds. The owners in a larger tile can take megabytes to list."""


def is_held(scene: Scene) -> bool:
    """Whether it is rooted at a tensor's elements, and has a distribution that says who holds each.

    An element may have several owners, so the spaces of such a layout stay over its own inputs.
    """
    layout = scene.layout
    return layout is not None and layout.in_axes != scene.axes and kind_of(layout) == "distribution"


def holders_of(scene: Scene) -> Layout | None:
    """The distribution that knows every owner of the elements at which a scene is rooted."""
    return scene.layout if is_held(scene) else _movers(scene)


def _movers(scene: Scene) -> Layout | None:
    cells = math.prod(axis.size for axis in scene.axes)
    if scene.threads is None or max(scene.threads.points, cells) > _MOVED_VALUES:
        return None
    # The page repeats a smaller layout over a tensor, but an access happens only once.
    return scene.threads.derived(out_axes=scene.axes)


def moved(spaces: Spaces, move: Callable[[Layout], Layout]) -> Spaces:
    """The same spaces over another root."""
    return spaces._replace(every=tuple(s._replace(layout=move(s.layout)) for s in spaces.every))


def scene_spaces(scene: Scene, own: Spaces | None = None) -> Spaces:
    """`own` are those of the layout that the scene is a view of. Its other fields come last."""
    spaces = own or _layout_spaces(scene)
    if (movers := _movers(scene)) is not None:
        hardware = (s for s in spaces_of(movers).every if s.kind in ("lanes", "threads"))
        spaces = spaces._replace(every=(*spaces.every, *hardware))
    if not (fields := [field for field in scene.fields if field.name not in spaces.names]):
        return spaces
    axes = tuple(Axis(field.name, field.size) for field in fields)
    others = Layout(scene.axes, axes, tuple(field.value for field in fields))
    return spaces._replace(every=(*spaces.every, Space(others, "fields")))


def _layout_spaces(scene: Scene) -> Spaces:
    layout, grid = scene.layout, Space(identity(scene.axes), "inputs")
    if layout is None:
        return Spaces((grid,), 0)
    if layout.in_axes == scene.axes:
        return spaces_of(layout)
    if is_held(scene):
        return Spaces((grid, *spaces_of(layout).every), 0)
    stored = storage(layout)
    last = [axis.variable for axis in scene.axes[len(scene.axes) - len(stored.in_axes) :]]
    spaces = moved(spaces_of(stored), lambda space: space.reindexed(scene.axes, last))
    return Spaces((grid, *spaces.every), 0)
