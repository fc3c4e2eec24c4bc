"""Expected values follow AMD's ISA manuals for CDNA3 and RDNA3."""

import pytest
from support.assembly import assembly

import tilescope as ts
from tilescope import limits
from tilescope.kernels.amdgcn.read import read_assembly
from tilescope.kernels.amdgcn.run import trace_assembly
from tilescope.kernels.trace import Launch

WORDS, WRITE = "v_lshlrev_b32 v1, 2, v0", "ds_write_b32 v1, v0"
LOAD = "s_load_dwordx2 s[4:5], s[0:1], 0\nglobal_load_dword v2, v1, s[4:5]"
SCALAR = "s_load_dword s6, s[0:1], 8"


def shared(report):
    return [access for access in report.accesses if access.space == "shared"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("s_and_not1_b32 s4, 12, 10\nv_mov_b32 v1, s4", 4),
        ("s_or_not1_b32 s4, 1, -9\nv_mov_b32 v1, s4", 9),
        ("v_sub_u32_e64 v1, 3, 5 clamp", 0),
        ("v_pk_add_u16 v1, 0x1ffff, 2", 0x10001),
        ("v_pk_add_u16 v1, 0x30001, 2 op_sel_hi:[1,0]", 0x50003),
        ("v_pk_lshlrev_b16 v1, 1, 0x30001 op_sel:[0,1] op_sel_hi:[0,0]", 0x20006),
        ("v_alignbyte_b32 v1, 1, 0x2000000, 3", 0x102),
        ("s_mov_b32 s4, 0\ns_mov_b32 s5, 8\ns_ff1_i32_b64 s6, s[4:5]\nv_mov_b32 v1, s6", 35),
        ("s_mov_b64 s[4:5], 48\ns_bfe_i64 s[6:7], s[4:5], 0x20004\nv_sub_u32 v1, 7, s7", 8),
        ("v_mov_b32 v2, 7\nv_dual_mov_b32 v2, 1 :: v_dual_mov_b32 v1, v2", 7),
    ],
)
def test_arithmetic(code, expected):
    module = read_assembly(assembly(code, "ds_write_b8 v1, v0"))
    [site] = trace_assembly(module, "k", Launch((64, 1, 1))).sites
    assert (site.status, site.execution(0)[0][0, 0]) == ("counted", expected)


@pytest.mark.parametrize(
    ("target", "shift", "code", "requests", "cost", "ideal"),
    [
        ("gfx90a", 2, "ds_read_b32 v2, v1", 1, 2, 2),
        ("gfx942", 7, "ds_read_b32 v2, v1", 1, 64, 2),
        ("gfx942", 2, "ds_read2_b32 v[2:3], v1 offset1:64", 2, 4, 4),
        ("gfx942", 3, "ds_write2st64_b32 v1, v0, v0 offset1:1", 2, 8, 4),
        ("gfx950", 3, "ds_read_b64_tr_b16 v[2:3], v1", 1, 2, 2),
        ("gfx1100", 3, "ds_load_b32 v2, v1", 2, 4, 2),
    ],
)
def test_costs(target, shift, code, requests, cost, ideal):
    [access] = ts.check(assembly(f"v_lshlrev_b32 v1, {shift}, v0", code, target=target)).accesses
    assert (access.line, access.requests, access.cost, access.ideal) == (2, requests, cost, ideal)


def test_exec_comes_back_after_an_if_and_else_on_data():
    branch = "v_cmp_eq_u32 vcc, 0, v2\ns_and_saveexec_b64 s[8:9], vcc"
    other = "s_xor_b64 s[8:9], exec, s[8:9]\ns_andn2_saveexec_b64 s[8:9], s[8:9]"
    code = WORDS, LOAD, branch, other, WRITE, "s_or_b64 exec, exec, s[8:9]", WRITE
    report = ts.check(assembly(*code))
    assert [access.status for access in shared(report)] == ["unknown", "counted"]
    assert report.status == 3


def test_a_loop_that_lanes_leave_on_data_ends_uncut():
    leave = "v_cmp_eq_u32 vcc, 0, v2\ns_or_b64 s[8:9], vcc, s[8:9]\ns_andn2_b64 exec, exec, s[8:9]"
    loop = f"s_mov_b64 s[8:9], 0\n.LBB0_1:\n{LOAD}\n{leave}\ns_cbranch_execnz .LBB0_1"
    report = ts.check(assembly(WORDS, loop, "s_or_b64 exec, exec, s[8:9]", WRITE))
    assert [access.requests for access in shared(report)] == [1]
    assert "cut" not in str(report)


def test_a_loop_past_the_limit_is_cut_and_says_so(monkeypatch):
    monkeypatch.setattr(limits, "WAVE_STEPS", 1000)
    again = "s_add_i32 s6, s6, -1\ns_cmp_lg_u32 s6, 0\ns_cbranch_scc1 .LBB0_1"
    text = assembly(WORDS, SCALAR, ".LBB0_1:", WRITE, again)
    assert ts.check(text, args={1: 50}).accesses[0].requests == 50
    report = ts.check(text, args={1: 10**9})
    assert (report.status, report.accesses[0].status) == (3, "unknown")
    assert "a loop was cut" in str(report)


def test_a_trap_is_no_all_clear():
    guard = "s_cmp_eq_u32 s6, 0\ns_cbranch_scc0 .LBB0_1\ns_trap 2\n.LBB0_1:"
    text = assembly(WORDS, SCALAR, guard, WRITE)
    assert [ts.check(text, args={1: n}).status for n in (0, 1)] == [3, 0]


@pytest.mark.parametrize("code", ["v_mov_b32_dpp v1, v0 wave_ror:1", "v_of_tomorrow_b32 v1, v0"])
def test_what_is_not_followed_is_unknown_and_named(code):
    [access] = ts.check(assembly(WORDS, code, WRITE)).accesses
    assert access.status == "unknown" and code.split()[0] in access.reason


@pytest.mark.parametrize(
    ("code", "kinds"),
    [
        ("s_barrier\nv_xor_b32 v1, 256, v1\nds_read_b32 v2, v1", []),
        ("v_xor_b32 v1, 256, v1\nds_read_b32 v2, v1", ["race"]),
        ("ds_read_b32 v2, v1 offset:512", ["uninitialized"]),
        ("ds_write_b32 v1, v0 offset:516", ["out-of-bounds"]),
    ],
)
def test_bugs(code, kinds):
    report = ts.check(assembly(WORDS, WRITE, code, lds=1024, threads=128))
    assert [bug.kind for bug in report.bugs] == kinds


def test_an_unaligned_access_is_not_modelled_and_no_bug():
    report = ts.check(assembly(WORDS, "ds_write_b32 v1, v0 offset:2"))
    assert (report.accesses[0].status, report.bugs) == ("not modelled", [])


@pytest.mark.parametrize(
    ("control", "expected"),
    [
        ("row_shr:1 row_mask:0xf bank_mask:0xf", [99, 16, 17, 18, 19, 20]),
        ("row_shr:1 row_mask:0xf bank_mask:0xf bound_ctrl:1", [0, 16, 17, 18, 19, 20]),
        ("row_shl:2 row_mask:0xf bank_mask:0x1", [18, 19, 20, 21, 99, 99]),
        ("row_ror:1 row_mask:0x2 bank_mask:0xf", [31, 16, 17, 18, 19, 20]),
        ("row_mirror row_mask:0xd bank_mask:0xf", [99] * 6),
        ("quad_perm:[1,0,3,3] row_mask:0xf bank_mask:0xf", [17, 16, 19, 19, 21, 20]),
    ],
)
def test_dpp_in_the_second_row(control, expected):
    code = "v_mov_b32 v1, 99", f"v_mov_b32_dpp v1, v0 {control}", "ds_write_b8 v1, v0"
    [site] = trace_assembly(read_assembly(assembly(*code)), "k", Launch((64, 1, 1))).sites
    assert (site.status, site.execution(0)[0][0, 16:22].tolist()) == ("counted", expected)
