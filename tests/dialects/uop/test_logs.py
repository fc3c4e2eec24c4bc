from pathlib import Path

import numpy as np
import pytest
from support.uop_rows import values

import tilescope as ts

DATA = Path(__file__).with_name("data")
LOG = (DATA / "three_kernels.log").read_bytes().decode()
ROWS = (DATA / "print_uops.txt").read_text()
PADDED = [None] * 64 + list(range(1024)) + [None] * 64


def padded_rows(layout):
    return np.array(values(layout)).reshape(64, 18).T.ravel().tolist()


def test_a_name_has_its_kernels_prefix_only_where_two_collide():
    layouts = ts.read(LOG).layouts
    assert set(layouts) == {"load_p2"} | {
        f"k{k}.{name}" for k in "123" for name in ("load_p1", "store_p0")
    }
    assert values(layouts["k1.load_p1"]) == np.arange(60).reshape(6, 10).T.ravel().tolist()
    assert values(layouts["load_p2"]) == list(range(35))
    assert padded_rows(layouts["k3.load_p1"]) == PADDED


def test_the_tree_of_a_log_gives_the_same_layouts():
    document = ts.read(LOG)
    assert dict(ts.read(ts.tree(document)).layouts) == dict(document.layouts)


@pytest.mark.parametrize("rate", ["00:00<?, ?it/s", "01:03<00:07,  0.27it/s"])
def test_a_graph_may_start_on_the_line_of_the_progress_bar(rate):
    text = f"\rcompiling:   0%|   | 0/1 [{rate}]c1 = UOp.range(3, 0)\nast = c1*2\n"
    assert values(ts.parse(text)) == [0, 2, 4]


def test_a_kernel_cut_short_borrows_nothing_from_the_one_before():
    with pytest.raises(ts.Error, match="'c3' is not defined"):
        ts.read(LOG.replace("c3 = UOp.range(5, 0, AxisType.WEAK)", ""))


def test_a_graph_that_a_later_statement_uses_is_no_kernel_of_its_own():
    assert values(ts.parse("ast = UOp.range(3, 0)\nast = ast*2")) == [0, 2, 4]


def test_kernels_keep_their_own_names_and_threads():
    kernel = """c1 = UOp(Ops.PARAM, dtypes.float, (UOp.const(64),), ParamArg(0, dtypes.float))
ast = c1.index(UOp.special({0}, 'lidx0')).store(1.0).sink(arg=KernelInfo(name='E\\x1b[90m_{0}'))
"""
    layouts = ts.read(kernel.format(32) + kernel.format(64) + kernel.format(32)).layouts
    assert {name: layout.inputs for name, layout in layouts.items()} == {
        "E_32.store_p0": {"lidx0": 32},
        "E_64.store_p0": {"lidx0": 64},
    }


def test_the_rows_of_print_uops():
    assert padded_rows(ts.read(ROWS).layouts["load_p1"]) == PADDED
    other = ROWS.replace("-64", "-32").replace("estimates=None", "estimates=UOp(Ops.NOOP)")
    assert "k2.load_p1" in ts.read(f"before\n{ROWS}\nafter\n{other}").layouts


def test_a_store_inside_an_if_is_gated():
    text = """0 Ops.CONST : dtypes.int [] 4
1 Ops.PARAM : dtypes.float ['4'] ParamArg(0, dtypes.float)
2 Ops.SPECIAL : dtypes.int ['4'] lidx0
3 Ops.CONST : dtypes.int [] 2
4 Ops.CMPLT : dtypes.bool [2, '2'] None
5 Ops.INDEX : dtypes.float [1, 2] None
6 Ops.IF : dtypes.void [4, 5] None
7 Ops.STORE : dtypes.void [5, '2'] None
8 Ops.ENDIF : dtypes.void [6] None
9 Ops.SINK : dtypes.void [7] None"""
    assert values(ts.parse(text)) == [0, 1, None, None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROWS.split("\n", 2)[2], "row 0 is missing"),
        ("\n".join(ROWS.splitlines()[:22]), "stop before their SINK"),
        (ROWS[: ROWS.index("[14, 15]") + 4], "cut short"),
        (ROWS.replace("[14, 15]", "[14, '--']"), "not among the rows"),
    ],
    ids=["start", "end", "row", "source"],
)
def test_rows_that_are_missing_are_refused(text, message):
    with pytest.raises(ts.Error, match=message):
        ts.read(text)
