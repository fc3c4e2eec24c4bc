"""Could scattered faults have fallen into this pattern by luck?"""

import math

_LOG_RISK = math.log(1e-5)


def is_significant(mismatches: int, share: float, patterns: float) -> bool:
    """Whether `mismatches` all inside a `share` of the tensor is too unlikely to be luck.

    `patterns` is how many such parts we looked through: the more, the likelier that one fits.
    """
    if not 0 < share < 1:
        return False
    return mismatches * math.log(share) + math.log(patterns) < _LOG_RISK
