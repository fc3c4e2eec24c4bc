import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.random_expressions import expression

import tilescope as ts
from tilescope.core.axes import Axis, Role, coordinate_axes
from tilescope.core.inverse import invert
from tilescope.core.layout import Layout, offset_layout
from tilescope.core.swizzle import Swizzle
from tilescope.core.views import access
from tilescope.ir.evaluate import at
from tilescope.ir.node import ONE


def stored(shape, function, mask=None):
    axes = coordinate_axes(shape)
    index = [axis.variable for axis in axes]
    return offset_layout(axes, function(*index), mask(*index) if mask else ONE)


@st.composite
def linear_layouts(draw, inputs=("register", "lane"), outputs=None):
    outputs = outputs or {name: 1 << draw(st.integers(0, 3)) for name in ("dim0", "dim1")}
    vector = st.tuples(*(st.integers(0, size - 1) for size in outputs.values()))
    return ts.linear({name: draw(st.lists(vector, max_size=3)) for name in inputs}, outputs)


def preimages(layout):
    found = {}
    for backwards in itertools.product(*map(range, layout.in_sizes[::-1])):
        if (value := layout(*backwards[::-1])) is not None:
            found.setdefault(value, []).append(backwards[::-1])
    return found


def assert_inverse_laws(layout):
    found, (back, copies) = preimages(layout), invert(layout)
    cells = list(itertools.product(*map(range, layout.out_sizes)))
    for cell in cells:
        assert back(*cell) == found.get(cell, [None])[0]
        if cell in found:
            point = dict(zip(back.variables, cell, strict=True))
            assert at([copies], point) == (len(found[cell]),)
    for cell in cells[:: max(1, len(cells) // 5)]:
        assert [tuple(o.values()) for o in ts.owners(layout, cell)] == found.get(cell, [])
    assert layout.injective == all(len(points) == 1 for points in found.values())
    assert layout.surjective == (len(found) == len(cells))


@given(linear_layouts())
def test_inverse_of_a_linear_layout_is_its_smallest_preimage(layout):
    assert_inverse_laws(layout)


def test_inverse_of_any_layout_is_its_smallest_preimage():
    rng = random.Random(0)
    for _ in range(120):
        axes = coordinate_axes([rng.choice([2, 3, 4, 6, 8]) for _ in range(2)])
        row, col = (axis.variable for axis in axes)
        strided = row * rng.choice([0, 1, 2, 8, 9, 16]) + col * rng.choice([0, 1, 3, 8])
        tangled = expression(rng, [row, col], 2)[0] % 40
        padded = Swizzle(1, 0, 2)(strided) + Swizzle(1, 0, 2)(strided) // 8
        mask = rng.choice([ONE, ONE, row < 2])
        offset = rng.choice([strided, 200 - strided, tangled, Swizzle(2, 0, 3)(strided), padded])
        assert_inverse_laws(offset_layout(axes, offset, mask))


@given(linear_layouts(), st.data())
def test_then_is_function_composition(a, data):
    vector = st.tuples(st.integers(0, 15))
    bases = {
        name: data.draw(st.lists(vector, min_size=bits, max_size=bits))
        for name, bits in reversed([(n, size.bit_length() - 1) for n, size in a.outputs.items()])
    }
    b = ts.linear(bases, {"offset": 16})
    for index in itertools.product(*map(range, a.in_sizes)):
        assert a.then(b)(*index) == b(*a(*index)[::-1])


@given(linear_layouts(), linear_layouts(), linear_layouts())
def test_product_is_associative(a, b, c):
    assert ((a * b) * c).bases == (a * (b * c)).bases


@given(linear_layouts())
def test_a_layout_survives_its_own_inverse(layout):
    assert layout.then(ts.inverse(layout)).then(layout).bases == layout.bases


def test_product_puts_the_second_factor_above_the_first():
    lanes = ts.linear({"lane": [[1], [2]]}, {"x": 4})
    more = ts.linear({"lane": [[1, 0]], "warp": [[0, 1]]}, {"x": 2, "y": 2})
    assert (lanes * more).bases == {"lane": [[1, 0], [2, 0], [4, 0]], "warp": [[0, 1]]}


@pytest.mark.parametrize(
    ("shape", "function", "bases"),
    [
        ([4], lambda i: i * 3, None),
        ([2, 2], lambda i, j: i + j, None),
        ([4], lambda i: 3 - i, None),
        ([6], lambda i: i, None),
        ([4, 4], lambda i, j: i * 5 + j, None),
        ([4], lambda i: i + i, {"dim0": [[2], [4]]}),
        ([2], lambda i: i * 3, {"dim0": [[3]]}),
        ([4], lambda i: i * 7 // 7, {"dim0": [[1], [2]]}),
    ],
)
def test_linearity_is_proved_and_not_probed(shape, function, bases):
    assert stored(shape, function).bases == bases


def test_a_masked_layout_has_no_bases_and_no_value_there():
    layout = stored([4], lambda i: i, lambda i: i < 3)
    assert (layout.bases, layout(3), layout(2)) == (None, None, (2,))
    assert layout.valid().tolist() == [True, True, True, False]


@pytest.mark.parametrize("pitch", [1 << 20, (1 << 20) + 8])
@pytest.mark.parametrize("swizzle", [Swizzle(0, 0, 0), Swizzle(3, 3, 17)])
def test_a_trillion_points_answer_point_questions_but_give_no_table(pitch, swizzle):
    layout = stored([1 << 20] * 2, lambda row, col: swizzle(row * pitch + col))
    offset = swizzle(1000003 * pitch + 77)
    assert layout(1000003, 77) == (offset,)
    assert ts.owners(layout, [offset]) == [{"dim0": 1000003, "dim1": 77}]
    assert ts.inverse(layout)(offset) == (1000003, 77)
    assert layout.injective
    with pytest.raises(ts.TooLarge):
        layout.table()


def test_large_tables_take_fast_paths_to_the_same_values():
    row, col = np.indices((512, 300))
    for function in (lambda r, c: r * 512 + (c ^ r % 8 * 8), lambda r, c: r % 7 * 999 + c // 3 * r):
        assert np.array_equal(stored([512, 300], function).table()[0], function(row, col))
        part = function(row, col)[:, :256]
        assert np.array_equal(stored([512, 256], function).table()[0], part)


def test_then_refuses_outputs_that_leave_the_next_layout():
    with pytest.raises(ts.Error, match="reaches 9"):
        stored([4], lambda i: i * 3).then(stored([8], lambda i: i))


@pytest.mark.parametrize("index", [(4,), (-1,), (0, 0), (1.5,)])
def test_a_bad_index_is_refused(index):
    with pytest.raises(ts.Error):
        stored([4], lambda i: i)(*index)


def thread_value(count, **thread_options):
    thread = Axis("t", count, Role.THREAD, **thread_options)
    value = Axis("v", 2, Role.REGISTER)
    return Layout((thread, value), coordinate_axes([count, 2]), (thread.variable, value.variable))


def test_threads_split_by_the_warp_size_of_the_target():
    assert ts.distribution(thread_value(128))(1, 5, 3, 0) == (101, 1)
    assert ts.distribution(thread_value(128), "mi300")(1, 37, 1, 0) == (101, 1)
    ragged = ts.distribution(thread_value(48))
    assert (ragged(0, 15, 1, 0), ragged(0, 16, 1, 0)) == ((47, 0), None)


def test_a_thread_axis_may_skip_hardware_threads():
    quad_pair = ts.distribution(thread_value(8, threads=(0, 1, 2, 3, 16, 17, 18, 19)))
    assert (quad_pair(0, 17, 0, 0), quad_pair(0, 4, 0, 0)) == ((5, 0), None)


def test_access_meets_coordinates_by_position_not_by_name():
    threads = ts.linear({"lane": [[1, 0], [0, 1]]}, {"dim1": 2, "dim0": 2})
    offsets = access(threads, stored([2, 2], lambda i, j: i * 10 + j))
    assert offsets.table()[0].ravel().tolist() == [0, 10, 1, 11]


def test_views_refuse_a_layout_that_points_the_other_way():
    with pytest.raises(ts.Error, match="where they are stored"):
        ts.storage(thread_value(4))
    with pytest.raises(ts.Error, match="who holds what"):
        ts.distribution(stored([4], lambda i: i))
