import colorsys

import numpy as np
import pytest
from support.picture_reading import svg_cells, svg_words, terminal_cells

import tilescope as ts
from tilescope.core.axes import Axis, Role, coordinate_axes
from tilescope.core.layout import Layout, offset_layout
from tilescope.jobs.draw.layouts import layout_scene
from tilescope.jobs.draw.style import Style
from tilescope.jobs.draw.values import class_scene, difference_scene, values_scene

# Element (row, col) is in register col % 2 of thread row * 2 + col // 2, in warp row // 4.
TILE = ts.linear(
    {"register": [[0, 1]], "thread": [[0, 2], [1, 0], [2, 0]], "warp": [[4, 0], [8, 0]]},
    {"row": 16, "col": 4},
)


def channels(layout=TILE, **style):
    return layout_scene(layout, Style(**style)).paint.fields


def test_the_largest_axis_gets_hue_then_lightness_and_the_later_wins_a_tie():
    assert channels() == {"H": "thread", "L": "warp", "S": "register"}
    tie = ts.linear({"register": [[1]], "lane": [[2]]}, {"x": 4})
    assert channels(tie) == {"H": "lane", "L": "register"}


def test_color_axes_take_parts_of_names_in_any_case():
    assert channels(color_axes={"REG": "h", "Thr": "S"}) == {
        "H": "register",
        "L": "warp",
        "S": "thread",
    }
    assert channels(color_axes={"warp": "H", "reg": "none"}) == {"H": "warp"}


def test_color_ranges_give_hsv():
    cells = svg_cells(ts.draw(TILE, color_ranges={"H": (0.1, 0.6)}).svg())
    for (row, col), (fill, _, _) in cells.items():
        hue = 0.1 + 0.5 * (row % 4 * 2 + col // 2) / 7
        want = colorsys.hsv_to_rgb(hue, 1 - 0.8 * (col % 2), 1 - 0.8 * (row // 4) / 3)
        assert np.allclose(list(bytes.fromhex(fill[1:])), np.multiply(want, 255), atol=0.51)


@pytest.mark.parametrize("palette", ["soft", "hsv", "safe"])
def test_every_label_has_the_contrast_that_wcag_asks(palette):
    for fill, _, ink in svg_cells(ts.draw(TILE, palette=palette).svg()).values():
        parts = [value / 255 for value in bytes.fromhex(fill[1:])]
        r, g, b = (v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in parts)
        light = 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05
        assert (1.05 / light if ink == "#fff" else light / 0.05) >= 4.5


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"color_axes": {"wrap": "H"}}, "did you mean 'warp'"),
        ({"color_axes": {"r": "H"}}, "does not name one axis"),
        ({"color_axes": {"warp": "V"}}, "no colour channel"),
        ({"color_axes": {"warp": "H", "WARP": "L"}}, "only one colour channel"),
        ({"color_axes": ["warp"]}, "must be a mapping"),
        ({"color_ranges": {"H": (0, float("nan"))}}, "two numbers"),
        ({"palette": "neon"}, "no palette"),
        ({"highlight": (16, 0)}, "selects nothing"),
        ({"highlight": "3-0,0"}, "selects nothing"),
        ({"highlight": (1, 2, 3)}, "expected 2 positions"),
        ({"highlight": "1,x"}, "no position"),
        ({"window": {"row": slice(0, 8, 2)}}, "step"),
        ({"colour_axes": {}}, "did you mean 'color_axes'"),
    ],
)
def test_bad_options_are_refused(options, complaint):
    with pytest.raises(ts.Error, match=complaint):
        ts.draw(TILE, **options)


def starred(picture):
    return {at for at, label in terminal_cells(picture.text()).items() if label[0] == "*"}


def test_highlights_by_position_range_and_owner():
    assert starred(ts.draw(TILE, highlight=(3, 1))) == {(3, 1)}
    assert starred(ts.draw(TILE, highlight=["0:2,3", "14-15,0"])) == {
        (0, 3),
        (1, 3),
        (14, 0),
        (15, 0),
    }
    assert starred(ts.draw(TILE, highlight="warp=1 thread=3")) == {(5, 2), (5, 3)}


def test_a_highlight_finds_an_owner_that_is_not_the_first():
    twice = ts.linear({"lane": [[0, 1], [1, 0], [0, 0]]}, {"row": 2, "col": 2})
    assert starred(ts.draw(twice, highlight={"lane": 6})) == {(1, 0)}


def test_entry_forms():
    for entries in ({"one": TILE, "two": "4:1"}, [("one", TILE), ["two", "4:1"]]):
        assert {"one", "two"} <= set(svg_words(ts.draw(entries).svg()))
    assert "Lanes" in ts.draw([("one", TILE, "Lanes")], spaces=True).text()
    with pytest.raises(ts.Error, match="nothing to draw"):
        ts.draw({})


def test_x_goes_across():
    text = ts.draw(ts.linear({"lane": [[1, 0], [2, 0], [0, 1]]}, {"x": 4, "y": 2})).text()
    assert "y down, x across" in text and terminal_cells(text)[1, 3] == "T7"


def test_a_chain_links_every_space():
    text = "A: [T] -> [X]\nT: [[2],[1]]\nB: [X] -> [Y]\nX: [[1],[3]]\nB(A)"
    scene = layout_scene(ts.parse(text))
    threads = [scene.cells(panel.whole, panel).fields["T"].tolist() for panel in scene.panels]
    assert threads == [[0, 1, 2, 3], [0, 2, 1, 3], [0, 2, 3, 1]]


def test_a_trillion_points_are_drawn_by_the_window_that_holds_the_highlight():
    picture = ts.draw("(1048576,1048576):(1048576,1)", highlight=(70000, 9))
    assert terminal_cells(picture.text())[70000, 9] == f"*{70000 * 1048576 + 9}"
    assert str(70000 * 1048576 + 9) in svg_words(picture.svg())


def test_without_an_inverse_the_inputs_are_drawn():
    register, lane = Axis("register", 4096, Role.REGISTER), Axis("lane", 4096, Role.LANE)
    outputs = (register.variable * lane.variable % 4093, (register.variable + lane.variable) % 4091)
    text = ts.draw(Layout((register, lane), coordinate_axes((4093, 4091)), outputs)).text()
    assert "No inverse" in text and terminal_cells(text)[3, 5] == "15,8"


def test_rank_0_and_empty_layouts():
    assert "7" in svg_words(ts.draw(offset_layout([], 7)).svg())
    with pytest.raises(ts.Error, match="size 0"):
        ts.draw(offset_layout(coordinate_axes([0]), 0))


def test_a_large_map_loses_no_mismatch():
    wrong = np.zeros((1000, 1000), bool)
    wrong[777, 333] = True
    picture = ts.draw(class_scene(wrong, ["right", "wrong"]))
    assert [at for at, cell in svg_cells(picture.svg()).items() if cell[0] == "#e5484d"] == [
        (777 // 8, 333 // 8)
    ]
    (line,) = (line for line in picture.text().splitlines() if "#" in line and "wrong" not in line)
    assert line.split()[0] == "768" and line.split()[1].index("#") == 333 // 16


def test_differences_and_masks_are_told_apart():
    (axis,) = coordinate_axes([6])
    x = axis.variable
    scene = difference_scene(offset_layout([axis], x, x < 5), offset_layout([axis], x % 2, x < 4))
    cells = scene.cells([range(6)])
    assert cells.fields["class"][:5].tolist() == [0, 0, 1, 1, 2] and cells.copies[5] == 0


def test_values_know_their_owner_across_tiles():
    values = np.arange(32 * 4.0).reshape(32, 4)
    values[0, 0] = np.nan
    scene = values_scene(values, TILE)
    cells = scene.cells([range(21, 22), range(3, 4)])
    assert [cells.fields[name].item() for name in ("warp", "lane", "register")] == [1, 3, 1]
    assert (cells.values.item(), scene.paint.low, scene.paint.high) == (87, 1, 127)
    assert {"nan", "87", "NaN or infinite"} <= set(svg_words(ts.draw(scene).svg()))


def test_a_tensor_is_drawn_in_logical_order():
    text = ts.draw(ts.Tensor(np.arange(12) * 10, "(3,4):(1,3)")).text()
    assert terminal_cells(text)[1, 2] == "70"


@pytest.mark.parametrize(
    ("text", "window", "sides"),
    [
        ("(4,8,3):(8,1,32)", None, (0, 1)),
        ("(3,4,8):(32,8,1)", None, (1, 2)),
        ("(4,3,8):(8,32,1)", None, (0, 2)),
        ("(4,8,3):(8,1,0)", None, (0, 1)),
        ("(4,8,3):(8,1,32)", "dim0=2", (1, 2)),
    ],
)
def test_a_slice_of_a_stored_tensor_is_one_tile(text, window, sides):
    panel = layout_scene(ts.parse(text), Style(window=window)).panels[0]
    assert (panel.down, panel.across) == sides


def test_a_fragment_in_tensor_memory_is_folded_and_not_coloured_by_banks():
    layout = ts.parse("tmem_[32b](0x0000.0000) o ((_4,_3),_1,_1):((_65536,_1),_0,_0)")
    assert channels(layout) == {"H": "dim0"}
    rows = [line.split() for line in ts.draw(layout).text().splitlines()]
    assert ["8", "2", "65538", "131074", "196610"] in rows


def test_a_share_of_a_fragment_that_is_one_tile_is_drawn_on_that_tile():
    text = """auto acc = make_tensor(make_tmem_ptr<float>(),
            Layout<Shape<Shape<_128,_8>,_1,_1>,Stride<Stride<Int<65536>,_1>,_0,_0>>{});
        auto load = make_tmem_copy(SM100_TMEM_LOAD_32dp32b8x{}, acc);
        auto t = load.get_slice(tid).partition_S(acc);"""
    held, stored = ts.read(text).pick("t").origin.story().chain
    assert held.out_sizes == (128, 8)
    assert stored(37, 5) == (37 * 65536 + 5,)
