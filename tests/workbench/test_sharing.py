"""Links, saved files and notebooks; and names that look like markup."""

import base64
import json
import xml.etree.ElementTree as ET
import zlib

import pytest
from PIL import Image
from support.browser import EXAMPLES, Bench, example
from support.samples import MARKUP, MMA, SWIZZLE, VERSION_1

import tilescope as ts


def fragment(state):
    return "#v1." + base64.urlsafe_b64encode(zlib.compress(json.dumps(state).encode())).decode()


def test_a_version_1_link_still_opens(home):
    home.goto(home.page.url.split("#")[0] + VERSION_1)
    assert home.tabs() == ["Conflict", "Accumulator"]
    assert home.page.evaluate("document.documentElement.dataset.theme") == "dark"
    assert home.titles() == ["tensor"]
    assert home.geometry("tensor")["cell"] == 30
    assert home.control("Palette").input_value() == "Colour-blind safe"
    assert (home.control("Hue").input_value(), home.control("Hue to").input_value()) == (
        "lane",
        "0.5",
    )
    assert home.control("Place of dim0 in tensor").input_value() == "across"
    assert home.control("Slice of warp in hardware").input_value() == "1"
    assert home.owners() == [{"register": 2, "lane": 7, "warp": 1}]
    home.click("Fit tensor")
    assert home.lit("tensor") == {(14, 9), (8, 0), (9, 0), (8, 1), (9, 1)}
    home.click("Conflict")
    assert home.titles() == ["before", "after"]
    assert "instruction 2 of 8" in home.text(".steppers")


def test_a_reload_brings_back_the_view(view):
    bench = view(SWIZZLE)
    bench.fill("Layout text", MMA)
    bench.choose("Hue", "warp")
    bench.select("tensor", (2, 3), (5, 9))
    bench.click("Zoom into hardware")
    before = bench.colors("tensor"), bench.lit("tensor"), bench.geometry("hardware")
    bench.until("(await tilescope.state.readLink())?.tabs[0].views?.main.cameras")
    bench.page.reload()
    bench.settle()
    assert (bench.colors("tensor"), bench.lit("tensor"), bench.geometry("hardware")) == before


@pytest.mark.parametrize(
    ("link", "words"),
    [
        ("#v2.abc", "needs a newer tilescope"),
        ("#v1.abc", "cut or damaged"),
        (
            fragment({"tabs": [{"source": {"text": MMA}, "views": {"main": {"selection": [7]}}}]}),
            "could not be restored",
        ),
    ],
    ids=["newer", "cut", "nonsense"],
)
def test_a_bad_link_is_said_to_be_so_and_the_page_works(home, link, words):
    home.page.add_init_script(
        "new MutationObserver(() => (window.said ??= document.querySelector('.toast')?.innerText))"
        ".observe(document, {childList: true, subtree: true})"
    )
    home.goto(home.page.url.split("#")[0] + link)
    assert words in home.page.evaluate("said")
    assert len(home.lit("tensor")) == 256


def test_a_saved_dump_works_offline(bench, cli, tmp_path):
    path = tmp_path / "kernel.html"
    assert cli("view", EXAMPLES / "transpose_sm80.ttgir", SWIZZLE, "-o", path).status == 0
    bench.goto(path.as_uri())
    assert bench.tabs() == ["transpose_sm80.ttgir", SWIZZLE]
    assert not bench.control("Layout text").is_editable()
    for name in list(ts.read(example("transpose_sm80.ttgir")).layouts)[:2]:
        bench.click(name)
        assert bench.text("h1") == name
    bench.tool("Explain")
    assert "Bit matrix" in bench.text(".explanation")
    bench.click(SWIZZLE)
    bench.go("3,5")
    assert bench.goto(bench.copy("Copy a link to this view")).lit("tensor") == {(3, 5)}
    bench.click("Copy as")
    assert "#ttg.swizzled_shared" in bench.text(".copies")


def test_two_layouts_of_a_saved_page_can_be_compared_if_they_were_when_it_was_saved(view, tmp_path):
    bench = view(SWIZZLE)
    bench.tool("Compare")
    bench.fill("Other layout", "(8,16):(16,1)")
    bench.goto(bench.save("HTML", tmp_path).as_uri())
    assert bench.titles() == ["first", "second", "difference"]


def test_markup_stays_text_in_the_page_and_in_every_export(view, tmp_path):
    layout = ts.linear({MARKUP: [[0, 1], [1, 0]]}, {f"{MARKUP}0": 2, "col": 2})
    bench = view(layout, name=MARKUP, input_name=f"{MARKUP}in")

    def assert_plain():
        bench.tool("Explain")
        bench.hover("output", (1, 0))
        assert (bench.tabs(), bench.titles()[0]) == ([MARKUP], f"{MARKUP}in")
        assert bench.readout()[f"{MARKUP}in"] == {MARKUP: "2"}
        assert bench.page.locator("script").count() == 2
        assert not [t for t in bench.page.locator("b").all_inner_texts() if t.startswith("x")]

    assert_plain()
    figure = ET.parse(bench.save("SVG", tmp_path))
    assert {MARKUP, f"{MARKUP}0: 2"} <= {node.text for node in figure.iter()}
    assert not {node.tag.split("}")[1] for node in figure.iter()} & {"b", "script"}
    width = int(figure.getroot().get("width"))
    with Image.open(bench.save("PNG", tmp_path)) as image:
        assert image.width == 2 * width
        colors = {color[:3] for _, color in image.getcolors(1 << 20)}
    assert all(tuple(c.to_bytes(3)) in colors for row in bench.colors("output") for c in row)
    saved = bench.save("HTML", tmp_path)
    assert MARKUP not in saved.read_text("utf-8") + ts.draw({MARKUP: layout}).html()
    bench.goto(saved.as_uri())
    assert_plain()


def test_a_figure_has_the_text_of_every_cell(view, tmp_path):
    figure = ET.parse(view(SWIZZLE).save("SVG", tmp_path))
    texts = [node.text for node in figure.iter() if node.tag.endswith("text")]
    assert " ".join(map(str, ts.parse(SWIZZLE).table()[0].ravel())) in " ".join(texts)


def test_several_pictures_share_a_notebook(bench, tmp_path):
    shown = [ts.parse(MMA)._repr_html_(), ts.draw(SWIZZLE, name=MARKUP)._repr_html_()]
    (tmp_path / "notebook.html").write_text(
        f'<div style="display:flex">{"".join(shown)}</div>', encoding="utf-8"
    )
    bench.page.goto((tmp_path / "notebook.html").as_uri())
    first, second = (Bench(frame) for frame in bench.page.main_frame.child_frames)
    for picture, query in ((second, "1,2"), (first, "3,4")):
        picture.settle().control("Go to").fill(query)
        picture.control("Go to").press("Enter")
        picture.settle()
    assert first.lit("tensor") == {(3, 4)}
    assert (second.text("h1"), second.readout()["tensor"]) == (MARKUP, {"dim0": "1", "dim1": "2"})


def test_a_notebook_that_removes_the_frame_shows_a_still_picture(bench, tmp_path):
    path = tmp_path / "notebook.html"
    path.write_text(ts.parse(MMA)._repr_html_(), encoding="utf-8")
    bench.page.goto(path.as_uri())
    still = bench.page.get_by_alt_text("tilescope")
    assert not still.is_visible()
    bench.page.evaluate("document.querySelector('iframe').remove()")
    assert still.is_visible()
    assert base64.b64decode(still.get_attribute("src").partition(",")[2]) == ts.draw(MMA).png()


def test_a_large_swizzle_is_a_small_file():
    assert len(ts.draw("Sw<3,3,3> o (4096,4096):(4096,1)", dtype="f16").html().encode()) < 300_000


@pytest.mark.slow
def test_the_tour_runs():
    names = {}
    cells = json.loads(example("tour.ipynb"))["cells"]
    shown = []
    for cell in cells:
        if cell["cell_type"] == "code":
            assert cell["outputs"] == []
            *statements, last = cell["source"]
            exec("".join(statements), names)
            shown.append(eval(last, names))
    frames = [value._repr_html_() for value in shown if hasattr(value, "_repr_html_")]
    assert len(frames) >= 3
    assert all(frame.startswith("<iframe") for frame in frames)
    assert names["before"].ways > names["after"].ways == 1
    assert "swapped" in str(shown[-1])
