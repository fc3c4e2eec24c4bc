"""The picture of a tensor comparison."""

import math

import numpy as np

from tilescope.core.axes import shape_text
from tilescope.jobs.draw.values import class_scene
from tilescope.render.scene import Scene
from tilescope.tensors.diff.compare import Diff
from tilescope.tensors.diff.tally import MAP_CLASSES
from tilescope.tensors.diff.tolerance import distance
from tilescope.tensors.tensor import Tensor


def mismatch_scene(found: Diff, tensors: tuple[Tensor, Tensor] | None = None) -> Scene:
    """Where the mismatches are. With `tensors`, each cell also carries its error and values."""
    tally = found._tally
    pooled = math.prod(tally.map_steps) > 1
    steps = enumerate(zip(tally.shape, tally.map_steps, strict=True))
    labels = None
    if tensors and not pooled:
        got, want = map(np.asarray, tensors)
        columns = [distance(got, want), got, want]
        labels = np.rec.fromarrays(columns, formats=None, names="error,got,want")
    return class_scene(
        tally.map,
        MAP_CLASSES[: max(int(tally.map.max(initial=0)), 1) + 1],
        title=f"{found.mismatches:,} of {found.elements:,} elements differ",
        ticks={f"dim{axis}": range(0, size, step) for axis, (size, step) in steps}
        if pooled
        else None,
        labels=labels,
        layout=None if pooled else found._layout,
        notes=[f"Each cell stands for {shape_text(tally.map_steps)} elements."] * pooled,
    )
