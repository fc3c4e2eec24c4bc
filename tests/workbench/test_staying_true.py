"""The page shows the layout that it says it shows, and says when a picture is not the whole."""

import random
import re
import xml.etree.ElementTree as ET

import pytest
from support.browser import example
from support.samples import CK_DEFINES, MMA, SWIZZLE

import tilescope as ts
from tilescope.workbench.session import routes

POLICY = example("ck_policy.hpp")


def test_a_misspelt_function_is_underlined_and_its_picture_stays(view):
    bench = view(SWIZZLE)
    bench.fill("Layout text", POLICY)
    for name, value in zip(CK_DEFINES, ("64", "64", "2"), strict=True):
        bench.fill(name, value)
    before = bench.colors("tensor")
    bench.retype("make_xor_transform", "make_xro_transform")
    assert "make_xro_transform" in bench.text(".editor mark")
    assert (bench.text("h1"), bench.colors("tensor")) == ("MakeSwizzledDescriptor", before)
    bench.retype("make_xro_transform", "make_xor_transform")
    assert bench.text(".problem") == ""
    bench.fill("Problem::kK", "68")
    assert "a row must hold whole packs" in bench.text(".problem")
    assert bench.colors("tensor") == before


def test_a_misspelt_key_of_a_dump_is_underlined_and_its_picture_stays(view):
    bench = view(example("matmul_sm80.ttgir"))
    heading = bench.text("h1")
    bench.retype("instrShape", "instrShpe")
    assert (bench.text("h1"), "#mma" in heading) == (heading, True)
    assert "instrShpe" in bench.text(".editor mark")


def test_a_typo_in_another_layout_is_marked_in_the_list(view):
    bench = view(POLICY, defines=CK_DEFINES, pick="MakePaddedDescriptor")
    bench.retype("make_xor_transform", "make_xro_transform")
    assert (bench.text("h1"), bench.text(".problem")) == ("MakePaddedDescriptor", "")
    assert "make_xro_transform" in bench.text(".entries .bad")


def test_a_renamed_layout_is_followed_and_a_removed_one_is_missed(view):
    bench = view(POLICY, defines=CK_DEFINES, pick="MakePaddedDescriptor")
    bench.retype("MakePaddedDescriptor", "MakeWide")
    assert (bench.text("h1"), bench.text(".problem")) == ("MakeWide", "")
    bench.retype("return make_naive_tensor_descriptor(", "return make_tuple(")
    assert "'MakeWide' is no longer a layout" in bench.text(".problem")
    assert (bench.text("h1"), bench.text(".editor mark")) == ("MakeWide", "make_tuple")
    bench.click("MakeLoadDistribution")
    assert (bench.text("h1"), bench.text(".problem")) == ("MakeLoadDistribution", "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "options"), [(POLICY, {"defines": CK_DEFINES}), (example("transpose_sm80.ttgir"), {})],
    ids=["header", "dump"],
)  # fmt: skip
def test_no_typo_brings_up_another_layout(text, options):
    scene, rng = routes({})["scene"], random.Random(0)
    good = scene({"source": {"text": text, "options": options}})
    among = [entry["name"] for entry in good["layouts"]]
    letters, refused = [found.start() for found in re.finditer(r"\S", text)], 0
    for at in rng.sample(letters, 120):
        source = {"text": text[:at] + text[at + 1 :], "options": options, "name": good["picked"]}
        reply = scene({"source": source, "among": among})
        refused += "error" in reply
        assert "error" in reply or reply["picked"] == good["picked"] or reply["picked"] not in among
    assert refused > 3


def test_a_page_that_opens_past_a_refused_layout_says_so():
    options = {"defines": {**CK_DEFINES, "Problem::kK": 68}}
    reply = routes({})["scene"]({"source": {"text": POLICY, "options": options}})
    assert reply["picked"] == "MakePaddedDescriptor"
    assert "MakeSwizzledDescriptor is not drawn" in reply["page"]["notes"][0]


def test_a_reload_that_cannot_find_its_layout_says_so(view):
    bench = view(POLICY, defines=CK_DEFINES, pick="MakePaddedDescriptor")
    bench.retype("MakePaddedDescriptor()\n    {", "One()\n    { return 1;")
    bench.goto(bench.copy("Copy a link to this view"))
    assert "'MakePaddedDescriptor' is not a layout of this text" in bench.text(".notes")


def test_a_slice_is_named_on_every_panel_and_in_the_figure(view, tmp_path):
    bench = view(MMA)
    bench.choose("Place of warp in hardware", "hide: one slice")
    bench.fill("Slice of warp in hardware", "1")
    assert bench.text(".card .slices").splitlines() == ["warp = 1"] * 2
    texts = {node.text for node in ET.parse(bench.save("SVG", tmp_path)).iter()}
    assert "tensor, 16×16, slice warp = 1" in texts


def test_each_operand_has_its_own_range_in_the_legend(view):
    bench = view("SM90_64x128x16_F32F16F16_SS")
    keys = [key.split("\n") for key in bench.page.locator(".legend .key").all_inner_texts()]
    ranges = {key[0]: key[-1] for key in keys}
    assert [ranges[f"value ({operand})"] for operand in "ABC"] == ["1023", "2047", "63"]


def test_a_comparison_gives_no_verdict_while_the_text_is_in_error(view):
    bench = view(SWIZZLE)
    bench.tool("Compare")
    bench.fill("Other layout", SWIZZLE)
    assert bench.text(".pill.good") == "Equal"
    bench.retype("(8,16)", "(8,16")
    assert (bench.text(".verdict .pill"), bench.text(".pill.good")) == ("Not compared", "")
    assert bench.text("h1") == SWIZZLE


def test_a_comparison_with_one_of_several_layouts_is_an_error_until_one_is_named():
    other = {"text": example("matmul_sm80.ttgir")}
    reply = routes({})["compare"]({"source": {"text": MMA}, "other": other})
    assert ("status" in reply, reply["error"]["in_other"]) == (False, True)
    assert f"holds {len(reply['layouts'])} layouts" in reply["error"]["message"]


def test_the_colour_of_a_swizzle_is_named_in_words(view):
    text, words = "Sw<3,3,3> o (8,64):(64,1)", "16-byte chunk of a 128-byte line"
    bench = view(text, dtype="f16")
    assert bench.text(".legend .name") == bench.control("Hue").input_value() == words
    assert words in ts.draw(text, dtype="f16").svg()
    for name in (words, "offset % 64 // 8"):
        assert words in ts.draw(text, dtype="f16", color_axes={name: "L"}).svg()
