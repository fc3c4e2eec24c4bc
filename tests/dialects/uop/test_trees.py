import json
import re
from pathlib import Path

import pytest
from support.uop_rows import assert_offsets, each_row, rows, values

import tilescope as ts
from tilescope import limits
from tilescope.ir.node import toposort, var
from tilescope.ir.tree import tree

EXAMPLE = Path(__file__).parents[3] / "examples/padded_copy.morok.txt"
TREES = {row["id"]: row["compact"] for row in rows("trees")}


def three_wide(text):
    def narrowed(indent):
        return re.sub(r"(...).", r"\1", indent[0].replace("── ", "─  "))

    return re.sub(r"(?m)^[│├└─ ]+", narrowed, text)


@each_row("trees", lambda row: row["kind"] != "quirk-custom")
def test_each_form_prints_the_other_as_morok_does(row):
    compact, full = (
        (three_wide(row[form]) if row["indent"] == 4 else row[form]).rstrip()
        for form in ("compact", "full")
    )
    assert ts.tree(ts.read(row["compact"]).graph, full=True) == full
    assert ts.tree(ts.read(row["full"]).graph) == compact
    root = ts.read(row["compact"]).graph
    assert ts.read(tree(root, unicode=False)).graph is root
    assert len(toposort([root])) == len(row["graph"])


@each_row("trees", lambda row: "offsets" in row)
def test_an_index_has_moroks_values(row):
    assert_offsets(ts.parse(row["compact"]), row)


def test_a_newline_in_custom_code_is_escaped():
    printed = ts.tree(TREES["tree-25"])
    assert "CUSTOM_I('a ? 'b' : c\\nd') : Scalar(Float32)" in printed
    assert ts.tree(printed) == printed


@pytest.mark.parametrize(
    ("name", "view"),
    [
        ("tree-11", "tensor(4, 6).T.reshape(3, 8)"),
        ("tree-12", "tensor(3, 4).pad(((1, 0), (0, 2))).shrink(((0, 3), (1, 6))).flip(0)"),
    ],
)
def test_a_movement_chain_is_a_view(name, view):
    assert values(ts.parse(TREES[name])) == values(ts.parse(view))


def test_a_kernel_has_a_layout_for_each_load_and_store():
    layouts = ts.read(TREES["tree-17"]).layouts
    assert list(layouts) == ["load_b1", "store_b0"]
    assert layouts["load_b1"](3, 2) == (3 * 8 + 2,)
    assert layouts["store_b0"](3, 2) == (2 * 4 + 3,)


def test_a_gate_is_validity_and_a_local_id_is_a_thread():
    layouts = ts.read(EXAMPLE.read_text("utf-8")).layouts
    assert values(layouts["load_b0"]) == [*range(30), None, None]
    assert ts.distribution(layouts["store_local0"])(0, 2, 0, 0) == (66,)


def test_a_variable_keeps_its_own_values():
    assert values(ts.parse(TREES["tree-03"])) == [None, *range(16, 129, 16)]
    assert values(ts.parse(TREES["tree-03"], defines={"n": 3})) == [48]


def test_trees_are_found_in_a_log():
    before = TREES["tree-04"].replace("[5]", "DEBUG schedule: ast=[5]", 1)
    document = ts.read(f"starting\n{before}then, after the rewrite:\n{TREES['tree-05']}done\n")
    assert [layout.inputs for layout in document.layouts.values()] == [
        {"r0": 4, "r1": 8},
        {"r0": 24},
    ]
    assert ts.tree(ts.tree(document)) == ts.tree(document)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda lines: lines[:3], "stops before its end"),
        (lambda lines: [*lines[:-1], "   └─ [9] → (see above)"], r"\[9\] is not in the text"),
        (lambda lines: [*lines[:-1], "   └─ [3] → (see above)"], "its own source"),
        (lambda lines: [*lines[:-1], "   └─ [2] INVALID : Scalar(Index)"], "printed twice"),
        (lambda lines: [*lines, lines[-1]], "out of place"),
        (lambda lines: lines[:-1], r"\[3\] RANGE\(R1, Loop\): it has 0 sources"),
        (lambda lines: [line.replace("Mul", "Pow") for line in lines], r"\[4\] Pow"),
        (lambda lines: [line.replace("Int(8)", "Float(8.0)") for line in lines], r"\[2\] CONST"),
    ],
)
def test_a_damaged_tree_is_refused_at_the_line(damage, words):
    with pytest.raises(ts.Error, match=words) as refusal:
        ts.parse("\n".join(damage(TREES["tree-04"].splitlines())))
    assert refusal.value.span


def test_the_full_tree_stops_at_its_limit_and_says_so(monkeypatch):
    monkeypatch.setattr(limits, "TREE_LINES", 50)
    node = var("x", 2)
    for _ in range(40):
        node = node + node
    lines = ts.tree(node, full=True).splitlines()
    assert len(lines) == 51
    assert "limit of 50 lines" in lines[-1]
    assert len(ts.tree(node).splitlines()) == 81


@pytest.mark.slow
def test_a_very_deep_tree_is_printed_in_pieces_that_read_back():
    node = x = var("x", 4)
    for _ in range(10_000):
        node = node + x
    text = ts.tree(node)
    assert max(map(len, text.splitlines())) < 200
    assert values(ts.parse(text)) == [0, 10_001, 20_002, 30_003]


def test_the_tree_of_a_layout_reads_back():
    layout = ts.parse("tensor(3, 5).T.flatten()[::-1].pad(((1, 1),))")
    assert values(ts.parse(ts.tree(layout))) == values(layout)


def test_the_command_prints_draws_and_lists(cli, tmp_path):
    assert cli("tree", EXAMPLE).out == EXAMPLE.read_text("utf-8")
    assert "see above" not in cli("tree", EXAMPLE, "--full").out
    assert cli("tree", EXAMPLE, "--name", "store_local0").out.startswith("[2] MUL : index 0..1023")
    assert json.loads(cli("tree", EXAMPLE, "--json").out)["nodes"][-1]["sources"] == [15]
    assert cli("tree", EXAMPLE, "-o", tmp_path / "graph.svg").status == 0
    assert (tmp_path / "graph.svg").read_text("utf-8").count("SPECIAL(") == 1
