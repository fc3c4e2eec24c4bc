"""Compare a partition, a slice or a fragment with what CuTe's C++ listed for it."""

import numpy as np

import tilescope as ts
from tilescope.dialects.cute.algebra.layout import domain_of
from tilescope.dialects.cute.algebra.tuples import text

THREADS = (0, 13, 37, 110)
INDICES = (1, 3)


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


def _sampled(layout, thread=0):
    """The outputs at the first point, at the last, and at one between."""
    lead = [thread] * ("thread" in layout.inputs)
    sizes = list(layout.inputs.values())[len(lead) :]
    count = int(np.prod(sizes))
    points = (np.unravel_index(i, sizes, order="F") for i in (0, count // 3, count - 1))
    return np.array([layout(*lead, *map(int, point)) for point in points])


def open_index_mismatch(case):
    """With no `k`, all threads must be off by one amount, and `k` is asked for only if not."""

    def samples(**defines):
        layout = ts.read(case["source"], defines=defines).layouts["t"]
        return np.concatenate([_sampled(layout, thread) for thread in THREADS])

    first, only_moved = samples(k=0), True
    for k, values in zip(INDICES, case["values"], strict=True):
        wanted = np.reshape(values, first.shape)
        if (samples(k=k) != wanted).any():
            return f"k = {k} differs: {case['source']}"
        only_moved &= len(np.unique(wanted - first, axis=0)) == 1
    try:
        shown = samples()
    except ts.Error as error:
        is_needed = not only_moved and "k has no value" in str(error)
        return "" if is_needed else f"{error}: {case['source']}"
    return "" if only_moved and (shown == first).all() else f"k is needed: {case['source']}"


def printed_mismatch(case):
    """The same for a printed layout, with its first value, its last, and one between."""
    layout = ts.read(case["source"]).layouts["t"]
    if (ours := text(layout.origin.form.layout)) != case["layout"]:
        return f"the layout is {ours}, not {case['layout']}: {case['source']}"
    values = _sampled(layout).ravel().tolist()
    return "" if values == case["values"] else f"{values} is not {case['values']}: {case['source']}"
