"""Looking around a picture: panels, the camera, selection, colours, axes and explanations."""

import numpy as np
from support.browser import example
from support.samples import CK_DEFINES, CUBE, MMA, REPLICATED, SWIZZLE

import tilescope as ts

EVERY_CELL = set(np.ndindex(16, 16))


def held_by(text, **wanted):
    layout = ts.parse(text)
    return {
        layout(*point)
        for point in np.ndindex(*layout.in_sizes)
        if wanted.items() <= dict(zip(layout.inputs, point, strict=True)).items()
    }


def test_an_operation_shows_each_tensor_of_its_chain_and_each_can_be_hidden(view):
    bench = view(example("swizzle.spec"))
    assert bench.titles() == ["hardware", "through Threads", "memory", "The operation"]
    bench.hover("hardware", (13, 0, 1))
    assert bench.readout()["through Threads"] == {"Y": "3", "X": "3"}
    assert bench.readout()["memory"] == {"offset": "25"}
    bench.click("Hide through Threads")
    bench.click("Show diagram")
    assert bench.titles() == ["hardware", "memory"]
    bench.click("Show through Threads")
    assert bench.titles() == ["hardware", "through Threads", "memory"]


def test_zoom_keeps_the_cell_under_the_pointer_and_pan_and_fit_work(view):
    bench = view(MMA)
    fitted = bench.geometry("tensor")
    bench.hover("tensor", (9, 6))
    before = bench.middle("tensor", (9, 6))
    bench.page.mouse.wheel(0, -200)
    zoomed = bench.until("app.shown.view.cameras['0.1']").geometry("tensor")
    assert zoomed["cell"] > 1.5 * fitted["cell"]
    assert np.allclose(bench.middle("tensor", (9, 6)), before, atol=2)
    bench.drag(before, (before[0] - 30, before[1] + 20), button="right")
    bench.click("Drag to pan")
    bench.drag(before, (before[0] - 10, before[1] + 10))
    moved = bench.geometry("tensor")
    assert np.allclose([moved["x"] - zoomed["x"], moved["y"] - zoomed["y"]], [-40, 30], atol=2)
    bench.click("Fit tensor")
    assert bench.geometry("tensor") == fitted


def test_numbers_dimension_lines_gaps_and_the_legend(view):
    bench = view(MMA)
    rulers = {"lane: 32", "register: 4", "warp 0", "warp 1", "30"}
    assert rulers <= set(bench.written("hardware"))
    assert bench.text(".legend .name").split() == ["thread", "register"]
    width = bench.geometry("hardware")["width"]
    assert width % 8
    for guide in ("Numbers", "Dimension lines", "Block gaps"):
        bench.click(guide)
    assert not rulers & set(bench.written("hardware"))
    assert bench.geometry("hardware")["width"] % 8 == 0


def test_box_selection_is_linked_and_adds_removes_and_clears(view):
    bench = view(MMA)
    bench.select("hardware", (0, 4, 0, 0), (3, 5, 0, 0))
    chosen = held_by(MMA, lane=4, warp=0) | held_by(MMA, lane=5, warp=0)
    assert bench.lit("tensor") == chosen
    bench.select("tensor", (12, 8), (13, 9), "Shift")
    chosen |= {(12, 8), (12, 9), (13, 8), (13, 9)}
    assert bench.lit("tensor") == chosen
    bench.select("tensor", (0, 0), (3, 1), "Control")
    assert bench.lit("tensor") == chosen - {(1, 0), (1, 1)}
    assert len(bench.lit("hardware")) == 10
    bench.page.locator(".plot").first.click(position={"x": 5, "y": 5})
    assert bench.settle().lit("tensor") == EVERY_CELL


def test_a_selection_reaches_every_copy_of_a_replicated_element(view):
    bench = view(REPLICATED)
    assert "several owners" in bench.text(".legend")
    bench.go("2,5")
    assert len(bench.lit("hardware")) == len(ts.owners(REPLICATED, (2, 5))) == 4
    bench.go("warp=1 lane=29")
    assert bench.lit("tensor") == held_by(REPLICATED, warp=1, lane=29)


def test_the_box_takes_a_coordinate_a_range_or_a_thread(view):
    bench = view(MMA)
    bench.go("9,14")
    assert bench.owners() == [{"register": 2, "lane": 7, "warp": 1}]
    bench.go("0:2,4-5")
    assert bench.lit("tensor") == {(0, 4), (0, 5), (1, 4), (1, 5)}
    bench.go("T39")
    assert bench.lit("tensor") == held_by(MMA, lane=7, warp=1)
    bench.go("T39:2")
    assert bench.readout()["tensor"] == {"dim0": "9", "dim1": "14"}
    bench.go("99,0")
    assert bench.text(".finder .message") == "dim0 goes from 0 to 15"


def test_hue_is_the_thread_even_where_there_are_more_registers(view):
    bench = view(MMA.replace("16x16", "128x128"))
    assert bench.control("Hue").input_value() == "thread"
    assert bench.control("Lightness").input_value() == "register"


def test_channels_ranges_palette_and_cell_text_follow_the_controls(view):
    bench = view(MMA)
    bench.choose("Hue", "warp")
    bench.choose("Lightness", "none")
    bench.choose("Palette", "Colour-blind safe")
    assert bench.colors("tensor") == [[0x56B4E9] * 8 + [0xE69F00] * 8] * 16
    bench.choose("Palette", "Vivid (HSV)")
    bench.fill("Hue to", "0.5")
    bench.choose("Saturation", "dim0")
    bench.fill("Saturation to", "0")
    colors = bench.colors("tensor")
    assert (colors[0][0], colors[0][8], colors[15][0]) == (0xFF0000, 0x00FFFF, 0xFFFFFF)
    for name in ("thread", "register", "lane"):
        bench.click(f"Write {name} in tensor")
    assert bench.written("tensor")[:16] == list("0011223300112233")


def test_axes_can_be_reordered_and_a_slice_acts_on_every_panel(view):
    bench = view(MMA)
    before = np.array(bench.colors("tensor"))
    bench.choose("Place of dim0 in tensor", "across")
    assert bench.geometry("tensor")["shape"] == [1, 256]
    bench.choose("Place of dim1 in tensor", "down")
    assert bench.colors("tensor") == before.T.tolist()
    bench.choose("Place of register in hardware", "hide: one slice")
    bench.fill("Slice of register in hardware", "2")
    assert bench.lit("tensor") == {cell[::-1] for cell in held_by(MMA, register=2)}
    assert np.prod(bench.geometry("hardware")["shape"]) == 64


def test_the_3d_view_turns_and_picks_the_nearest_sheet(view):
    bench = view(CUBE)
    bench.click("3D view of tensor")
    assert {f"dim0 = {depth}" for depth in range(4)} <= set(bench.written("tensor"))
    for cell in ((0, 5, 2), (3, 0, 7)):
        bench.hover("tensor", cell)
        assert [{**owner, "block": 0} for owner in bench.owners()] == ts.owners(CUBE, cell)
    x, y = before = bench.middle("tensor", (0, 0, 0))
    bench.drag((x, y), (x + 40, y - 10))
    assert not np.allclose(bench.middle("tensor", (0, 0, 0)), before, atol=5)
    bench.hover("tensor", (0, 7, 0))
    assert bench.readout()["tensor"] == {"dim0": "0", "dim1": "7", "dim2": "0"}


def test_explain_has_the_formula_each_bit_matrix_and_a_tree_that_folds(view):
    bench = view(example("swizzle.spec"))
    bench.tool("Explain")
    assert "offset = " in bench.text(".explanation pre")
    assert "Bit matrix of Threads" in bench.text(".explanation h3")
    rows = bench.page.locator(".matrix tbody").first.locator("tr").all_inner_texts()
    matrix = np.array([[word == "1" for word in row.split()[1:]] for row in rows])
    bases = ts.parse(example("swizzle.spec")).bases
    assert (2 ** np.arange(6) @ matrix).tolist() == [v[0] for name in "TR" for v in bases[name]]
    bench.page.get_by_role("button", name="Expand").click()
    assert "VAR" in bench.text(".tree .leaf:visible")
    bench.page.get_by_role("button", name="Collapse").click()
    assert bench.page.locator(".tree summary:visible").count() == 1


def test_a_ck_header_is_a_list_and_a_descriptor_has_its_chain(view):
    bench = view(example("ck_policy.hpp"), defines=CK_DEFINES)
    assert bench.text(".entries .code").split() == [
        "MakeSwizzledDescriptor",
        "MakePaddedDescriptor",
        "MakeLoadDistribution",
    ]
    assert {"xor", "merge", "unmerge"} <= set(
        bench.page.locator(".diagram text").all_text_contents()
    )
    bench.click("MakePaddedDescriptor")
    assert "unused" in bench.text(".legend")


def test_a_dump_is_a_list_of_its_layouts(view):
    text = example("matmul_sm80.ttgir")
    bench = view(text)
    assert set(bench.text(".entries .code").splitlines()) == set(ts.read(text).layouts)
    bench.click("tensor<128x32xi32, #blocked>")
    assert bench.geometry("tensor")["shape"] == [128, 32]


def test_it_works_from_the_keyboard(view):
    bench = view(SWIZZLE)
    for _ in range(60):
        bench.page.keyboard.press("Tab")
        if bench.page.evaluate("document.activeElement.matches('.plot')"):
            break
    bench.press("ArrowDown", "ArrowDown", "ArrowRight")
    assert bench.readout()["memory"] == {"offset": str(*ts.parse(SWIZZLE)(1, 1))}
    bench.press("Shift+ArrowRight", "Shift+ArrowDown")
    assert bench.lit("tensor") == {(1, 1), (1, 2), (2, 1), (2, 2)}
    fitted = bench.geometry("tensor")["cell"]
    bench.press("Escape", "+")
    assert bench.geometry("tensor")["cell"] > fitted
    bench.press("0", "/", "7", ",", "3", "Enter")
    assert bench.lit("tensor") == {(7, 3)}
    bench.press("Escape", "?")
    assert "Go to a coordinate" in bench.text("dialog")


def test_everything_fits_the_window_and_the_theme_follows_the_system(view):
    bench = view("SM80_16x8x16_F32F16F16F32_TN")
    assert bench.titles() == ["A", "B", "C"]
    boxes = bench.page.locator(".top > *, .card, .legend, .inspector").evaluate_all(
        "(all) => all.map((element) => element.getBoundingClientRect())"
    )
    assert all(box["right"] <= 1280 and box["bottom"] <= 720 for box in boxes)
    light = bench.page.evaluate("app.theme")
    bench.page.emulate_media(color_scheme="dark")
    bench.page.locator("html[data-theme=dark]").wait_for()
    assert bench.page.evaluate("app.theme")["card"] != light["card"]
    bench.click("Switch between light and dark")
    assert bench.page.evaluate("app.theme") == light
