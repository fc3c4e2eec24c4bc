"""Go to takes what `where` takes, and agrees with it on every kind of page."""

import random

import numpy as np
import pytest
from support.browser import example
from support.samples import CUBE, MMA, REPLICATED, SWIZZLE

import tilescope as ts
from tilescope.jobs.question import spaces_of, starts_at_elements
from tilescope.jobs.where import answer

REUSED_NAMES = """
Threads: [T,W,R] -> [Y,X]
T: [[0,2],[0,4],[1,0],[2,0]]
W: [[4,0]]
R: [[0,1]]
Turn: [Y,X] -> [Y,X]
Y: [[0,1],[0,2],[0,4]]
X: [[1,0],[2,0],[4,1]]
Turn(Threads)
"""
THREAD_VALUE = "((4,16),(2,2)):((64,1),(32,16))"
SHARED = "#ttg.swizzled_shared<{vec = 2, perPhase = 1, maxPhase = 4, order = [1, 0]}>"
LAYOUTS = {
    "mma": (MMA, {}),
    "replicated": (REPLICATED, {}),
    "cube": (CUBE, {}),
    "swizzle": (SWIZZLE, {}),
    "shared": (SHARED, {"shape": "8x16"}),
    "broadcast": ("(3,5):(0,2)", {}),
    "backwards": ("(4,3):(-3,1)", {}),
    "padded": ("tensor(4,6).permute(1,0).pad(((1,1),(0,2)))", {}),
    "expression": ("row * 16 + (col ^ row)", {"ranges": {"row": 8, "col": 16}}),
    "thread-value": (THREAD_VALUE, {"tile": "32x8"}),
    "chain": (example("swizzle.spec"), {}),
    "reused names": (REUSED_NAMES, {}),
    "map": ("Turn: [Y,X] -> [Y,X]\nY: [[0,1],[0,2]]\nX: [[1,0],[2,1]]", {}),
    "quad pairs": ("SM70_8x8x4_F32F16F16F32_TN", {}),
    "atom": ("SM80_16x8x16_F32F16F16F32_TN", {}),
    "mfma": ("v_mfma_f32_16x16x16_f16", {}),
}
SPELLINGS = """\
T5|t37|T5:1|B0:T3:0|T 5|T999|3,2|(3, 2)|[0x3 0b10]|3|1,2,3|0:2,1-2|.,1|*,:2|2:,0|5:2,0
0:4:2,0|0:4:1,0|-1,0|a,b|lane=5|Lane = 5, warp=0|lane 5 warp 0|la=3|l=3|lane=|=3|lane=1 lane=2
reg=1 tid=3|value=1|cta=0|thread=3 lane=3|thread=33:36 register=0|lane=1 dim0=2|offset=7|offset=-3
OFF=2:5|offset=:3|dim=1|dim0=1|Y=3 X=2|x=1|constructor=1""".replace("\n", "|").split("|")
# For each question: null if the scene refuses it, else the root points that it selects and pins.
_ASK = """([number, questions]) => {
  const [{ page }, { model, query, selection, evaluate, state }] = [app.shown, tilescope];
  const scene = page.scenes[number];
  const [roots, count] = [model.everyPoint(scene), model.product(model.sizesOf(scene))];
  return questions.map((ask) => {
    if (!query.queryTest(ask, scene)) return null;
    const view = { ...state.newView(), selection: [{ ask }] };
    const states = selection.judgeOf(page, scene, view)(roots, count);
    const spot = query.spotOf(query.readQuery(ask, scene), scene);
    return {
      points: model.range(count).filter((i) => states[i] === selection.SHOWN)
        .map((i) => evaluate.pointAt(roots, i)),
      pinned: tilescope.focus.focusOf(page, view, spot)?.root ?? null,
    };
  });
}"""


def questions_for(layout):
    rng, questions = random.Random(0), list(SPELLINGS)
    for space in spaces_of(layout).every:
        for _ in range(6):
            values = {name: rng.choice(span) for name, span in space.bounds.items()}
            some = rng.sample(list(values), rng.choice([1, len(values)]))
            questions.append(" ".join(f"{name}={values[name]}" for name in some))
            questions.append(",".join(map(str, values.values())))
    return questions


def matches(layout, question):
    try:
        return [m for m in answer(layout, question).matches if m.element is not None and m.place]
    except ts.Error:
        return None


def root_of(match, layout):
    """The input of `layout` that a match of `where` names."""
    if starts_at_elements(layout):
        return match.element
    if list(match.place) == list(layout.inputs) or "lane" not in match.place:
        return tuple(match.place[name] for name in layout.inputs)
    inputs = layout.derived(out_axes=layout.in_axes, expressions=layout.variables)
    return ts.distribution(inputs)(*(match.place[n] for n in ("register", "lane", "warp", "block")))


def assert_agrees(bench, number, layout, expected=root_of, seen=tuple):
    questions, answered = questions_for(layout), 0
    for question, got in zip(
        questions, bench.page.evaluate(_ASK, [number, questions]), strict=True
    ):
        found = matches(layout, question)
        assert (got is None) == (found is None), question
        if found is not None:
            wanted = {expected(match, layout) for match in found}
            assert set(map(seen, got["points"])) == wanted, question
            assert got["pinned"] is None or seen(got["pinned"]) in wanted, question
            answered += 1
    assert answered >= 15


@pytest.mark.parametrize(
    ("way", "name"),
    [("view", name) for name in LAYOUTS] + [("offline", name) for name in ("chain", "atom")],
)
@pytest.mark.browser
def test_it_agrees_with_where(name, way, request):
    text, options = LAYOUTS[name]
    bench = request.getfixturevalue(way)(text, **options)
    document = ts.read(text, **options)
    names = "ABC" if "A" in document.layouts else [None]
    for number, picked in enumerate(names):
        assert_agrees(bench, number, document.pick(picked))


@pytest.mark.parametrize(
    ("first", "second"),
    [("mma", "replicated"), ("thread-value", "mma"), ("swizzle", "shared"), ("shared", "swizzle")],
)
def test_it_agrees_with_where_on_each_side_of_a_comparison(view, first, second):
    (text, options), (other, other_options) = LAYOUTS[first], LAYOUTS[second]
    against = {"text": other, "options": other_options}
    bench = view(text, **options, view={"tool": "compare", "against": against})
    layouts = [ts.parse(text, **options), ts.parse(other, **other_options)]
    for number, layout in enumerate(layouts):
        if "offset" in layout.inputs | layout.outputs:
            assert_agrees(bench, number, layout, lambda match, _: match.element)
        else:
            inputs = layout.derived(out_axes=layout.in_axes, expressions=layout.variables)
            own = ts.distribution(inputs)
            assert_agrees(bench, number, layout, seen=lambda point, own=own: own(*point))


@pytest.mark.parametrize("name", ["mma", "replicated", "thread-value", "swizzle"])
def test_it_agrees_with_where_on_a_diff(bench, cli, tmp_path, name):
    text, options = LAYOUTS[name]
    layout = ts.parse(text, **options)
    want = np.zeros(layout.in_sizes if name == "swizzle" else layout.out_sizes, "f4")
    got = want.copy()
    got[1, 2] = 1
    files = [tmp_path / file for file in ("got.npy", "want.npy", "diff.html")]
    np.save(files[0], got)
    np.save(files[1], want)
    flags = [word for key, value in options.items() for word in (f"--{key}", value)]
    assert cli("diff", *files[:2], "--layout", text, *flags, "-o", files[2]).status == 1
    assert_agrees(bench.goto(files[2].as_uri()), 0, layout, lambda match, _: match.element)


def test_the_box_in_a_comparison_and_on_an_atom(view):
    bench = view(MMA)
    bench.tool("Compare")
    bench.fill("Other layout", MMA.replace("[1, 2]", "[2, 1]"))
    bench.go("T5")
    assert bench.lit("first") == {(1, 2), (1, 3), (9, 2), (9, 3)}
    bench.go("T37:2")
    assert bench.readout()["first"] == {"dim0": "9", "dim1": "10"}
    bench.go("9,3")
    assert bench.lit("first") == bench.lit("second") == {(9, 3)}
    bench = view("SM80_16x8x16_F32F16F16F32_TN")
    bench.go("lane=5")
    assert [len(bench.lit(operand)) for operand in "ABC"] == [8, 4, 4]


def test_banks_knows_the_threads_of_the_access_on_show(view):
    bench = view(MMA)
    bench.tool("Banks")
    bench.page.locator(".tool textarea").fill("(16,16):(16,1)")
    bench.settle()
    for question in ("T37", "lane=5", "T37:2", "9,3"):
        bench.go(question)
        assert bench.lit("tensor") == {m.element for m in matches(ts.parse(MMA), question)}
    assert bench.owners() == [{"register": 3, "lane": 5, "warp": 0}]
    bench.go("offset=72")
    assert bench.lit("tensor") == {(4, 8)}


def test_an_access_to_a_part_of_a_tile_is_not_repeated_over_it(view):
    bench = view("(32,8):(8,1)", dtype="f32")
    bench.tool("Banks")
    bench.page.locator(".tool textarea").fill("tid, 0")
    bench.settle().go("T5")
    assert bench.lit("tensor") == {(5, 0)}


def test_the_box_holds_the_question_of_the_picture_on_show(view):
    bench = view(MMA)
    bench.tool("Compare")
    bench.fill("Other layout", MMA)
    bench.go("9,3")
    bench.tool("View")
    assert bench.control("Go to").input_value() == ""
    bench.tool("Compare")
    assert bench.control("Go to").input_value() == "9,3"


def test_a_chain_that_reuses_names_rings_the_owner_that_where_names(view):
    bench = view(REUSED_NAMES)
    bench.go("Y=3 X=2")
    assert bench.owners() == ts.owners(REUSED_NAMES, (3, 2))
