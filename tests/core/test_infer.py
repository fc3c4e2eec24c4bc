import json
import random

import numpy as np
import pytest

import tilescope as ts
from tilescope.core.f2 import Subspace
from tilescope.core.fit import fit_strides
from tilescope.core.infer import infer_offsets

ROW, COL = np.indices((24, 32))
SWIZZLED = ROW * 32 + (COL ^ ROW % 4 * 8)
TABLES = {
    "(24,32):(33,1)": ROW * 33 + COL,
    "((3,8),(4,8)):((4,96),(1,12))": ROW % 3 * 4 + ROW // 3 * 96 + COL % 4 + COL // 4 * 12,
    "100 o (24,32):(-1,0)": 100 - ROW,
    "Sw<2,3,2> o (24,32):(32,1)": SWIZZLED,
    "Sw<2,3,2> o (16,32):(32,1)": SWIZZLED[:16],
}


@pytest.mark.parametrize("form", TABLES)
def test_the_structure_is_recovered(form):
    found = infer_offsets(TABLES[form])
    assert (found.form, found.breaks) == (form, [])
    assert np.array_equal(found.layout.table()[0], TABLES[form])


@pytest.mark.parametrize("form", TABLES)
def test_wrong_entries_are_named_and_never_called_a_fit(form):
    table = TABLES[form].copy()
    table[0, 0] += 7
    table[0, 1] = table[8, 16] = 9999
    found = infer_offsets(table)
    assert (found.form, found.breaks) == (form, [(0, 0), (0, 1), (8, 16)])
    with pytest.raises(ts.NotRepresentable, match=r"nearest.*\(8, 16\)"):
        ts.infer(table)


def test_padding_after_a_swizzle():
    table = SWIZZLED + SWIZZLED // 64 * 5
    assert np.array_equal(ts.infer(table).table()[0], table)


@pytest.mark.parametrize(
    "table",
    [np.random.default_rng(0).permutation(96), [], [1.5, 2], [[1, 2], [3]], ["a"], [np.nan]],
)
def test_what_is_no_layout_is_refused(table):
    with pytest.raises(ts.Error):
        ts.infer(table)


def random_matrix(rng, width):
    span, columns = Subspace(), []
    while len(columns) < width:
        if span.add(column := rng.randrange(1 << width)):
            columns.append([column])
    return ts.linear({"dim0": columns[:3], "dim1": columns[3:]}, {"offset": 1 << width})


def test_any_bijective_bit_matrix_is_strides_and_swizzles_and_can_be_inferred():
    rng = random.Random(0)
    for _ in range(15):
        layout = random_matrix(rng, 7)
        fit = fit_strides(layout.expressions[0], layout.variables)
        rebuilt = layout.derived(expressions=(fit.offset(layout.variables),))
        assert np.array_equal(rebuilt.table(), layout.table())
        assert ts.infer(layout.table()[0]).bases == layout.bases


PRINT_LAYOUT = """(_2,(_2,_2)):(_4,(_2,_1))
      0   1   2   3
    +---+---+---+---+
 0  | 0 | 2 | 1 | 3 |
    +---+---+---+---+
 1  | 4 | 6 | 5 | 7 |
    +---+---+---+---+
"""


def infer(cli, tmp_path, text, *flags):
    (tmp_path / "grid.txt").write_text(text)
    return cli("infer", tmp_path / "grid.txt", *flags)


def test_print_layout(cli, tmp_path):
    status, out, _ = infer(cli, tmp_path, PRINT_LAYOUT)
    assert (status, out.replace("_", "")) == (0, "(2,(2,2)):(4,(2,1))\n")
    status, out, _ = infer(cli, tmp_path, PRINT_LAYOUT.replace("| 5", "| 9"), "--json")
    assert (status, json.loads(out)["breaks"]) == (
        1,
        [{"index": [1, 2], "table": [9], "layout": [5]}],
    )


def owner_grid(owners):
    rows = [", ".join(owners(row, col) for col in range(16)) for row in range(4)]
    return "Print layout attribute: #blocked\n[[" + "]\n[".join(rows) + "]]\n"


def test_tritons_grid_of_owners_with_copies(cli, tmp_path):
    grid = owner_grid(lambda r, c: "|".join(f" T{w + r * 8 + c // 2}:{c % 2}" for w in (0, 32)))
    status, out, _ = infer(cli, tmp_path, grid)
    bases = ts.parse(out, shape=[4, 16]).bases
    assert (status, bases["register"], bases["warp"]) == (0, [[0, 1]], [[0, 0]])
    assert bases["lane"] == [[0, 2], [0, 4], [0, 8], [1, 0], [2, 0]]


def test_two_owners_exchanged_are_the_breaks(cli, tmp_path):
    grid = owner_grid(lambda r, c: f"T{r * 8 + c // 2}:{c % 2}")
    grid = grid.replace("T5:1", "x").replace("T20:0", "T5:1").replace("x", "T20:0")
    status, out, _ = infer(cli, tmp_path, grid, "--json")
    assert (status, [entry["index"] for entry in json.loads(out)["breaks"]]) == (
        1,
        [[5, 1], [20, 0]],
    )


def test_a_cut_grid_of_owners_is_refused(cli, tmp_path):
    grid = owner_grid(lambda r, c: f"T{r * 16 + c}:0")
    assert infer(cli, tmp_path, grid.replace("T17:0, ", "")).status == 2
    assert infer(cli, tmp_path, grid[:-30]).status == 2


def test_a_table_of_thread_numbers(cli, tmp_path):
    np.save(tmp_path / "threads.npy", np.arange(64).reshape(4, 16) // 2)
    status, out, _ = cli("infer", tmp_path / "threads.npy", "--owners", "--to", "triton")
    assert status == 0 and "sizePerThread = [1, 2], threadsPerWarp = [4, 8]" in out
