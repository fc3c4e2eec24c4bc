"""What the browser computes and shows is what Python says."""

import itertools
import json
import random

import numpy as np
import pytest
from support.browser import EXAMPLES, example
from support.random_expressions import expression
from support.samples import CK_DEFINES, CUBE, MMA, REPLICATED, SWIZZLE

import tilescope as ts
from tilescope.ir.evaluate import evaluate
from tilescope.ir.node import toposort, var
from tilescope.jobs.draw.layouts import layout_scene
from tilescope.jobs.draw.style import Style
from tilescope.jobs.draw.values import class_scene, values_scene
from tilescope.workbench.page_data import EXACT, program

EVALUATE = """(cases) => JSON.stringify(JSON.parse(cases).map(([program, columns]) => {
  const arrays = columns.map((column) => Float64Array.from(column));
  return [...tilescope.evaluate.evaluate(program, arrays, columns[0].length)[0]];
}))"""


def in_browser(bench, cases):
    """As text, which Playwright carries much faster than nested lists."""
    return json.loads(bench.page.evaluate(EVALUATE, json.dumps(cases)))


def assert_same_colours(bench, scene):
    """To within the rounding of a half."""
    want = scene.colors(scene.cells(scene.panels[-1].whole))
    got = np.array(bench.colors("tensor"))
    for shift in (0, 8, 16):
        gaps = (got >> shift & 255) - (want >> shift & 255)
        assert np.abs(gaps).max() <= 1


def random_cases(count):
    """(node, variables, a column of values for each)."""
    rng = random.Random(5)
    while count:
        variables = [var(name, rng.choice([7, 1000, 2**33 + 5, 2**40])) for name in "xy"]
        shifted = [v - rng.choice([0, v.hi // 2, v.hi]) for v in variables]
        node = expression(rng, shifted, 4)[0]
        if node.src and all(max(part.hi, -part.lo) < EXACT for part in toposort([node])):
            columns = [[0, v.hi, *(rng.randint(0, v.hi) for _ in range(10))] for v in variables]
            count -= 1
            yield node, variables, columns


def test_the_browser_evaluates_as_numpy_does(offline):
    cases = list(random_cases(400))
    sent = [(program([node], variables), columns) for node, variables, columns in cases]
    got = np.array(in_browser(offline(SWIZZLE), sent))
    want = np.array(
        [
            np.broadcast_to(
                evaluate([node], dict(zip(v, map(np.array, columns), strict=True)))[0], 12
            )
            for node, v, columns in cases
        ]
    )
    assert got.tolist() == want.tolist()
    assert min((want > 2**32).sum(), (want < -(2**32)).sum()) > 100
    assert len({node[0] for sent_program, _ in sent for node in sent_program["nodes"]}) == 13


def test_more_points_than_one_chunk(offline):
    x = var("x", 2**40)
    points = list(range(2**35, 2**35 + 2500))
    sent = [(program([(x ^ x // 8) % 1000 - x], [x]), [points])]
    assert in_browser(offline(SWIZZLE), sent) == [[(p ^ p // 8) % 1000 - p for p in points]]


def test_numbers_that_a_browser_would_round_are_refused():
    with pytest.raises(ts.TooLarge, match="browser"):
        ts.draw(f"({2**30},{2**30}):({2**30},1)").html()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (MMA, {}),
        (REPLICATED, {}),
        (CUBE, {}),
        (example("ck_policy.hpp"), {"defines": CK_DEFINES, "pick": "MakeLoadDistribution"}),
        ("((3,4),2):((0,1),4)", {"tile": "4x2"}),
    ],
    ids=["mma", "replicated", "cube", "ck", "three copies"],
)
def test_hover_names_every_owner(view, text, options):
    bench = view(text, **options)
    reading = {key: value for key, value in options.items() if key != "pick"}
    layout = ts.read(text, **reading).pick(options.get("pick"))
    rng = random.Random(1)
    for _ in range(5):
        cell = [rng.randrange(size) for size in layout.out_sizes]
        bench.hover("tensor", cell)
        assert list(bench.readout()["tensor"].values()) == list(map(str, cell))
        owners = [
            {name: value for name, value in owner.items() if layout.inputs[name] > 1}
            for owner in ts.owners(layout, cell)
        ]
        assert sorted(map(str, bench.owners())) == sorted(map(str, owners))


def test_hover_on_the_hardware_gives_the_element_in_binary_coloured_by_axis(view):
    bench = view(MMA)
    bench.hover("hardware", (3, 26, 1, 0))
    assert ts.parse(MMA)(3, 26, 1, 0) == (14, 13)
    assert bench.readout()["tensor"] == {"dim0": "14", "dim1": "13"}
    assert bench.text(".block .bits").split() == ["11", "11010", "1", "1110", "1101"]
    bits = bench.page.locator(".block[data-panel='0.1'] .bits b")
    colors = bits.evaluate_all("(all) => all.map((b) => b.style.getPropertyValue('--first'))")
    register, lane, warp = (f"var(--axis-{axis})" for axis in range(3))
    assert colors == [register, lane, lane, lane, warp, lane, lane, register]


def test_every_cell_is_labelled_with_its_owner(view):
    texts, layout = view(MMA).written("tensor"), ts.parse(MMA)
    owners = [ts.owners(layout, cell)[0] for cell in np.ndindex(16, 16)]
    want = [(f"T{o['warp'] * 32 + o['lane']}", str(o["register"])) for o in owners]
    assert texts[:512] == list(itertools.chain(*want))


@pytest.mark.parametrize("palette", ["soft", "safe", "hsv"])
def test_pixels_have_the_colours_of_the_static_picture(offline, palette):
    options = {"color_axes": {"lane": "H", "warp": "S"}, "palette": palette}
    scene = layout_scene(ts.parse(MMA), Style(**options))
    assert_same_colours(offline(MMA, **options), scene)


def test_a_layout_of_2_to_the_40_points_is_exact_and_says_that_it_is_sampled(view):
    text = f"Sw<3,3,30> o ({2**20},{2**20}):({2**20},1)"
    bench = view(text)
    assert "sampled" in bench.text(".badge")
    bench.go("1000003,999983")
    assert bench.readout()["memory"] == {"offset": str(*ts.parse(text)(1000003, 999983))}
    assert bench.text(".badge:visible") == ""


def test_outputs_keep_their_names_and_x_goes_across(view):
    bench = view(ts.linear({"lane": [[1, 0], [2, 0], [0, 1]]}, {"x": 8, "y": 2}))
    assert bench.geometry("tensor")["shape"] == [2, 8]
    assert {"x: 8", "y: 2"} <= set(bench.written("tensor"))
    assert bench.lit("tensor") == set(np.ndindex(2, 4))
    assert "held by nobody" in bench.text(".legend")
    bench.hover("tensor", (6, 1))
    assert "held by nobody" in bench.text(".readout")


def test_a_tensor_shows_its_values_and_their_owners(offline):
    values = np.random.default_rng(0).normal(size=(16, 32)).astype(np.float32)
    scene = values_scene(values, ts.parse(MMA))
    bench = offline(scene)
    assert_same_colours(bench, scene)
    bench.hover("tensor", (9, 30))
    assert np.float32(bench.readout()["element"]["value"]) == values[9, 30]
    assert [{**owner, "block": 0} for owner in bench.owners()] == ts.owners(MMA, (9, 14))


def test_each_name_of_a_record_is_a_reading(offline):
    got, want = np.array([[1.1, 2**60]]), np.array([[1, 2**60 + 1]])
    labels = np.rec.fromarrays([np.abs(got - want), got, want], names="error,got,want")
    bench = offline(class_scene([[1, 0]], ["matches", "differs"], labels=labels))
    bench.hover("tensor", (0, 0))
    assert bench.readout()["element"] == {"error": "0.1", "got": "1.1", "want": "1"}
    bench.hover("tensor", (0, 1))
    assert bench.readout()["element"]["want"] == str(2**60 + 1)


def test_a_diff_shows_its_mismatches_and_their_owners(bench, cli, tmp_path):
    files = [EXAMPLES / name for name in ("got.csv", "want.csv", "accumulator.ttgir")]
    assert cli("diff", *files[:2], "--layout", files[2], "-o", tmp_path / "x.html").status == 1
    bench.goto((tmp_path / "x.html").as_uri())
    got, want = (np.loadtxt(file, delimiter=",") for file in files[:2])
    colors = np.array(bench.colors("tensor"))
    assert ((colors != colors[0, 0]) == (got != want)).all()
    assert "register bit 0 and register bit 1 are swapped" in bench.text(".notes")
    bench.hover("tensor", (9, 14))
    assert bench.readout()["here"]["class"] == "differs"
    shown = bench.readout()["element"]
    assert (float(shown["got"]), float(shown["want"])) == (got[9, 14], want[9, 14])
    assert [{**owner, "block": 0} for owner in bench.owners()] == ts.owners(MMA, (9, 14))


def test_one_mismatch_among_cells_smaller_than_pixels_is_still_drawn(offline):
    classes = np.zeros((1024, 1024), np.uint8)
    classes[701, 333] = 1
    bench = offline(class_scene(classes, {"matches": 0x0000FF, "differs": 0xFF0000}))
    red = """() => {
      const { base } = app.stage.cards[0];
      const { data } = base.getContext("2d").getImageData(0, 0, base.width, base.height);
      return new Uint32Array(data.buffer).includes(0xff0000ff);
    }"""
    assert bench.page.evaluate(red)
    assert bench.text(".badge") == "worst of each"


def test_every_cell_has_its_seam_on_a_screen_of_any_density(offline):
    seams = """(ratio) => {
      const [{ picture }, canvas] = [app.stage.cards[0], document.createElement("canvas")];
      const surface = new tilescope.surface.CanvasSurface(canvas, 1000, 600, ratio);
      surface.cells(picture.frame, app.theme, 1);
      const { data } = surface.pen.getImageData(0, (picture.y + 2) * ratio, canvas.width, 1);
      return new Uint32Array(data.buffer).filter((pixel, x, row) => !pixel && row[x - 1]).length;
    }"""
    page = offline("(4,64):(64,1)").page
    assert [page.evaluate(seams, ratio) for ratio in (1, 1.25, 1.5, 2)] == [64] * 4
