"""The four prints of triton-tensor-layout, in the forms of Triton's DumpLayoutTest.cpp."""

import numpy as np
import pytest

import tilescope as ts

SHARED = "#ttg.swizzled_shared<{vec = 2, perPhase = 1, maxPhase = 4, order = [1, 0]}>"
BLOCKED = (
    "#ttg.blocked<{sizePerThread = [1, 2], threadsPerWarp = [4, 8], warpsPerCTA = [2, 1], "
    "order = [1, 0]}>"
)
SHAPE = (8, 16)
CELLS = list(np.ndindex(SHAPE))


def stored_at(row, col):
    return row, col ^ row % 4 * 2


def grid(cells):
    rows = (",".join(cells[start : start + 16]) for start in range(0, len(cells), 16))
    return "[[" + "]\n[ ".join(rows) + "]]\n"


def register_line(warp, register):
    return ", ".join(f"({warp * 4 + n // 8},{n % 8 * 2 + register:2})" for n in range(32)) + "\n"


PRINTS = {
    "owners": (BLOCKED, grid([f"T{r * 8 + c // 2}:{c % 2}".rjust(6) for r, c in CELLS])),
    "registers": (
        BLOCKED,
        "".join(f"Warp{w}:\n{register_line(w, 0)}{register_line(w, 1)}" for w in range(2)),
    ),
    "memory": (SHARED, grid(["({}:{:2})".format(*stored_at(*cell)) for cell in CELLS])),
    "offsets": (
        SHARED,
        "Block: 0:\n"
        + "".join(
            "Offset: {} -> ({},{:2})\n".format(i, *stored_at(*c)) for i, c in enumerate(CELLS)
        ),
    ),
}


@pytest.mark.parametrize("name", PRINTS)
@pytest.mark.parametrize("titled", [False, True])
def test_each_print_gives_back_its_layout(name, titled, cli, tmp_path):
    layout, text = PRINTS[name]
    (tmp_path / "x.txt").write_text(f"Print layout attribute: {layout}\n" * titled + text)
    status, out, _ = cli("infer", tmp_path / "x.txt", "--to", "triton")
    assert status == 0
    assert ts.equal(*(ts.parse(one, shape=SHAPE) for one in (out, layout))).status == "proved"


@pytest.mark.parametrize("name", ["registers", "memory", "offsets"])
def test_a_print_with_a_line_missing_is_refused(name, cli, tmp_path):
    lines = PRINTS[name][1].splitlines(keepends=True)
    (tmp_path / "x.txt").write_text("".join(lines[:2] + lines[3:]))
    assert cli("infer", tmp_path / "x.txt").status == 2
