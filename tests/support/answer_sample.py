"""A sample of the vendors' answers. It needs only NumPy, so that it also runs under Pyodide."""

import json

import numpy as np

import tilescope as ts


def offsets(row):
    layout = ts.parse(row["source"], defines=row.get("defines"))
    pairs = zip(layout.table()[0].ravel().tolist(), np.ravel(layout.valid()), strict=True)
    return [offset if valid else None for offset, valid in pairs] == row["offsets"]


def bases(row):
    found = ts.parse(row["source"], shape=row["shape"]).bases
    return all(
        [list(b) for b in found[name]] == want for name, want in row["bases"].items() if want
    )


def wavefronts(row):
    found = ts.wavefronts(row["addresses"], row["bytes"], op=row["op"], target=row["arch"])
    return found == row["wavefronts"]


def best(row):
    accesses = [(op, ts.parse(row[op], shape=row["shape"])) for op in ("store", "load")]
    return ts.fix(accesses, dtype=row["dtype"], target=row["target"]).wavefronts <= row["best"]


def equal(row):
    verdict = ts.equal(*(ts.parse(row[key], shape=row["shape"]) for key in "ab"))
    return verdict.status == ("proved" if row["equal"] else "refuted")


CHECKS = {check.__name__: check for check in (offsets, bases, wavefronts, best, equal)}


def judged(rows):
    """The width of NumPy's default integer, and the rows that fail. Each is (key, row)."""
    failed = [row for key, row in json.loads(rows) if not CHECKS[key](row)]
    return json.dumps({"bits": 8 * np.arange(1).itemsize, "failed": failed})
