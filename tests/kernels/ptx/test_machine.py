import pytest
from support.ptx_snippets import loop, offsets, run, statuses

from tilescope import limits
from tilescope.errors import Error

LOAD = "ld.global.u32 v, [g]; setp.eq.u32 %p1, v, 0;"
WORDS = list(range(0, 256, 4))


@pytest.mark.parametrize(
    ("code", "expected"),
    [  # Worked by hand from the definitions in NVIDIA's PTX ISA.
        ("bfe.s32 v, 0x00000F00, 8, 4;", 0xFFFFFFFF),
        ("bfe.u32 v, 0xF0000000, 28, 9;", 15),
        ("bfe.s32 v, -1, 4, 0;", 0),
        ("bfi.b32 v, 5, 0xFFFF, 4, 4;", 0xFF5F),
        ("bmsk.clamp.b32 v, 4, 3;", 0x70),
        ("bmsk.clamp.b32 v, 30, 40;", 0xC0000000),
        ("bfind.u32 v, 0;", 0xFFFFFFFF),
        ("bfind.s32 v, -9;", 3),
        ("lop3.b32 v, 0xF0, 0xCC, 0xAA, 0x1A;", 0x1A),
        ("prmt.b32 v, 0x80221100, 0x77665544, 0xB741;", 0xFF774411),
        ("shf.r.clamp.b32 v, 1, 2, 40;", 2),
        ("shl.b32 v, 1, 32;", 0),
        ("shl.b32 v, 1, 200;", 0),
        ("shr.s32 v, 0x80000000, 99;", 0xFFFFFFFF),
        ("shr.u32 v, -1, 31;", 1),
        ("div.s32 v, -7, 2;", 0xFFFFFFFD),
        ("rem.s32 v, -7, 2;", 0xFFFFFFFF),
        ("mul24.lo.s32 v, 0xFFFFFF, 3;", 0xFFFFFFFD),
        ("cvt.sat.u8.s32 v, 300;", 255),
        ("cvt.rni.s32.f32 v, 0f40200000;", 2),
        ("cvt.rzi.u32.f32 v, -3.5;", 0),
        ("cvt.rzi.s32.f32 v, 1e20;", 0x7FFFFFFF),
        ("mov.b64 %rd1, {7, 9}; mov.b64 {_, v}, %rd1;", 9),
        ("mov.b32 v, 010;", 8),
        ("add.cc.u32 v, -1, 2; addc.u32 v, v, 10;", 12),
        ("sub.cc.u64 %rd1, 1, -1; subc.cc.u32 v, 0, 0; subc.u32 v, 10, 2;", 7),
        ("mad.lo.cc.u32 v, -1, 3, 3; madc.hi.u32 v, -1, 3, 0;", 3),
        ("dp4a.u32.s32 v, 0x0102, 0xFF03, 10;", 15),
        ("copysign.f32 v, -1.0, 2.0;", 0xC0000000),
        ("add.rz.f32 v, 0f3F800000, 0f33C00000;", 0x3F800000),
        ("add.rp.f32 v, 0f3F800000, 0f00800000;", 0x3F800001),
        ("fma.rn.f32 v, 0f3F800001, 0f3F800001, 0fBF800002;", 0x28800000),
        ("fma.rn.f32 v, 0f3F800800, 0f3F800800, 0f00800000;", 0x3F801001),
        ("setp.lo.u32 %p1|%p2, -1, 3; selp.b32 v, 1, 2, %p2;", 1),
        ("setp.ltu.f32 %p1, 0f7FC00000, 0f00000000; selp.b32 v, 1, 2, %p1;", 1),
        ("mov.pred %p1, -1; set.eq.and.u32.u32 v, 3, 3, !%p1;", 0),
    ],
)
def test_arithmetic(code, expected):
    code += "cvt.u64.u32 %rd2, v; add.u64 g, g, %rd2; st.global.u8 [g], 0;"
    assert offsets(run(code, threads=1)) == [expected]


@pytest.mark.parametrize(
    "code",
    [
        "div.u32 v, 4, 0;",
        "ex2.approx.f32 v, 0f00000000;",
        "novel.u32 v, t;",
        "mov.u32 v, %smid;",
        "",
    ],
)
def test_what_is_not_defined_is_unknown(code):
    assert statuses(run(code + "add.u32 at, at, v; st.shared.u32 [at], 0;")) == ["unknown"]


def test_both_sides_of_a_branch_on_data_keep_what_they_agree_on():
    trace = run(f"""{LOAD} @%p1 bra ELSE;
        mov.u32 %r1, at; mov.u32 %r2, at; st.shared.u32 [at], 0; bra END;
        ELSE: add.u32 %r1, at, 0; add.u32 %r2, at, 4;
        END: st.shared.u32 [%r2], 0; st.shared.u32 [%r1], 0;""")
    assert statuses(trace) == ["counted", "unknown", "unknown", "counted"]
    assert trace.sites[1].why.startswith("whether it runs depends on data loaded at line")
    assert offsets(trace) == WORDS and trace.sites[-1].executions == 1


def test_a_return_on_data_leaves_all_that_follows_unknown():
    assert statuses(run(f"{LOAD} @%p1 ret; bar.sync 0; st.shared.u32 [at], 0;"))[1] == "unknown"


def test_an_assertion_on_data_is_taken_to_hold():
    trace = run(f"{LOAD} @!%p1 bra OK; call __assertfail, (); OK: st.shared.u32 [at], 0;")
    assert offsets(trace) == WORDS


def test_an_assertion_that_fails_is_no_all_clear():
    trace = run("setp.ne.u32 %p1, n32, 8; @%p1 trap; st.shared.u32 [at], 0;", n=9)
    assert statuses(trace) == ["unknown"] and "traps" in trace.sites[0].why


def test_a_loop_on_data_forgets_memory_that_a_later_trip_changes():
    trace = run(f"""st.shared.u32 [at], at;
        AGAIN: ld.shared.u32 %r1, [at]; st.shared.u32 [at], 0; {LOAD} @%p1 bra AGAIN;
        st.shared.u32 [%r1], 0;""")
    assert statuses(trace)[-1] == "unknown"


def test_a_jump_table():
    trace = run("""and.b32 %r1, t, 1; TABLE: .branchtargets EVEN, ODD; brx.idx %r1, TABLE;
        ODD: add.u32 at, at, 512;
        EVEN: st.shared.u32 [at], 0;""", threads=4)  # fmt: skip
    assert offsets(trace) == [0, 516, 8, 524]


def test_only_scalars_that_matter_are_named():
    trace = run(
        """ld.param.u32 %r1, [m]; ld.param.u32 %r2, [unused]; st.shared.u32 [at], %r2;
        mov.u32 %r3, %ctaid.x; mad.lo.u32 at, %r3, %r2, at;"""
        + loop("st.shared.u32 [at], 0; add.u32 %r4, at, %r1; st.shared.u32 [%r4], 0;"),
        params=", .param .u32 m, .param .u32 unused",
    )
    assert trace.assumed == {"n": 256, "2": 256}
    rests = [(set(t.rests_on), set(t.addresses_rest_on)) for t in trace.sites]
    assert rests == [(set(), set()), ({"n"}, set()), ({"n", "2"}, {"2"})]


def test_a_value_that_an_assumed_branch_did_not_change_rests_on_it():
    trace = run(
        "setp.gt.u32 %p1, n32, 9; @%p1 bra END; add.u32 at, at, 4; END: st.shared.u32 [at], 0;"
    )
    assert trace.sites[0].addresses_rest_on == {"n"}


@pytest.mark.parametrize("skip", ["@%p1 ret;", "@!%p1"])
def test_an_access_that_an_assumption_skips_is_told(skip):
    trace = run(f"setp.gt.u32 %p1, n32, 9; {skip} st.shared.u32 [at], 0;")
    assert (trace.sites, trace.skipped_on, trace.assumed) == ([], {"n"}, {"n": 256})


def test_a_64_bit_stride_is_no_pointer():
    trace = run(
        "ld.param.u64 %rd1, [m]; add.u64 g, %rd1, g; st.global.u8 [g], 0;", params=", .param .u64 m"
    )
    assert trace.assumed == {"2": 256} and offsets(trace)[0] == 256


def test_a_struct_is_unknown_until_its_field_is_given():
    body = (
        "mov.b64 %rd1, p; ld.param.u32 %r1, [%rd1+12]; add.u32 at, at, %r1; st.shared.u32 [at], 0;"
    )
    params = ", .param .align 8 .b8 p[16]"
    assert "--arg 2+12=" in run(body, params=params).sites[0].why
    assert offsets(run(body, params=params, args={(2, 12): 8}))[:2] == [8, 12]


@pytest.mark.parametrize(("beta", "sites"), [(0, 0), (0.0, 0), (0.5, 1)])
def test_a_float_argument_decides_a_branch(beta, sites):
    body = "ld.param.f32 v, [beta]; setp.neu.f32 %p1, v, 0f00000000; @%p1 ld.global.f32 v, [g];"
    assert len(run(body, params=", .param .f32 beta", args={(2, 0): beta}).sites) == sites


@pytest.mark.parametrize("args", [{(5, 0): 1}, {(1, 4): 1}, {(1, 0): 1.5}, {(1, 0): 1 << 32}])
def test_an_argument_that_the_kernel_cannot_take_is_refused(args):
    with pytest.raises(Error, match="argument"):
        run("", args=args)


def test_a_generic_address_is_listed_in_each_space_that_it_reaches():
    body = """cvt.u64.u32 %rd1, at; cvta.shared.u64 %rd1, %rd1;
        setp.lt.u32 %p1, t, 2; selp.b64 %rd1, %rd1, g, %p1; st.u32 [%rd1+8], 0;"""
    trace = run(body, threads=3)
    assert [t.site.space for t in trace.sites] == ["shared", "global"]
    assert (offsets(trace, 0), offsets(trace, 1)) == ([8, 12], [8])


def test_cp_async_reads_nothing_for_a_source_size_of_0():
    trace = run("and.b32 %r1, t, 4; cp.async.ca.shared.global [at], [g], 4, %r1;")
    assert (len(offsets(trace, 0)), len(offsets(trace, 1))) == (64, 32)


def test_ldmatrix_takes_addresses_from_its_first_lanes():
    trace = run("mad.lo.u32 at, t, 16, s; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {v}, [at];")
    assert offsets(trace) == [*range(0, 128, 16), *range(512, 640, 16)]


@pytest.mark.parametrize(
    ("code", "sides"),
    [
        ("cp.async.bulk.tensor.1d.shared::cluster.global [at], [g, {0}], [s];",
         ["shared store", "global load"]),
        ("wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%r1, %r2}, g, g, 1, 1, 1, 0, 0;",
         ["shared load"]),
        ("tcgen05.mma.cta_group::1.kind::f16 [%r1], g, g, %r2, %p1;", ["shared load"]),
        ("wmma.store.d.sync.aligned.row.m16n16k16.f16 [g], {%r1, %r2}, 16;", ["global store"]),
        ("tex.1d.v4.u32.s32 {%r1, %r2, %r3, %r4}, [g, {t}];", ["global load"]),
        ("mapa.shared::cluster.u32 v, at, 1; st.shared::cluster.u32 [v], 0;", ["shared store"]),
    ],
)  # fmt: skip
def test_what_has_no_lane_addresses_is_listed_as_not_modelled(code, sides):
    trace = run(code)
    assert [f"{t.site.space} {t.site.op}" for t in trace.sites] == sides
    assert set(statuses(trace)) == {"not modelled"}


def test_a_call_that_cannot_be_followed_is_no_all_clear():
    trace = run("call.uni elsewhere, ();", before=".extern .func elsewhere();")
    assert statuses(trace) == ["unknown"] and "elsewhere" in trace.sites[0].why


ROLES = """setp.lt.u32 %p1, t, 32; @!%p1 bra WORKER;
    st.shared.u32 [s], 512; {signal} ret;
    WORKER: {wait} ld.shared.u32 v, [s]; add.u32 at, at, v; st.shared.u32 [at], 0;"""


def test_a_value_passes_between_warps_at_a_barrier():
    assert offsets(run(ROLES.format(signal="barrier.sync 1;", wait="barrier.sync 1;")))[0] == 640
    assert offsets(run(ROLES.format(signal="bar.arrive 1, 64;", wait="bar.sync 1, 64;")))[0] == 640


def test_a_value_behind_an_mbarrier_is_not_trusted():
    wait = "W: mbarrier.try_wait.parity.shared.b64 %p2, [s+8], 0; @!%p2 bra W;"
    trace = run(ROLES.format(signal="mbarrier.arrive.shared.b64 _, [s+8];", wait=wait))
    assert statuses(trace)[-1] == "unknown" and not trace.bugs


def test_neighbours_share_a_base_until_it_changes():
    trace = run(
        "ld.shared.u32 v, [at]; ld.shared.u32 v, [at+4]; add.u32 at, at, t; ld.shared.u32 v, [at];"
    )
    first, second, third = (t.site for t in trace.sites)
    assert first.base == second.base != third.base and second.offset == 4


def test_a_long_loop_is_counted_in_full_and_kept_in_few_patterns():
    trace = run(loop("st.global.u32 [g], 0; add.u64 g, g, 64;"), n=20_001)
    assert [pattern.repeats for pattern in trace.sites[0].patterns] == [5001, 5000, 5000, 5000]
    assert len(trace.sites[0].sequence) == limits.KEPT_EXECUTIONS
    assert offsets(trace, nth=999)[0] == 999 * 64 and not trace.cuts


@pytest.mark.parametrize("odd", [2, 63, 64, 65, 66, 67, 321, 322, 998, 999])
def test_a_leap_misses_no_trip(odd):
    body = f"setp.eq.u32 %p1, %r90, {odd}; @%p1 add.u64 g, g, 4; st.global.u32 [g], 0;"
    assert [p.repeats for p in run(loop(body), n=1000).sites[0].patterns] == [odd, 1000 - odd]


def test_a_loop_that_is_cut_says_so_and_what_follows_is_still_counted(monkeypatch):
    monkeypatch.setattr(limits, "KERNEL_STEPS", 2000)
    trace = run(loop("st.global.u32 [g], 0;") + "st.shared.u32 [at], 0;", n=1 << 30)
    assert statuses(trace) == ["unknown", "counted"] and trace.sites[0].cut
    assert len(trace.cuts) == 1 and "was cut" in trace.sites[0].why


def test_a_loop_with_no_way_out_ends(monkeypatch):
    monkeypatch.setattr(limits, "KERNEL_STEPS", 2000)
    trace = run("EVER: st.shared.u32 [at], 0; bar.sync 0; bra EVER;")
    assert statuses(trace) == ["unknown"] and trace.cuts


def test_a_loop_that_runs_away_on_an_assumed_scalar_is_cut_early():
    body = "sub.u32 n32, n32, 300;" + loop("st.shared.u32 [at], t;")
    [cut] = run(body).cuts
    assert "assumed values" in cut.message
    assert not run(body, n=100_000).cuts
