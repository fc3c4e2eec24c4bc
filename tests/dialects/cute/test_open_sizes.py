"""A run-time size or stride is asked for only by a layout that depends on it."""

import random

import pytest

import tilescope as ts
from tilescope.errors import Error, Missing

KERNEL = """void kernel(half_t* p, int m, int k, int ld) {
    Tensor whole = make_tensor(make_gmem_ptr(p), make_shape(m, k), make_stride(ld, _1{}));
    Tensor tiles = local_tile(whole, Shape<_32,_16>{}, make_coord(blockIdx.x, _));
    Tensor tile = tiles(_, _, 0);
    auto mma = make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN{}, Layout<Shape<_2,_1>>{});
    Tensor share = mma.get_slice(threadIdx.x).partition_A(tile);
    Tensor registers = mma.get_slice(threadIdx.x).partition_fragment_A(tile);
    Tensor places = local_tile(make_identity_tensor(shape(whole)), Shape<_32,_16>{}, blockIdx.x);
}"""


def needs(document, name):
    try:
        document.layouts[name]
    except Missing as error:
        return set(error.names)
    return set()


def test_each_layout_asks_for_its_own_values():
    document = ts.read(KERNEL)
    assert {name: needs(document, name) for name in document.layouts if "." not in name} == {
        "whole": {"m", "k", "ld"},
        "tiles": {"k", "ld"},
        "tile": {"ld"},
        "share": {"ld"},
        "registers": set(),
        "places": set(),
    }


@pytest.mark.parametrize("size", ["rows[blockIdx.x]", "atoi(argv[1])", "ends[k + 1] - ends[k]"])
def test_a_size_that_only_the_running_program_knows_is_asked_for_by_its_variable(size):
    text = KERNEL.replace("int m, int k, int ld) {", f"int k, int ld) {{ int m = {size};")
    assert ts.read(text, defines={"ld": 64}).layouts["tile"](1, 0) == (64,)
    assert needs(ts.read(text, defines={"ld": 64}), "whole") == {"m", "k"}
    given = {"m": 96, "k": 32, "ld": 64}
    assert ts.read(text, defines=given).layouts["whole"].in_sizes == (96, 32)


@pytest.mark.parametrize("size", ["Rows{}", "Int<kRows>{}", "params.rows"])
def test_a_size_that_may_be_static_or_nested_is_not_left_open(size):
    with pytest.raises(Missing):
        ts.read(KERNEL.replace("(m, k)", f"({size}, k)")).layouts["registers"]


def test_an_index_that_could_be_an_underscore_is_not_taken_as_0():
    text = """void f(bool all) {
        auto at = conditional_return<kAll>(_, 0);
        auto t = make_tensor(p, Layout<Shape<_4,_8>>{})(_, at); }"""
    with pytest.raises(Missing, match="kAll"):
        ts.read(text).layouts["t"]


STEPS = [
    "local_tile({}, Shape<_4,_2>{{}}, make_coord(1, 0))",
    "local_tile({}, Shape<_2,_4>{{}}, make_coord(_, 1))",
    "local_partition({}, Layout<Shape<_2,_2>>{{}}, 3)",
    "local_partition({}, Layout<Shape<_2,_1>>{{}}, threadIdx.x)",
    "zipped_divide({}, Shape<_2,_2>{{}})",
    "composition({}, Layout<Shape<_2,_4>>{{}})",
    "domain_offset(make_coord(1, 2), {})",
    "{}(1, _)",
    "{}(_, 1)",
    "coalesce({})",
    "flatten({})",
    "make_fragment_like({})",
    "make_tensor_like({})",
    "recast<uint32_t>({})",
    "make_tensor({}.data() + 1, Layout<Shape<_2,_2>>{{}})",
]
TENSORS = [
    *(
        f"make_tensor({pointer}, make_shape({shape}), {stride})"
        for pointer in ("p", "make_smem_ptr(p, Swizzle<2,4,3>{})")
        for shape in ("m, n", "_8{}, n", "m, _8{}")
        for stride in ("make_stride(ld, _1{})", "Stride<_1,_16>{}", "LayoutRight{}")
    ),
    "make_identity_tensor(make_shape(m, n))",
]


def table_of(text, **defines):
    return [part.tolist() for part in ts.read(text, defines=defines).layouts["t"].table()]


def test_a_layout_that_is_read_without_a_value_is_the_same_with_any():
    draw, compared = random.Random(16), 0
    for _ in range(400):
        source = draw.choice(TENSORS)
        for step in draw.choices(STEPS, k=draw.randint(1, 3)):
            source = step.format(source)
        text = f"void f(half_t* p, int m, int n, int ld) {{ auto t = {source}; }}"
        try:
            table = table_of(text)
        except Error:
            continue
        for m, n, ld in [(8, 16, 16), (24, 40, 42)]:
            assert table_of(text, m=m, n=n, ld=ld) == table, source
        compared += 1
    assert compared > 60
