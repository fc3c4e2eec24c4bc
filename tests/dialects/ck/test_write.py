import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tilescope as ts
from tilescope import ck
from tilescope.core.axes import coordinate_axes
from tilescope.core.layout import offset_layout
from tilescope.core.swizzle import Swizzle
from tilescope.dialects.ck.write import write
from tilescope.ir.node import within

AXES = coordinate_axes([16, 32])
ROW, COLUMN = (axis.variable for axis in AXES)
SWIZZLED = Swizzle(2, 3, 2)(ROW * 32 + COLUMN)


def stages_when_written(layout):
    """Write `layout`, check that it reads back the same, and count the statements."""
    text = write(layout).text
    back, stored = ts.parse(text), ts.storage(layout)
    valid = stored.valid()
    assert np.array_equal(back.valid(), valid)
    assert np.array_equal(back.table()[0][valid], stored.table()[0][valid])
    return text.count(";")


@pytest.mark.parametrize(
    ("offset", "stages"),
    [
        (ROW * 40 + COLUMN + 7, 1),
        (480 - ROW * 32 + COLUMN, 1),
        (ROW % 4 * 200 + ROW // 4 * 32 + COLUMN, 2),
        (SWIZZLED, 3),
        (SWIZZLED + SWIZZLED // 64 * 4, 3),
        (ROW * 40 + (COLUMN ^ ROW % 4 * 8), 3),
        (Swizzle(2, 1, -3)(ROW * 32 + COLUMN), 3),
        (Swizzle(2, 2, 3)(ROW * 36 + COLUMN + 3), 5),
    ],
)
def test_a_storage_becomes_a_short_chain(offset, stages):
    assert stages_when_written(offset_layout(AXES, offset)) == stages


def test_a_box_of_valid_points_becomes_pads():
    mask = within(ROW - 1, 12) & (COLUMN < 30)
    assert stages_when_written(offset_layout(AXES, (ROW - 1) * 30 + COLUMN, mask)) == 2


@settings(max_examples=40)
@given(st.data(), st.lists(st.integers(0, 3), min_size=1, max_size=3))
def test_every_invertible_linear_storage_can_be_written(data, widths):
    bits = sum(widths)
    columns = data.draw(st.permutations([1 << bit for bit in range(bits)]))
    for _ in range(bits if bits > 1 else 0):
        a, b = data.draw(st.permutations(range(bits)))[:2]
        columns[a] ^= columns[b]
    shape = [1 << width for width in widths]
    bases = [list(map(int, np.unravel_index(column, shape))) for column in columns]
    outputs = {f"dim{i}": size for i, size in enumerate(shape)}
    stages_when_written(ts.linear({"offset": bases}, outputs))


@settings(max_examples=40)
@given(st.data(), st.lists(st.integers(0, 4), min_size=1, max_size=2))
def test_every_distribution_of_single_bits_can_be_written(data, widths):
    units = [
        [(d == dim) << bit for d in range(len(widths))]
        for dim, w in enumerate(widths)
        for bit in range(w)
    ]
    units = data.draw(st.permutations(units))
    split = data.draw(st.integers(0, len(units)))
    threads = data.draw(st.permutations([*units[split:], [0] * len(widths)]))
    bases = {"register": units[:split], "lane": threads[:5], "warp": threads[5:], "block": []}
    layout = ts.linear(bases, {f"dim{i}": 1 << width for i, width in enumerate(widths)})
    back = ts.distribution(ts.parse(write(layout).text))
    assert back.bases == layout.bases
    assert math.prod(back.out_sizes) == 1 << sum(widths)


def test_a_chain_keeps_its_stages_and_the_older_spelling_where_it_needs_it():
    rows = ck.make_naive_tensor_descriptor_packed([8, 4])
    plain = ck.XorTransform([8, 4], apply_modulo=False)
    first = ck.transform_tensor_descriptor(rows, [plain], [[0, 1]], [[1, 0]])
    chain = ck.transform_tensor_descriptor(first, [ck.XorTransform([4, 8])], [[0, 1]], [[0, 1]])
    assert stages_when_written(chain.layout()) == 3
    assert "make_xor_with_modulo_transform" in write(chain.layout()).text


@pytest.mark.parametrize(
    ("layout", "reason"),
    [
        (offset_layout(AXES, ROW * COLUMN), "not nested strides"),
        (offset_layout(AXES, ROW * 32 + COLUMN, ROW < COLUMN), "no box"),
        (offset_layout(AXES, ROW * (1 << 31) + COLUMN), "32 bits"),
        (ts.linear({"lane": [[1], [3]]}, {"x": 4}), "no XOR"),
        (ts.linear({"lane": [[1, 1]]}, {"x": 2, "y": 2}), "one dimension"),
        (ts.linear({"register": [[0]], "lane": [[1]]}, {"x": 2}), "cannot replicate"),
        (ts.linear({"lane": [[1]], "block": [[2]]}, {"x": 4}), "several blocks"),
    ],
)
def test_what_ck_cannot_say_is_refused_with_the_reason(layout, reason):
    with pytest.raises(ts.NotRepresentable, match=reason):
        write(layout)
