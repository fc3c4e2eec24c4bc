import io
import os
import re
import subprocess
import sys
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from support.picture_reading import SVG, plain, svg_cells, svg_words, terminal_cells

import tilescope as ts
from tilescope.core.story import Box, Diagram
from tilescope.ir.node import var

DUMP = Path(__file__).parents[2] / "examples/matmul_sm80.ttgir"
ATOM = "SM80_16x8x16_F32F16F16F32_TN"
SWIZZLED = "Sw<3,3,3> o _0 o (_64,_64):(_64,_1)"


@pytest.fixture(autouse=True)
def piped(monkeypatch):
    for name in ("COLUMNS", "LINES", "NO_COLOR", "FORCE_COLOR", "COLORTERM"):
        monkeypatch.delenv(name, raising=False)


def test_a_file_is_listed_and_its_main_layouts_drawn(cli):
    ran = cli("show", DUMP)
    drawn = re.findall(r"(?m)^\* (\S.*?>)(?:  |$)", ran.out)
    assert ran.status == 0 and "tensor<128x128xf32, #mma>" in drawn
    assert all(f"\n{name}\n" in ran.out for name in drawn)
    assert max(map(len, ran.out.splitlines())) <= 80


def test_an_alias_says_which_tensor_it_means(cli):
    out = cli("show", DUMP, "--name", "#mma").out
    assert "#mma means tensor<128x128xf32, #mma>" in out
    assert "the repeating unit, 32x16 of 128x128" in out


def test_a_figure_of_a_whole_file_shows_repeating_units():
    words = " ".join(svg_words(ts.draw(DUMP.read_text()).svg()))
    assert "the repeating unit, 32x16 of 128x128" in words and "T127" in words


def test_colour_only_adds(cli, monkeypatch):
    bare = cli("show", ATOM, "--name", "C").out
    monkeypatch.setenv("FORCE_COLOR", "1")
    coloured = cli("show", ATOM, "--name", "C").out
    assert "\x1b" not in bare and ";48;5;" in coloured
    assert terminal_cells(plain(coloured)) == terminal_cells(bare) != {}
    monkeypatch.setenv("NO_COLOR", "1")
    assert cli("show", ATOM, "--name", "C").out == bare


def test_each_thread_has_a_colour_of_its_own_in_the_terminal():
    text = ts.draw(ts.read(DUMP.read_text()).pick("#mma")).text(color=True)
    pairs = set(re.findall(r"48;2;([\d;]+)m +T(\d+)", text))
    assert len(pairs) == len({ground for ground, _ in pairs}) == len({t for _, t in pairs}) == 128


@pytest.mark.parametrize(
    "source", [ATOM, SWIZZLED, "(3,4,60):(1,3,12)", "1000:3", "tensor(4,6).pad(((1,1),(0,2)))"]
)
@pytest.mark.parametrize("width", [30, 80, 200])
def test_text_fits_and_is_ascii_when_asked(source, width):
    text = plain(ts.draw(source, spaces=width == 80).text(width=width, unicode=False, color=True))
    assert text.isascii() and max(map(len, text.splitlines())) <= width


def test_unheld_and_masked_cells_are_marked():
    sparse = ts.draw(ts.linear({"lane": [[0, 2], [1, 0]]}, {"row": 2, "col": 4}))
    assert [terminal_cells(sparse.text())[1, col] for col in range(4)] == ["T2", "×", "T3", "×"]
    assert "× held by nobody" in sparse.text() and "held by nobody" in svg_words(sparse.svg())
    assert "- masked" in ts.draw("tensor(2,2).pad(((0,1),(0,0)))").text(unicode=False)


def test_overlapping_elements_are_all_listed_in_memory():
    assert "0,2;1,1;2,0" in ts.draw("(3,3):(1,1)", spaces=True).text(width=120)


def test_slices_and_windows(cli):
    whole = cli("show", "(3,4,6):(1,3,12)").out
    assert all(f"dim2 = {i}" in whole for i in range(6))
    one = cli("show", "(3,4,6):(1,3,12)", "--slice", "dim0=2,dim2=4:6").out
    assert "window" in one
    assert terminal_cells(one) == {
        (i, j): str(2 + 3 * i + 12 * j) for i in range(4) for j in (4, 5)
    }


def test_operands_stand_as_in_a_product_and_b_says_that_it_is_turned():
    picture = ts.draw(ATOM)
    texts = ElementTree.fromstring(picture.svg()).iter(f"{SVG}text")
    at = {
        t.text: (float(t.get("x")), float(t.get("y"))) for t in texts if t.text in ("A", "B", "C")
    }
    assert at["A"][1] == at["C"][1] > at["B"][1] and at["A"][0] < at["B"][0] == at["C"][0]
    text = picture.text(width=200)
    assert "B: K down, N across" in text and "B's coordinates are (N, K)" in text
    # PTX ISA, m16n8k16: b2 of lane 5 is at k = 2 * (5 % 4) + 8, n = 5 // 4.
    assert terminal_cells(text.partition("A: M down")[0])[10, 1] == "T5:2"


def test_a_64x64_svg_is_small_real_text():
    svg = ts.draw(SWIZZLED).svg()
    assert len(svg.encode()) < 500_000 and "href" not in svg
    want = {(r, c): [str(r * 64 + (c ^ r % 8 * 8))] for r in range(64) for c in range(64)}
    assert {at: cell[1] for at, cell in svg_cells(svg).items()} == want


@pytest.mark.slow
def test_files_are_the_same_in_every_process(tmp_path):
    script = (
        "import sys, tilescope as ts\n"
        "graph = ts.parse('(4,8):(9,1)').expressions[0]\n"
        f"picture = ts.draw({ATOM!r}, graph, highlight='thread=3')\n"
        "for suffix in ('.svg', '.png', '.txt'): picture.save(sys.argv[1] + suffix)"
    )
    for seed in "12":
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", script, tmp_path / seed], env=environment, check=True)
    for suffix in ("svg", "png", "txt"):
        assert (tmp_path / f"1.{suffix}").read_bytes() == (tmp_path / f"2.{suffix}").read_bytes()


def test_png_has_the_colours_of_the_svg():
    picture = ts.draw("(4,8):(8,1)")
    counted = Image.open(io.BytesIO(picture.png())).getcolors(1 << 16)
    colours = {"#" + bytes(pixel).hex() for count, pixel in counted if count > 1000}
    assert {fill for fill, _, _ in svg_cells(picture.svg()).values()} <= colours


def test_names_stay_text():
    name = "</text><script>&\x1b[2J\x00"
    picture = ts.draw({name: ts.linear({"lane<b>": [[1]]}, {name: 2})})
    assert "</text><script>&?[2J?" in svg_words(picture.svg())
    assert "\x1b" not in picture.text() and picture.png().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["-o", "tile.jpg"], "cannot tell the format"),
        (["--color", "dim0"], "NAME=VALUE"),
        (["--color-range", "H=1"], "two numbers"),
        (["--window", ":,:", "-o", "tile.svg"], "past the limit"),
    ],
)
def test_refusals_write_nothing(cli, tmp_path, monkeypatch, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    ran = cli("show", "(4096,4096):(4096,1)", *arguments)
    assert ran.status == 2 and complaint in ran.err and not list(tmp_path.iterdir())


def boxes_of(svg):
    rects = [r for r in ElementTree.fromstring(svg).iter(f"{SVG}rect") if r.get("rx")]
    return [tuple(float(r.get(key)) for key in ("x", "y", "width", "height")) for r in rects]


def test_boxes_stand_below_their_sources_and_never_overlap():
    random = np.random.default_rng(0)
    sources = [
        tuple(random.integers(0, i, random.integers(3)).tolist()) if i else () for i in range(80)
    ]
    diagram = Diagram("", tuple(Box("n" * (i % 9 + 1), sources=s) for i, s in enumerate(sources)))
    svg = ts.draw(diagram).svg()
    boxes = boxes_of(svg)
    assert all(boxes[s][1] < boxes[i][1] for i, group in enumerate(sources) for s in group)
    for a, b in combinations(boxes, 2):
        assert a[1] != b[1] or a[0] + a[2] < b[0] or b[0] + b[2] < a[0]
    assert svg.count("z") - svg.count("size") == sum(map(len, sources))  # One for each arrowhead.


@pytest.mark.slow
def test_a_deep_graph_stays_narrow():
    x = value = var("x", 8)
    for step in range(1000):
        value = value * (step + 2) % 7 + x
    boxes = boxes_of(ts.draw(value).svg())
    assert len(boxes) == 4001 and max(box[0] for box in boxes) < 1000


def test_a_descriptor_is_drawn_with_its_chain():
    picture = ts.draw(
        "transform_tensor_descriptor(make_naive_tensor_descriptor_packed(make_tuple(4, 8)),"
        "make_tuple(make_merge_transform(make_tuple(8, 4))),"
        "make_tuple(sequence<1, 0>{}), make_tuple(sequence<0>{}))"
    )
    assert {"merge", "31"} <= set(svg_words(picture.svg())) and "→ merge" in picture.text()


def test_html_and_notebooks():
    picture = ts.draw("(4,8):(8,1)", name="</script>tile")
    assert (
        picture.html().lower().startswith("<!doctype html")
        and "</script>tile" not in picture.html()
    )
    assert picture._repr_html_().startswith("<iframe")
