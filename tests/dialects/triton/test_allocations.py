"""Buffers by allocation, in TTGIR written after what Triton 3.9 prints."""

import pytest

import tilescope as ts
from tilescope.jobs.fix.repair import Wishes
from tilescope.jobs.fix.ttgir import buffer_repairs

BUFFER = "!ttg.memdesc<32x32xf32, #shared, #smem, mutable>"
HEAD = """#rows = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], \
warpsPerCTA = [4, 1], order = [1, 0]}>
#cols = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], \
warpsPerCTA = [1, 4], order = [0, 1]}>
#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#smem = #ttg.shared_memory
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:80"} {
tt.func public @k(%v: tensor<32x32xf32, #rows>, %given: BUFFER) {
%a = ttg.local_alloc %v : (tensor<32x32xf32, #rows>) -> BUFFER
%b = ttg.local_alloc %v : (tensor<32x32xf32, #rows>) -> BUFFER
"""
LOOP = "%r:3 = scf.for %i = %c0 to %n step %c1 iter_args(%s = %v, %x = %a, %y = %b) -> () : i32 {"


def load(name):
    return f"%t = ttg.local_load {name} : BUFFER -> tensor<32x32xf32, #cols>"


INNER = "scf.if %c {\nscf.yield\n}"
CASES = {
    "plain": ([load("%a")], ["%a"]),
    "both": ([load("%a"), load("%b")], ["%a", "%b"]),
    "carried": ([LOOP, load("%y"), "scf.yield %s, %x, %y : i32", "}"], ["%b"]),
    "after a loop": ([LOOP, "scf.yield %s, %x, %y : i32", "}", load("%r#2")], ["%b"]),
    "swapped": ([LOOP, load("%y"), INNER, "scf.yield %s, %y, %x : i32", "}"], ["%a and %b"]),
    "selected": (["%p = arith.select %c, %a, %b : BUFFER", load("%p")], ["%a and %b"]),
    "branches": (
        [
            "%p = scf.if %c -> (BUFFER) {",
            "scf.yield %a : BUFFER",
            "} else {",
            "scf.yield %b : BUFFER",
            "}",
            load("%p"),
        ],
        ["%a and %b"],
    ),
    "not followed": ([load("%given")], ["#shared"]),
}


@pytest.mark.parametrize(("body", "names"), CASES.values(), ids=CASES)
def test_buffers_of_one_type_are_told_apart_unless_they_can_meet(body, names):
    text = (HEAD + "\n".join(body) + "\n}\n}\n").replace("BUFFER", BUFFER)
    repairs = buffer_repairs(ts.read(text), Wishes(), by_allocation=True)
    assert [repair.name for repair in repairs] == names
    assert [repair.name for repair in buffer_repairs(ts.read(text), Wishes())] == ["#shared"]
