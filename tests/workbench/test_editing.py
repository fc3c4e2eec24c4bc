"""The editor, the tabs and the gallery."""

from support.browser import example
from support.samples import BLOCKED, CK_DEFINES, MMA, SWIZZLE

import tilescope as ts
from tilescope.workbench import gallery, scene, server
from tilescope.workbench.sources import Reader
from tilescope.workbench.switches import open_switches


def test_it_opens_on_working_examples_in_tabs_with_states_of_their_own(home):
    assert home.tabs() == ["Triton MMA", "CuTe swizzle", "CK descriptor"]
    home.go("3,5")
    home.click("Duplicate tab")
    assert home.lit("tensor") == {(3, 5)}
    home.go("4,6")
    home.press("Escape", "[")
    assert home.lit("tensor") == {(3, 5)}
    home.click("CK descriptor")
    assert home.titles() == ["tensor", "memory", "Transform chain"]
    home.click("Close CK descriptor")
    assert home.geometry("tensor")["shape"] == [8, 32]
    home.click("New tab")
    assert "Paste a layout" in home.text(".vacant")
    home.page.keyboard.insert_text("(4,8):(8,1)")
    assert home.settle().tabs() == ["Triton MMA", "Triton MMA", "CuTe swizzle", "(4,8):(8,1)"]


def test_the_gallery_is_searched_by_word_and_by_architecture(home):
    home.press("g")
    home.click("gfx942")
    home.fill("Search the gallery", "32x32x8 bf16")
    results = home.page.locator(".results .code")
    assert results.all_inner_texts() == ["v_mfma_f32_32x32x8_bf16"]
    home.press("Enter")
    assert home.titles() == ["A", "B", "C and D"]
    assert home.geometry("A")["shape"] == [32, 8]


def test_the_examples_and_the_swizzles_of_the_gallery_all_open():
    reader = Reader({})
    groups = {g["title"]: g["entries"] for g in gallery.gallery(reader, {})["groups"]}
    entries = [*groups["Examples"], *groups["Swizzled tiles"]]
    assert len(entries) > 10
    for entry in entries:
        assert scene.scene(reader, {"source": entry})["page"]["scenes"]


def test_the_picture_follows_the_text_and_outlives_an_error(view):
    bench = view(SWIZZLE)
    bench.fill("Layout text", "(4,8):(8,1)")
    assert bench.geometry("tensor")["shape"] == [4, 8]
    bench.fill("Layout text", "// 😀\n" + MMA.replace("warpsPerCTA", "warpsPerCAT"))
    assert bench.text(".editor mark") == "warpsPerCAT = [1, 2]"
    assert "warpsPerCAT" in bench.text(".problem")
    assert bench.geometry("tensor")["shape"] == [4, 8]
    bench.fill("Layout text", MMA)
    assert bench.text(".problem, .editor mark") == ""
    assert bench.geometry("tensor")["shape"] == [16, 16]


def test_missing_shapes_and_names_become_fields(view):
    bench = view(SWIZZLE)

    def wanted():
        return [f.get_attribute("aria-label") for f in bench.page.locator(".wanted").all()]

    bench.fill("Layout text", BLOCKED)
    assert wanted() == ["shape"]
    bench.fill("shape", "16x32")
    assert bench.geometry("tensor")["shape"] == [16, 32]
    bench.fill("Layout text", example("ck_policy.hpp"))
    assert wanted() == list(CK_DEFINES)
    for name, value in CK_DEFINES.items():
        bench.fill(name, str(value))
    assert bench.geometry("tensor")["shape"] == [64, 32]
    bench.fill("Layout text", "row * 8 + (col ^ row)")
    assert wanted() == ["row", "col"]


def test_a_name_that_an_if_tests_gets_a_field_even_if_it_hides_the_layout(view):
    wide, narrow = (f"auto tile = make_layout(make_shape(4, {n}));" for n in (16, 8))
    bench = view(SWIZZLE)
    bench.fill("Layout text", f"#if WIDE\n{wide}\n#else\n{narrow}\n#endif")
    assert bench.geometry("tensor")["shape"] == [4, 8]
    bench.fill("WIDE", "1")
    assert (bench.geometry("tensor")["shape"], bench.text(".notes")) == ([4, 16], "")
    bench.fill("Layout text", f"#ifdef HIDDEN\n{narrow}\n#endif")
    assert bench.text(".problem")
    bench.fill("HIDDEN", "1")
    assert (bench.geometry("tensor")["shape"], bench.text(".problem")) == ([4, 8], "")


def test_only_names_that_the_user_can_set_are_offered():
    header = """
        #ifndef POLICY_HPP
        #define POLICY_HPP
        #define OWN 1
        #ifndef PAD  // in elements
        #define PAD 8
        #endif
        #if defined(__gfx950__) && __has_include(<tile.h>)
        #  if OWN && PAD > 0x10 && \\
              not defined ASYNC
        #  endif
        #elif __CUDA_ARCH__ >= 800 /* or NEWER */
        #endif  // NOTHING
        #endif"""
    assert open_switches(header) == ["PAD", "ASYNC", "__CUDA_ARCH__"]
    assert open_switches("# if rows are long\nlayout = make_layout((4, 8))") == []


def test_a_paste_that_is_too_large_gets_an_error_and_the_next_works(view, monkeypatch):
    monkeypatch.setattr(server, "BODY_BYTES", 5000)
    bench = view(SWIZZLE)
    bench.fill("Layout text", "1 + " * 2000)
    assert "too large" in bench.text(".problem")
    bench.fill("Layout text", "(2,4):(4,1)")
    assert bench.geometry("tensor")["shape"] == [2, 4]


def test_a_layout_object_opens_with_a_text_to_edit(view):
    bench = view(ts.parse(MMA), name="Accumulator", input_name="Registers")
    assert (bench.tabs(), bench.titles()) == (["Accumulator"], ["Registers", "tensor"])
    text = bench.control("Layout text").input_value()
    assert ts.equal(text, MMA).status == "proved"


def test_a_tab_is_renamed_and_only_a_gallery_name_goes_stale(home):
    home.click("CuTe swizzle")
    home.retype("Sw<2,3,3>", "Sw<1,3,3>")
    assert home.tabs()[1] == "Sw<1,3,3> o (8,32):(32,1)"
    home.control("Triton MMA").dblclick()
    home.fill("Name of the tab", "mine")
    home.press("Enter")
    home.fill("Layout text", SWIZZLE)
    home.press("Escape", "F2", "x", "Escape")
    assert home.tabs()[0] == "mine"


def test_a_long_name_of_a_field_is_shown_whole(view):
    names = [f"Problem::BlockGemmShape::WarpTile::kVectorSizeOfOperand{x}" for x in "AB"]
    bench = view(SWIZZLE)
    lengths = ", ".join(f"number<{name}>{{}}" for name in names)
    bench.fill("Layout text", f"make_naive_tensor_descriptor_packed(make_tuple({lengths}))")
    labels = bench.page.locator(".field.named span")
    assert labels.all_inner_texts() == names
    assert labels.evaluate_all("(all) => all.every((e) => e.scrollWidth <= e.clientWidth)")


def test_arrow_keys_move_through_lists_and_menus(view):
    bench = view("SM80_16x8x16_F32F16F16F32_TN")
    bench.click("A")
    bench.press("ArrowDown", "Enter")
    assert bench.focused() == bench.text(".entry[aria-current=true] .code") == "B"
    bench.press("Home", "ArrowUp")
    assert bench.focused() == "C"
    bench.click("Save")
    bench.until("document.activeElement.matches('[role=menuitem]')").press("ArrowDown")
    assert bench.focused() == "Save as PNG"
    bench.press("Escape", "g", "ArrowDown", "ArrowDown")
    assert bench.focused() == "CuTe swizzle"
    bench.press("ArrowUp", "ArrowUp")
    assert bench.focused() == "Search the gallery"
    bench.click("sm_80")
    bench.press("ArrowDown")
    assert bench.focused() == "sm_86"


def test_the_gallery_opens_an_instruction_for_the_gpu_that_was_searched(home):
    home.press("g")
    home.fill("Search the gallery", "gfx950 32x32x8 bf16")
    home.press("Enter")
    assert home.until("app.tabs.length === 4").control("target").input_value() == "gfx950"
    home.press("g")
    home.click("sm_90")
    home.fill("Search the gallery", "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32")
    home.press("Enter")
    assert home.until("app.tabs.length === 5").geometry("A")["shape"] == [16, 16]
