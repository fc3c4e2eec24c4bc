"""Text may be read from many threads at once."""

import ast
import gc
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tilescope as ts


@pytest.mark.slow
def test_python_is_parsed_from_threads():
    """Python 3.11's `ast.parse` fails if a collection lets another thread in while it runs."""

    def let_others_in(phase, info):
        if sys._getframe(1).f_code is ast.parse.__code__:
            time.sleep(0.002)

    def last_offset(n, depth=0):
        if depth < n % 7:  # The fault needs stacks of different depths.
            return last_offset(n, depth + 1)
        return ts.parse(" + ".join([f"i * {n}"] * 30), ranges={"i": 4}, dialect="python")(3)

    threshold = gc.get_threshold()
    gc.set_threshold(50, 10**6, 10**6)
    gc.callbacks.append(let_others_in)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(last_offset, range(1, 9)))
    finally:
        gc.callbacks.remove(let_others_in)
        gc.set_threshold(*threshold)
    assert found == [(90 * n,) for n in range(1, 9)]
