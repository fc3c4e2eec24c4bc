"""Order statistics. NumPy's own import its masked arrays, which takes as long as a small diff.

>>> median(np.array([4, 1, 9, 2])), quantile(np.array([4, 1, 9, 2]), 0.8)
(3.0, 4.0)
"""

import math

import numpy as np

from tilescope.ir.evaluate import Array


def median(values: Array) -> float:
    """NaN if there are no values. Among values, NaN counts as the greatest."""
    if not values.size:
        return math.nan
    middle = [(values.size - 1) // 2, values.size // 2]
    low, high = np.partition(values, middle, axis=None)[middle].tolist()
    return float(low / 2 + high / 2)


def quantile(values: Array, share: float) -> float:
    """The value whose rank is nearest to `share` of the way up."""
    rank = round(share * (values.size - 1))
    return float(np.partition(values, rank, axis=None)[rank])
