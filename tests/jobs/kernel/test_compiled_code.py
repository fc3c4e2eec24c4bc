"""`ts.check` and the command, on PTX: costs, statuses, merging and what is assumed."""

import json
import os
import random
from pathlib import Path

import pytest
from support.damage import damaged
from support.ptx_snippets import kernel_text, loop

import tilescope as ts
from tilescope import limits
from tilescope.kernels.compiled import MachineCode, SassAccess, SourceLine
from tilescope.kernels.inputs import assembly

WRITE, ON_DATA = "st.shared.u32 [at], t;", "ld.global.u32 v, [g];"
ROUNDS = int(os.environ.get("TILESCOPE_FUZZ_ROUNDS", "300")) // 5


def text_of(*lines, **parts):
    """Line i is on line i of k.cu."""
    body = "".join(f".loc 1 {number} 1\n{line}\n" for number, line in enumerate(lines, 1))
    return kernel_text(body, before='.file 1 "k.cu"', **parts)


def check(*lines, **options):
    return ts.check(text_of(*lines), **{"block": 32} | options)


def figures(report):
    return [(a.line, a.name, a.width, a.requests, a.cost, a.ideal) for a in report.accesses]


@pytest.fixture(autouse=True)
def sass(monkeypatch):
    """Stands in for ptxas, and says that there is none until it is filled."""
    found = {}
    monkeypatch.setattr(assembly, "assembled", lambda *_: MachineCode(found, "no ptxas was found"))
    return found


def test_each_line_has_its_cost_and_its_reason():
    report = check(
        "mad.lo.u32 %r1, t, 32, s; st.shared.u32 [%r1], t;",
        "mad.wide.u32 %rd1, t, 8, g; ld.global.u32 v, [%rd1];",
        WRITE,
    )
    assert figures(report) == [
        (1, "shared store", 4, 1, 8, 1),
        (2, "global load", 4, 1, 8, 4),
        (3, "shared store", 4, 1, 1, 1),
    ]
    assert [access.reason[:6] for access in report.accesses] == ["8-way:", "2x the", ""]
    assert report.status == 1


@pytest.mark.parametrize(
    ("code", "status", "said"),
    [
        (WRITE, 0, "no finding in 1 counted access"),
        (loop(WRITE), 0, "argument 1 = 256, which decides the requests of line 1"),
        ("mad.wide.u32 %rd1, n32, 4, g; st.global.u32 [%rd1], 0;", 3, "assuming argument 1"),
        (ON_DATA + "st.shared.u32 [v], 0;", 3, "its address depends on data loaded at line 1"),
        (ON_DATA + "cvt.rzi.u32.f16 v, v; st.shared.u32 [v], 0;", 3, "data loaded at line 1"),
        (ON_DATA + "setp.eq.u32 %p1, v, 0; @%p1 " + WRITE, 3, "one request takes 1 wavefront,"),
        ("cp.async.bulk.shared::cluster.global [s], [g], 256, [s];", 0, "not modelled: TMA"),
        ("st.sharde.u32 [at], t;", 3, "st.sharde.u32 is no instruction that we know"),
        ("sst.shared.u32 [at], t;", 3, "sst.shared.u32 is no instruction that we know"),
        ("ld.shared.u32 v, [at];", 1, "k.cu:1: uninitialized: thread 0 reads 4 bytes at byte 0"),
    ],
)
def test_the_command_and_the_function_agree_on_the_status(cli, tmp_path, code, status, said):
    path = tmp_path / "k.ptx"
    path.write_text(text_of(code))
    ran, report = cli("check", path, "--block", 32), ts.check(path, block=32)
    assert ran.status == report.status == status
    assert said in str(report) and ran.out.split() == str(report).split()
    assert json.loads(cli("check", path, "--block", 32, "--json").out)["status"] == status


def test_a_cut_loop_is_no_all_clear(monkeypatch):
    monkeypatch.setattr(limits, "KERNEL_STEPS", 500)
    report = check(loop(WRITE), args={1: 2**31})
    assert (report.status, report.accesses[0].cost) == (3, None)
    assert "a loop was cut" in str(report)


NEIGHBOURS = "mad.lo.u32 %r1, t, 16, s;" + "".join(
    f"st.shared.u32 [%r1+{4 * i}], t;" for i in range(4)
)


def test_without_a_ptxas_neighbours_may_be_merged():
    [access] = check(NEIGHBOURS).accesses
    assert (access.width, access.cost) == (4, 16)
    assert "may be merged by ptxas: no ptxas was found" in access.reason


@pytest.mark.parametrize(("width", "requests", "cost"), [(16, 1, 4), (8, 2, 8), (4, 4, 16)])
def test_widths_are_those_of_the_sass(sass, width, requests, cost):
    sass["k"] = (SassAccess("store", width, (SourceLine("k.cu", 1),), "STS", "R0", 0),) * requests
    assert figures(check(NEIGHBOURS)) == [(1, "shared store", width, requests, cost, 4)]


def test_sizes_whose_product_overflows_are_assumed_smaller():
    product = "mul.lo.u32 %r1, n32, n32; mul.lo.u32 %r1, %r1, %r1; setp.lt.u32 %p1, t, %r1;"
    report = check(f"{product} @%p1 {WRITE}")
    assert report.accesses[0].cost == 1 and "argument 1 = 64" in report.assumptions[0]


def test_a_pointer_in_a_struct_is_known_through_its_rounding():
    code = """ld.param.b64 %rd1, [tensor]; add.s64 %rd1, %rd1, 15; and.b64 %rd1, %rd1, -16;
        mad.wide.u32 %rd1, t, 4, %rd1; st.global.u32 [%rd1], 0;"""
    report = ts.check(text_of(code, params=", .param .align 8 .b8 tensor[8]"), block=32)
    assert figures(report) == [(1, "global store", 4, 1, 4, 4)]


def test_the_address_of_tensor_memory_counts_as_written():
    allocate = "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [s], 64; bar.sync 0;"
    report = check(allocate, "ld.shared.u32 v, [s];", "ld.shared.u32 v, [s+64];")
    assert [(bug.kind, bug.line) for bug in report.bugs] == [("uninitialized", 3)]


def test_modifiers_may_stand_apart_from_their_opcode():
    assert figures(check("st.shared .u32 [at], t;")) == figures(check(WRITE))


def test_cut_off_ptx_gets_a_located_error_from_the_command(cli, tmp_path):
    path = tmp_path / "k.ptx"
    path.write_text(text_of(WRITE)[:-8])
    ran = cli("check", path, "--block", 32)
    assert (ran.status, ran.out) == (2, "")
    assert "cut off" in ran.err and "st.shared.u32" in ran.err


@pytest.mark.slow
@pytest.mark.parametrize("name", ["nvrtc_ring", "nvrtc_calls", "triton_transpose"])
def test_damaged_ptx_is_reported_on_or_refused(name, monkeypatch):
    monkeypatch.setattr(limits, "KERNEL_STEPS", 2000)
    text = (Path(__file__).parents[2] / "kernels/ptx/data" / f"{name}.ptx").read_text()
    rng, refused = random.Random(f"{name} costs"), 0
    for _ in range(ROUNDS):
        try:
            assert str(ts.check(damaged(rng, text), block=None if "triton" in name else 64))
        except ts.Error:
            refused += 1
    assert 0 < refused < ROUNDS
