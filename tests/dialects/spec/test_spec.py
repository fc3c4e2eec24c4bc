import re
from functools import reduce

import pytest
from support.triton_answers import EXAMPLES

import tilescope as ts

SPECS = """
A: [T,R] -> [Y,X]  # Rows may come in any order.
R: [[0,1]]
T: [[0,2],
    [1,0]]

Turn: [Y,X] -> [Y,X]
Y: [[1,1]]
X: [[0,1],[0,2]]

Down: [Y] -> [Y]
Y: [[1]]
"""


def test_an_outputs_size_is_the_least_power_of_two_that_holds_its_bases():
    layout = ts.parse("L: [T,W] -> [Y,X,Z]\nT: [[5,0,0],[0,4,0]]\nW: []")
    assert (layout.inputs, layout.outputs) == ({"T": 4, "W": 1}, {"Y": 8, "X": 8, "Z": 1})
    assert layout(3, 0) == (5, 4, 0)


def test_t_w_and_r_are_lane_warp_and_register():
    layout = ts.distribution("L: [T,W,R] -> [X]\nT: [[2]]\nW: [[4]]\nR: [[1]]")
    assert layout.bases == {"register": [[1]], "lane": [[2]], "warp": [[4]], "block": []}


def test_several_specs_without_an_operation_are_listed():
    with pytest.raises(ts.Error, match="3 layouts"):
        ts.parse(SPECS)
    assert ts.parse(SPECS + "Down").name == "Down"


@pytest.mark.parametrize(
    ("operation", "bases"),
    [
        ("Turn(A)", {"T": [[0, 2], [1, 1]], "R": [[0, 1]]}),
        ("inv(A)", {"Y": [[2, 0]], "X": [[0, 1], [1, 0]]}),
        ("inv(A)(Turn)", {"Y": [[2, 1]], "X": [[0, 1], [1, 0]]}),
        ("A * A", {"T": [[0, 2], [1, 0], [0, 8], [2, 0]], "R": [[0, 1], [0, 4]]}),
        ("Turn(A) * Down", {"T": [[0, 2], [1, 1]], "R": [[0, 1]], "Y": [[2, 0]]}),
        ("Down * Down(Down)", {"Y": [[1], [2]]}),
        ("(Turn * Down)(A)", {"T": [[0, 2], [1, 1]], "R": [[0, 1]]}),
    ],
)
def test_operations_bind_in_their_order(operation, bases):
    layout = ts.parse(SPECS + operation)
    assert (layout.name, layout.bases) == (operation, bases)


def test_a_compositions_chain_gives_it_and_its_steps_are_named():
    layout = ts.parse(SPECS + "inv(A)(Turn(A))")
    story = layout.origin.story((2, 0))
    assert [link.name for link in story.chain] == ["A", "Turn", "inv(A)"]
    assert reduce(ts.Layout.then, story.chain).bases == layout.bases
    assert [step.name for step in story.steps] == ["A", "Turn", "Turn(A)", "inv(A)"]
    assert story.sections[1].lines[2] == "  Turn gives Y=1 X=1"
    assert story.diagram.boxes[-1].sources == (2, 3)


def test_specs_are_found_inside_a_log():
    text = (EXAMPLES / "swizzle.spec").read_text()
    assert ts.parse(f"loading the file\n{text}\nfinished in 3 s") == ts.parse(text)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (SPECS + "Trun(A)", "did you mean 'Turn'"),
        (SPECS + "A + A", "not '+'"),
        (SPECS + "Turn(A", "expected ')'"),
        (SPECS + "A(Turn)", "A takes [T,R], but Turn gives [Y,X]"),
        (SPECS + "Turn(A * A)", "reaches"),
        (SPECS + "A\nTurn", "only one operation"),
        (SPECS + "A: [T] -> [X]\nT: []", "two specs are called 'A'"),
        (SPECS + "Y: [[1]]", "two rows for Y"),
        (SPECS + "Q: [[1]]", "no input 'Q'"),
        ("L: [T,R] -> [X]\nT: [[1]]", "no row for R"),
        ("L: [T,T] -> [X]\nT: [[1]]", "two axes"),
        ("L: [T] -> [Y,X]\nT: [[1]]", "each of Y, X"),
        ("L: [T] -> [X]\nT: [[-1]]", "from 0 up"),
        ("L: [T] -> [X]\nT: [[1],[1]]\ninv(L)", "several inputs"),
        ("L: [T] -> [X]\nT: [[2]]\ninv(L)", "never reached"),
        (SPECS + "Down" + "(Down)" * 1000, "more than 256 operators"),
        (SPECS + "(" * 1000 + "A" + ")" * 1000, "deep"),
    ],
    ids=lambda text: text[-24:],
)
def test_bad_specs_get_their_cause_and_place(text, says):
    with pytest.raises(ts.Error, match=re.escape(says)) as caught:
        ts.parse(text)
    assert caught.value.span
