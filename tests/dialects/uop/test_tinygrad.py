import random
from collections import Counter

import pytest
from support.random_functions import layout_and_rows
from support.uop_rows import assert_offsets, each_row, parsed, rows, values

import tilescope as ts
from tilescope.core.code import shortest_expressions
from tilescope.errors import Missing
from tilescope.ir.node import ONE, operation_count, toposort

KERNELS = {row["id"]: row["source"] for row in rows("kernels")}
BUFFER = "p = UOp(Ops.PARAM, dtypes.half, (UOp.const(64),), ParamArg(0, dtypes.half))\n"


@each_row("tinygrad")
def test_an_index_has_tinygrads_values(row):
    layout = parsed(row)
    assert list(layout.inputs) == list(row["ranges"])
    assert_offsets(layout, row, every=3)
    if row["kind"] != "render":
        assert len(toposort([ts.read(row["source"]).graph])) == row["nodes"]


def test_our_formulas_take_no_more_operations_in_all_than_tinygrads():
    layouts = [parsed(row) for row in rows("tinygrad")]
    ours = sum(operation_count(shortest_expressions(x)) + (x.mask is not ONE) for x in layouts)
    assert ours <= sum(row["simplified_ops"] for row in rows("tinygrad"))


@each_row("kernels")
def test_a_kernel_has_tinygrads_nodes_and_every_access_lowers(row):
    document = ts.read(row["source"])
    assert Counter(node.op for node in toposort([document.graph])) == row["ops"]
    stores = [layout for name, layout in document.layouts.items() if name.startswith("store")]
    assert len(stores) == row["ops"].get("STORE", 0)
    again = ts.read(ts.tree(document)).layouts
    assert list(again.values()) == list(document.layouts.values())


@each_row("kernels", lambda row: "repr" in row["kind"])
def test_a_reformatted_repr_is_the_same_graph(row):
    reformatted = row["source"].replace(", src=(", ",\n src = (")
    assert ts.read(reformatted).graph is ts.read(row["source"]).graph


def test_a_tensor_graph_is_its_chain():
    (row,) = (row for row in rows("movement") if row["id"] == "move-034")
    assert_offsets(ts.parse(KERNELS["tensor_graph"]), row)


def test_a_scheduled_load_is_masked():
    load = ts.read(KERNELS["transpose_pad"]).layouts["load_p1"]
    assert Counter(values(load)) == {None: 9, **dict.fromkeys(range(15), 1)}


def test_a_stores_gate_is_validity():
    store = ts.read(KERNELS["sum_shared_memory"]).layouts["store_p0"]
    assert [store(2, lane) for lane in (0, 1)] == [(2,), None]


def test_a_vector_access_has_an_axis_for_its_elements():
    store = ts.read(KERNELS["pool_lowered"]).layouts["store_p0"]
    assert (store.inputs, store(1, 3)) == ({"lidx0": 2, "element": 4}, (19,))


def test_a_local_id_that_an_access_ignores_still_numbers_the_lanes():
    text = BUFFER + "x = UOp.special(4, 'lidx0')\ny = UOp.special(8, 'lidx1')\n"
    load = ts.read(text + "p.index(x).store(p.index(y).load())").layouts["load_p0"]
    assert values(ts.distribution(load)) == [lane // 4 for lane in range(32)]
    assert "no lidx0" in ts.parse("(lidx1*2)", ranges={"lidx1": 4}).notes[0]


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("UOp.range(3, 0, dtype=dtypes.int) * (1 << 30)", [0, 2**30, -(2**31)]),
        ("(UOp.range(3, 0) * 200).cast(dtypes.uchar)", [0, 200, 144]),
        ("UOp.const(7) // (UOp.range(3, 0) - 1)", [-7, 0, 7]),
        ("UOp.const(7).alu(Ops.CMOD, UOp.range(3, 0))", [7, 0, 1]),
        ("UOp.range(UOp.variable('n', 1, 2), 0)", [None, 0, 0, None, None, 1]),
        ("UOp.variable('n', 0, 4, multiple_of=2)", [0, None, 2, None, 4]),
        ("r = UOp.range(3, 0)\nlog: step 4 (of\nr.valid(r != 1) + 5\nall done", [5, None, 7]),
        ("b7.reshape((2,2)).pad(((0, 2),(1, 3))).flip((0,))", [None, 2, 3, None, 0, 1]),
    ],
)  # fmt: skip
def test_tinygrads_own_meanings(text, want):
    assert values(ts.parse(text)) == want


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BUFFER + "ast = p.index(p.index(UOp.range(4, 0)).load().cast(dtypes.int))", "LOAD"),
        ("ast = UOp.range(4, 0).cast(dtypes.float).sqrt().cast(dtypes.int)", r"\[3\] SQRT"),
        ("ast = c7 + UOp.range(4, 0)", "'c7' is not defined"),
        ("ast = UOp.range(4, 0).realise()", "not a call"),
        ("ast = UOp.range(4, 0) + UOp.range(5, 0)", "also called r0"),
        ("UOp(Ops.ADD, dtypes.int, arg=None, src=(\n  UOp(Ops.CONST, dtypes.int, arg=4", "ends"),
    ],
)
def test_what_cannot_be_read_or_lowered_is_named(text, words):
    with pytest.raises(ts.Error, match=words) as refusal:
        list(ts.read(text).layouts.values())
    assert refusal.value.span


def test_render_text_asks_for_all_its_ranges():
    with pytest.raises(Missing) as refusal:
        ts.parse("(r1*6+r2+r0*24)", ranges={"r2": 6})
    assert (refusal.value.option, refusal.value.names) == ("ranges", ("r1", "r0"))


@pytest.mark.parametrize("space", ["", " "])
@pytest.mark.slow
def test_depth_is_no_limit(space):
    head = f"UOp(Ops.ADD, dtypes.weakint, arg=None, src{space}=(\n"
    leaf = "x0:=UOp(Ops.RANGE, dtypes.weakint, arg=(0, AxisType.WEAK), src=(\n"
    leaf += "UOp(Ops.CONST, dtypes.weakint, arg=3, src=()),)),"
    assert values(ts.parse(head * 3000 + leaf + "x0,))," * 2999 + "x0,))")) == [0, 3001, 6002]
    assert values(ts.parse("(" * 3000 + "r0" + "+1)" * 3000, ranges={"r0": 2})) == [3000, 3001]


@pytest.mark.parametrize("seed", range(60))
def test_what_we_write_reads_back(seed):
    layout, want = layout_and_rows(random.Random(seed))
    back = ts.parse(ts.convert(layout, "uop"))
    assert {point: back(*point) for point in want} == want


def test_hardware_axes_keep_their_roles():
    layout = ts.linear({"register": [[0, 1]], "lane": [[1, 0]], "warp": []}, {"y": 2, "x": 2})
    assert ts.equal(ts.convert(layout, "uop"), layout).status == "proved"
