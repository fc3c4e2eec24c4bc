"""A layout in TileLang's terms: for each element in row-major order, its offset or its owners."""

import numpy as np

import tilescope as ts
from tilescope.core.views import kind_of


def places(layout):
    """Owners are [thread, register], in ascending order."""
    if kind_of(layout) != "distribution":
        return ts.storage(layout).table()[0].ravel().tolist()
    held = ts.distribution(layout)
    owners = [[] for _ in range(np.prod(held.out_sizes))]
    valid = held.valid()
    elements = np.ravel_multi_index([table[valid] for table in held.table()], held.out_sizes)
    for element, (register, lane, warp, _) in zip(
        elements, np.argwhere(valid).tolist(), strict=True
    ):
        owners[element].append([warp * held.inputs["lane"] + lane, register])
    return list(map(sorted, owners))
