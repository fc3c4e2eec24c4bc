"""The comparison of the kernel checker with Nsight Compute, as far as it goes with no GPU."""

import json

import pytest

import tilescope as ts
from benchmarks.hardware import kernels
from tilescope.kernels.compilers import installed

COLUMNS = [f"{column}{end}" for column in kernels.COLUMNS.values() for end in ("", " Ideal")]
JOB = {
    "name": "k",
    "lines": [1, 3, 3, 4, 5],
    "checked": [
        (3, "shared", "store", 12, 8),
        (3, "global", "load", 32, 32),
        (4, "shared", "ldmatrix", 4, 4),
        (5, "global", "store", None, None),
    ],
}


def page(ldmatrix):
    rows = [
        ("S2R R0, SR_TID.X", 0, 0, 0, 0),
        ("@P0 LDGSTS.E.128 [R1], [R2.64]", 8, 4, 16, 16),
        ("LDGSTS.E.128 [R1+0x200], [R2.64]", 4, 4, 16, 16),
        ("LDSM.16.M88.4 R4, [R1]", ldmatrix, 4, 0, 0),
        ("STG.E [R2.64], R4", 0, 0, 9, 4),
    ]
    return [dict(zip(["Source", *COLUMNS], map(str, row), strict=True)) for row in rows]


def test_only_counted_lines_are_compared(capsys):
    assert kernels.compare(JOB, page(4)) == (3, 0)
    assert kernels.compare(JOB, page(32)) == (3, 1)
    assert capsys.readouterr().out == "k, line 4, shared ldmatrix: 32, checked 4\n"


def test_an_access_that_the_checker_missed_differs():
    assert kernels.compare(JOB | {"checked": JOB["checked"][:2]}, page(4)) == (4, 2)


@pytest.mark.slow
@pytest.mark.skipif(not installed.cuda_tools("ptxas"), reason="needs ptxas")
def test_a_launch_has_the_checkers_arguments_and_lines(tmp_path):
    (file,) = kernels.prepared(ts.check("examples/transpose.cu", target="sm_90"), tmp_path)
    job = json.loads(file.read_text())
    assert (job["block"], job["pointers"]) == ([32, 8, 1], [[0, 0], [1, 0]])
    assert job["arguments"][2] == (1024).to_bytes(4, "little").hex()
    assert {6, 9, 10} <= set(job["lines"])
