"""Compare a partition, a slice or a fragment with what CuTe's C++ listed for it."""

import numpy as np

import tilescope as ts
from tilescope.dialects.cute.algebra.layout import domain_of
from tilescope.dialects.cute.algebra.tuples import text

THREADS = (0, 13, 37, 110)


def _listed(tables):
    """In CuTe's order: the first mode is the fastest."""
    return np.stack([table.ravel(order="F") for table in tables], axis=1).ravel().tolist()


def mismatch(case):
    """What differs, given each thread in turn and then given none; empty if nothing does."""
    source = case["source"]
    for thread, wanted in zip(THREADS, case["tables"], strict=True):
        layout = ts.read(source, defines={"tid": thread}).layouts["t"]
        if (shape := text(domain_of(layout.origin.form).shape)) != case["shape"]:
            return f"the shape is {shape}, not {case['shape']}: {source}"
        if _listed(layout.table()) != wanted:
            return f"thread {thread} differs: {source}"
    if "tid %" in source.rpartition("auto t =")[2]:
        return ""
    layout = ts.read(source).layouts["t"]
    for thread, wanted in zip(THREADS, case["tables"], strict=True):
        count = layout.inputs.get("thread")
        if count and thread >= count and "tid %" not in source:
            continue
        if _listed([t[thread % count] if count else t for t in layout.table()]) != wanted:
            return f"thread {thread} of all differs: {source}"
    return ""


def printed_mismatch(case):
    """The same for a printed layout, with its first value, its last, and one between."""
    layout = ts.read(case["source"]).layouts["t"]
    if (ours := text(layout.origin.form.layout)) != case["layout"]:
        return f"the layout is {ours}, not {case['layout']}: {case['source']}"
    sizes = list(layout.inputs.values())
    count = int(np.prod(sizes))
    points = (np.unravel_index(i, sizes, order="F") for i in (0, count // 3, count - 1))
    values = [value for point in points for value in layout(*map(int, point))]
    return "" if values == case["values"] else f"{values} is not {case['values']}: {case['source']}"
