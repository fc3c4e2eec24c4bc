"""Nothing that the user typed, chose or opened is thrown away."""

import hashlib
import json
from pathlib import Path

import pytest
from support.browser import example
from support.samples import BLOCKED, CK_DEFINES, MMA, SWIZZLE

POLICY = example("ck_policy.hpp")
RELEASED = json.loads(Path(__file__).with_name("links_v1.json").read_text("utf-8"))["links"]


def test_a_paste_keeps_the_fields(view):
    bench = view(SWIZZLE)
    bench.fill("tile", "16x8")
    bench.fill("Layout text", "((4,8),(2,2)):((32,1),(16,8))")
    assert (bench.titles(), bench.geometry("tensor")["shape"]) == (["hardware", "tensor"], [16, 8])


def test_an_edited_header_keeps_its_values_and_its_layout(view):
    bench = view(POLICY, defines=CK_DEFINES, pick="MakePaddedDescriptor", name="policy")
    bench.fill("Layout text", POLICY.replace("kK + GetPack<Problem>()", "kK + 1"))
    assert (bench.text(".problem"), bench.tabs()) == ("", ["policy"])
    assert "2,111 offsets" in bench.text(".titles p")


def test_what_a_new_text_refuses_or_states_itself_is_set_aside_and_comes_back(view):
    bench = view(BLOCKED, shape="16x32", dtype="f16")
    bench.fill("Layout text", MMA)
    assert bench.text(".titles p").startswith("16x16 f32")
    assert "shape 16x32, dtype f16" in bench.text(".aside")
    bench.fill("Layout text", BLOCKED)
    assert bench.geometry("tensor")["shape"] == [16, 32]
    bench.fill("Layout text", POLICY)
    for name, value in CK_DEFINES.items():
        bench.fill(name, str(value))
    bench.fill("Layout text", SWIZZLE)
    assert bench.page.locator(".field.named").count() == 0
    bench.fill("Layout text", POLICY)
    assert bench.geometry("tensor")["shape"] == [64, 32]


def test_each_layout_keeps_its_view_even_through_a_link(view):
    bench = view("SM80_16x8x16_F32F16F16F32_TN", pick="A")
    bench.tool("View")
    bench.choose("Hue", "value")
    bench.choose("Place of value in hardware", "hide: one slice")
    bench.select("tensor", (0, 0), (3, 3))
    before = bench.colors("tensor"), bench.lit("tensor")
    bench.tool("Layouts")
    bench.click("C")
    assert bench.text(".card .slices").splitlines() == ["value = 0"] * 2
    bench.go("5,0")
    bench.goto(bench.copy("Copy a link to this view"))
    bench.click("A")
    assert (bench.colors("tensor"), bench.lit("tensor")) == before
    bench.click("C")
    assert bench.lit("tensor") == {(5, 0)}


def test_banks_takes_the_palette_slices_and_selection_and_gives_them_back(view):
    bench = view("(32,32):(32,1)", dtype="f32")
    bench.choose("Hue", "dim0")
    bench.choose("Palette", "Colour-blind safe")
    bench.select("tensor", (2, 3), (4, 5))
    before = bench.colors("tensor"), bench.lit("tensor")
    bench.tool("Banks")
    assert (bench.lit("tensor"), bench.page.evaluate("app.shown.view.palette")) == (
        before[1],
        "safe",
    )
    bench.click("Next group")
    assert len(bench.lit("tensor")) == 32
    bench.tool("View")
    assert (bench.colors("tensor"), bench.lit("tensor")) == before
    bench.press("Escape")
    bench.choose("Place of dim0 in tensor", "hide: one slice")
    bench.tool("Banks")
    assert bench.text(".card .slices").splitlines()[0] == "dim0 = 0"


def test_a_double_click_fits_and_keeps_the_selection(view):
    bench = view(MMA)
    bench.select("tensor", (2, 3), (5, 9))
    before = bench.lit("tensor"), bench.geometry("tensor")
    bench.click("Zoom into tensor")
    bench.page.mouse.dblclick(*bench.middle("tensor", (8, 8)))
    assert (bench.settle().lit("tensor"), bench.geometry("tensor")) == before


def test_each_tab_has_its_own_undo(home):
    text = home.control("Layout text")
    home.click("CuTe swizzle")
    original = text.input_value()
    home.retype("(8,32)", "(16,32)")
    home.fill("Layout text", MMA)
    home.click("CK descriptor")
    home.retype("auto packs", "auto  packs")
    home.press("Escape", "[", "e", "Control+z")
    assert (home.geometry("tensor")["shape"], home.control("dtype").input_value()) == (
        [16, 32],
        "f16",
    )
    home.press("Control+z")
    assert text.input_value() == original
    home.press("Control+Shift+z", "Control+y")
    assert text.input_value() == MMA
    home.press("Escape", "]")
    assert "auto  packs" in text.input_value()


def test_a_double_click_closes_one_tab_and_it_can_be_brought_back(home):
    tabs = home.tabs()
    home.go("3,5")
    home.click("Duplicate tab")
    home.control("Close Triton MMA").first.dblclick()
    assert home.settle().tabs() == tabs
    home.click("Close Triton MMA")
    home.click("Reopen closed tab")
    assert (home.tabs(), home.lit("tensor")) == (tabs, {(3, 5)})
    home.press("u")
    assert home.tabs() == ["Triton MMA", *tabs]


def test_a_saved_page_has_the_tabs_that_have_no_picture_or_a_fault(view, tmp_path):
    bench = view(SWIZZLE, name="cut")
    bench.retype("(16,1)", "(16,1")
    bench.click("New tab")
    bench.fill("Layout text", POLICY)
    bench.goto(bench.save("HTML", tmp_path).as_uri())
    assert bench.tabs() == ["cut", "Untitled"]
    assert bench.control("Layout text").input_value() == POLICY
    assert "Problem::kM" in bench.text(".vacant")
    assert "A saved page reads no new values" in bench.text(".problem")
    bench.click("cut")
    assert bench.control("Layout text").input_value() == SWIZZLE[:-1]
    assert bench.text(".problem") and bench.geometry("tensor")["shape"] == [8, 16]


@pytest.mark.parametrize("name", RELEASED)
def test_a_link_of_the_first_release_shows_what_it_showed(home, name):
    kept = RELEASED[name]
    home.goto(home.page.url.split("#")[0] + kept["link"])
    assert (home.tabs(), home.text(".problem, .toast")) == (kept["tabs"], "")
    for title, digest in kept["colors"].items():
        assert len(home.lit(title)) == kept["lit"][title]
        assert hashlib.sha256(json.dumps(home.colors(title)).encode()).hexdigest()[:12] == digest
