"""The workbench's Banks and Fix show the answer of `check` and `fix`."""

import json
import re
from pathlib import Path

import pytest
from support.bank_counting import blocked

from tilescope.errors import Error
from tilescope.workbench import banks
from tilescope.workbench.sources import Reader

EXAMPLES = Path(__file__).parents[2] / "examples"
UNSWIZZLED = re.sub(r"maxPhase = \d+", "maxPhase = 1", (EXAMPLES / "matmul_sm80.ttgir").read_text())


def answer(cli, *arguments):
    return json.loads(cli(*arguments, "--json").out)


@pytest.mark.parametrize("way", ["view", "offline"])
def test_what_check_does_not_count_is_not_red_and_has_no_fix(way, request, browser):
    page = request.getfixturevalue(way)("Sw<3,3,3> o (64,64):(64,1)", dtype="f16")
    page.tool("Banks")
    assert "4-way, not counted" in page.text(".access .pill")
    page.click("columns, by element")
    assert "not counted" in page.text(".finding")
    assert browser.locator(".banks .bad, .banks [aria-label=Fix]").count() == 0


def test_a_kernels_fix_names_its_buffer_and_mends_all_its_lines(view, cli):
    worst = answer(cli, "check", UNSWIZZLED)["operations"][0]
    first, second = answer(cli, "fix", UNSWIZZLED)["buffers"]
    edited = re.sub(rf"(?m)^({first['name']} = ).*", rf"\1{first['text']}", UNSWIZZLED)
    left = answer(cli, "check", edited)["conflicts"]
    page = view(UNSWIZZLED)
    page.tool("Banks")
    assert f"{worst['wavefronts']} wavefronts" in page.text(".finding")
    red = len(page.text(".access .pill.bad").splitlines())
    page.click("Fix")
    total = f"{first['before']['wavefronts']:,} → {first['wavefronts']:,} wavefronts"
    assert f"{first['name']}: {total}" in page.text(".fix")
    assert f"line {worst['line']} alone: {worst['wavefronts']} →" in page.text(".fix")
    assert page.text(".snippet pre") == first["text"]
    # What stays red is what the command still finds after this one edit.
    assert 0 < left == len(page.text(".access .pill.bad").splitlines()) < red
    assert second["name"] != first["name"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("(32,32):(33,1)", {"dtype": "f16"}),
        ("make_naive_tensor_descriptor_packed(make_tuple(64, 64))", {"dtype": "f16"}),
        ("UOp.special(32, 'lidx0') * 4 + UOp.range(4, 0)", {"dtype": "f32"}),
    ],
)
def test_the_page_is_sent_the_commands_counts(cli, text, options):
    sent = banks.banks(Reader({}), {"source": {"text": text, "options": options}})["accesses"]
    printed = answer(cli, "check", text, "--dtype", options["dtype"])["accesses"]
    assert [(a["name"], a["cost"].get("wavefronts")) for a in sent] == [
        (a["name"], a.get("wavefronts")) for a in printed
    ]


def test_a_copy_is_given_by_its_name_as_in_the_terminal(view, cli):
    text = (
        "using Tile = Layout<Shape<_16,_32>,Stride<_32,_1>>;\n"
        "using Copy = decltype(make_tiled_copy(Copy_Atom<UniversalCopy<float>, float>{},\n"
        "  Layout<Shape<_16,_8>,Stride<_8,_1>>{}, Layout<Shape<_1,_4>>{}));"
    )
    asked = (text, "--name", "Tile", "--load", "Copy")
    (access,), fixed = answer(cli, "check", *asked)["accesses"], answer(cli, "fix", *asked)
    page = view(text)
    page.tool("Banks")
    page.fill("Your own access", "Copy")
    assert f"{access['wavefronts']} wavefronts, ideal {access['ideal']}" in page.text(".finding")
    page.click("Fix")
    assert page.text(".snippet pre") == fixed["text"]


def test_the_page_says_which_dump_of_a_log_it_counted(view):
    page = view("".join(f"// -----// IR Dump Before P{i} //----- //\n{UNSWIZZLED}" for i in (1, 2)))
    page.tool("Banks")
    assert "IR Dump Before P2" in page.text(".banks")
    assert "7 global-memory accesses" in page.text(".banks")


def test_a_kernels_last_local_gets_no_verdict_until_it_is_picked():
    text = "void k(int tid) { int at = tid * 32; int lane = tid % 32; }"
    source = {"text": text, "options": {"dtype": "f32", "ranges": {"tid": "32"}}}
    with pytest.raises(Error, match="does not say which"):
        banks.banks(Reader({}), {"source": source})
    (access,) = banks.banks(Reader({}), {"source": {**source, "name": "at"}})["accesses"]
    assert access["cost"]["ways"] == 32


def test_a_fix_lists_the_ways_that_remain():
    source = {"text": "(32,32):(32,1)", "options": {"dtype": "f32"}}
    request = {"source": source, "other": {"text": "tid, 0"}, "access": 0}
    assert banks.fix(Reader({}), request)["ways"] == [["load", 1]]


def test_a_misaligned_access_has_a_fix_and_no_counts(view, cli):
    padded = "#ttg.padded_shared<[32:+1] {order = [1, 0], shape = [64, 32]}>"
    text = f"""module attributes {{ttg.target = "cuda:90"}} {{ tt.func public @k() {{
  %b = ttg.local_load %a : !ttg.memdesc<64x32xf32, {padded}, #ttg.shared_memory>
    -> tensor<64x32xf32, {blocked([1, 4], [4, 8], [4, 1])}>
}} }}"""
    (buffer,) = answer(cli, "fix", text)["buffers"]
    page = view(text)
    page.tool("Banks")
    assert page.text(".access .pill.bad") == "misaligned"
    assert "byte 132" in page.text(".finding")
    assert not re.search("wavefront|1 pass|4-byte", page.text(".banks"))
    page.click("Fix")
    assert page.text(".snippet pre") == buffer["text"]
    assert page.text(".group p").startswith("after")


def test_a_saved_picture_of_tritons_padding_names_what_it_assumes(offline):
    page = offline("#ttg.padded_shared<[32:+1] {order = [1, 0], shape = [64, 32]}>", dtype="f32")
    page.tool("Banks")
    assert "No thread holds more than 1 adjacent element" in page.text(".banks")
