"""morok's vector accesses, in the forms that its devectorizer builds on the way."""

import pytest
from support.uop_rows import values

import tilescope as ts
from tilescope.ir.node import UOp

INDEX, FLOAT = "Scalar(Index)", "Scalar(Float32)"


def wide(count, scalar="Float32"):
    return f"Vector {{ scalar: {scalar}, count: {count} }}"


def pointer(base=FLOAT):
    return f"Ptr {{ base: {base}, addrspace: Local, size: Some(96), vcount: 1 }}"


def node(op, dtype, *src, arg=None):
    return UOp(op, src, arg, dtype)


def number(n):
    return node("CONST", INDEX, arg=f"Int({n})")


def at(step):
    row = node("Mul", INDEX, node("RANGE", INDEX, number(2), arg="R0, Loop"), number(10))
    return node("Add", INDEX, row, number(step))


BUFFER = node("DEFINE_LOCAL", pointer(), arg="0")
PAIR = node("VECTORIZE", wide(2, "Index"), at(1), at(5), arg="len=2")


def address(index, op="INDEX", base=BUFFER):
    return node(op, pointer(), base, index)


def gep(vector, dtype, *places):
    return node("GEP", dtype, vector, arg=f"indices={list(places)}")


def loaded(place, dtype):
    layouts = ts.read(ts.tree(node("LOAD", dtype, BUFFER, place))).layouts
    assert list(layouts) == ["load_local0"]
    return values(layouts["load_local0"])


CAST = node("CAST", pointer(wide(2)), address(at(4)))
JOINED = node("PTR_CAT", pointer(), CAST, address(at(0)))


@pytest.mark.parametrize(
    ("place", "first_row"),
    [
        (address(at(3), "PTR_INDEX"), [3]),
        (address(number(2), "PTR_INDEX", address(at(3))), [5]),
        (address(at(4)), [4, 5, 6, 7]),
        (CAST, [4, 5]),
        (address(PAIR), [1, 5]),
        (address(PAIR, base=node("VECTORIZE", pointer(), BUFFER, BUFFER)), [1, 5]),
        (address(gep(PAIR, INDEX, 1)), [5]),
        (address(gep(PAIR, wide(3, "Index"), 1, 0, 1)), [5, 1, 5]),
        (address(node("CAT", wide(3, "Index"), at(9), PAIR)), [9, 1, 5]),
        (JOINED, [4, 5, 0]),
        (gep(JOINED, wide(3), 2, 0, 1), [0, 4, 5]),
    ],
)
def test_each_element_of_a_load(place, first_row):
    dtype = wide(len(first_row)) if first_row[1:] else FLOAT
    assert loaded(place, dtype) == first_row + [offset + 10 for offset in first_row]


@pytest.mark.parametrize(
    ("place", "message"),
    [
        (address(gep(PAIR, INDEX, 2)), "does not have"),
        (address(number(1), "PTR_INDEX", node("CAST", pointer(wide(2)), BUFFER)), "own elements"),
        (node("PTR_CAT", pointer(), CAST, address(PAIR)), "single offsets"),
    ],
)
def test_an_address_that_is_unclear_is_refused(place, message):
    with pytest.raises(ts.Error, match=message):
        loaded(place, FLOAT)
