"""Banks, Fix, Compare and Copy as."""

import re

import pytest
from support.browser import example
from support.samples import BLOCKED, MMA, SWIZZLE

import tilescope as ts
from tilescope.workbench import banks
from tilescope.workbench.sources import Reader

ROW_MAJOR = "(32,32):(32,1)"
TRITON = "#ttg.swizzled_shared<{vec = 4, perPhase = 1, maxPhase = 4, order = [1, 0]}>"


def ringed(bench, title):
    cells = bench.page.evaluate(
        "(title) => app.ringsFor(app.stage.cards.find((c) => c.title === title).panel)[0].cells",
        title,
    )
    return set(map(tuple, cells))


@pytest.mark.parametrize("way", ["view", "offline"])
@pytest.mark.browser
def test_step_through_a_conflict_and_fix_it(way, request):
    bench = request.getfixturevalue(way)(ROW_MAJOR, dtype="f32")
    bench.tool("Banks")
    bench.click("columns")
    block = {(row, col) for row in range(8) for col in range(4)}
    assert bench.lit("tensor") == ringed(bench, "tensor") == block
    assert "lanes 0–7: 8 passes" in bench.text(".group")
    bench.hover("tensor", (5, 19))
    assert bench.readout()["here"] == {"byte": str(4 * (5 * 32 + 19)), "bank": "19"}
    bench.click("Next group")
    assert bench.lit("tensor") == {(row + 8, col) for row, col in block}
    bench.click("Next instruction")
    assert bench.lit("tensor") == {(row + 8, col + 4) for row, col in block}
    bench.click("Fix")
    assert bench.titles() == ["before", "after"]
    assert (ringed(bench, "before"), ringed(bench, "after")) == (block, set())
    assert bench.lit("after") == block
    assert len({bench.colors("after")[row][col] for row, col in block}) == 32
    fixed = ts.parse(bench.text(".snippet pre"))
    assert len({fixed(*cell)[0] % 32 for cell in block}) == 32


def test_a_kernel_lists_its_accesses_and_is_fixed_in_triton(view):
    bench = view(example("transpose_sm80.ttgir"))
    bench.tool("Banks")
    assert bench.text(".access .pill").splitlines() == ["32-way", "no conflict"]
    assert bench.lit("memory") == {(row, 0) for row in range(32)}
    bench.click("Fix")
    assert bench.text(".snippet pre").startswith("#ttg.")
    assert "1 pass" in bench.text(".group").split("after")[1]


def test_the_fix_of_each_conflict_of_a_kernel_is_that_of_the_command(cli):
    text = re.sub(r"maxPhase = \d+", "maxPhase = 1", example("matmul_sm80.ttgir"))
    reader, request = Reader({}), {"source": {"text": text}}
    accesses = banks.banks(reader, request)["accesses"]
    codes = {
        (access["cost"]["instruction"], banks.fix(reader, {**request, "access": i})["code"])
        for i, access in enumerate(accesses)
        if access["fixable"]
    }
    of_a, of_b = re.findall(r"#ttg\.\w+<.*>", cli("fix", text).out)[:2]
    assert {code for _, code in codes} == {of_a, of_b}
    assert len(codes) == 2


def test_the_users_own_access_is_counted_as_the_library_counts_it(view):
    memory = "(16,64):(64,1)"
    bench = view(memory, dtype="f32")
    bench.tool("Banks")
    bench.fill("Your own access", BLOCKED)
    cost = ts.banks(
        ts.parse(BLOCKED, shape="16x64"), memory, dtype="f32", op="load", target="sm_80"
    )
    assert cost.ways > 1
    assert f"{cost.wavefronts} wavefronts, ideal {cost.ideal}" in bench.text(".finding")


def test_compare_proves_or_maps_the_difference(view):
    bench = view(SWIZZLE)
    bench.tool("Compare")
    bench.fill("Other layout", TRITON)
    assert (bench.text(".verdict .pill"), bench.titles()) == ("Equal", ["first", "second"])
    other = TRITON.replace("perPhase = 1", "perPhase = 2")
    bench.fill("Other layout", other)
    assert bench.text(".verdict .pill") == "Different"
    first, second = ts.parse(SWIZZLE), ts.storage(ts.parse(other, shape="8x16"))
    marks = bench.colors("difference")
    assert [row[6] != marks[0][6] for row in marks] == [
        first(row, 6) != second(row, 6) for row in range(8)
    ]
    bench.hover("first", (3, 5))
    assert bench.readout()["second: memory"] == {"offset": str(*second(3, 5))}
    bench.fill("Other layout", TRITON.replace("vec", "vex"))
    assert bench.text(".brief mark") == "vex = 4"


def test_copy_as_writes_other_dialects_or_says_why_not(view):
    bench = view(SWIZZLE)
    bench.click("Copy as")
    assert bench.copy("Copy as Triton") == TRITON
    assert "Strided view" in bench.text(".copy.refused h3")


def test_the_python_call_opens_the_same_view(view, servers, monkeypatch):
    bench = view(MMA, name='a "name"')
    bench.choose("Hue", "lane")
    bench.fill("Hue to", "0.4")
    bench.go("0:4,2")
    bench.click("Zoom into hardware")
    bench.tool("Compare")
    bench.fill("Other layout", BLOCKED)
    bench.click("Hide second")
    before = bench.page.evaluate("JSON.stringify(app.tab.saved())")
    bench.click("Copy as")
    call, original = bench.copy("Copy as Python call for this view"), ts.visualize_layout

    def visualize(*arguments, **options):
        viewer = original(*arguments, open_browser=False, keep_alive=False, **options)
        bench.goto(servers.enter_context(viewer).url)

    monkeypatch.setattr(ts, "visualize_layout", visualize)
    exec(call, {})
    assert bench.page.evaluate("JSON.stringify(app.tab.saved())") == before
    assert bench.titles() == ["first", "difference"]


def test_compare_picks_one_of_a_texts_layouts(view):
    bench = view(example("matmul_sm80.ttgir"))
    own = bench.text("h1")
    bench.tool("Compare")
    bench.fill("Other layout", example("matmul_sm80.ttgir"))
    assert "Pick one" in bench.text(".tool")
    bench.choose("Layout to compare with", "tensor<128x32xi32, #blocked>")
    assert bench.text(".verdict .pill") == "Different"
    bench.choose("Layout to compare with", own)
    assert bench.text(".verdict .pill") == "Equal"
