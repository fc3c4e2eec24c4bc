import pytest
from support.ptx_snippets import loop, run

from tilescope import limits

WRITE, BARRIER = "st.shared.u32 [at], t;", "bar.sync 0;"
READ_ACROSS = "xor.b32 %r1, at, 128; ld.shared.u32 v, [%r1];"
ON_DATA = "ld.global.u32 v, [g]; setp.eq.u32 %p1, v, 0;"


def kinds(*args, **options):
    return [bug.kind for bug in run(*args, **options).bugs]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (WRITE + BARRIER + READ_ACROSS, []),
        (WRITE + READ_ACROSS, ["race"]),
        (WRITE + BARRIER + READ_ACROSS + WRITE, ["race"]),
        (WRITE + "xor.b32 %r1, at, 4; ld.shared.u32 v, [%r1];", []),
        (WRITE + "xor.b32 %r1, at, 128; st.shared.u32 [%r1], 0;", []),
        (
            ".loc 1 1 1\n" + WRITE + "\n.loc 1 2 1\nxor.b32 %r1, at, 128; st.shared.u32 [%r1], 0;",
            ["race"],
        ),
        (WRITE + BARRIER + "red.shared.add.u32 [s], 1;", []),
        (WRITE + BARRIER + "red.shared.add.u32 [s], 1; ld.shared.u32 v, [s];", ["race"]),
        ("red.shared.add.u32 [s], 1;", ["uninitialized"]),
        ("ld.shared.u32 v, [at];" + WRITE, ["uninitialized"]),
        ("st.shared.u32 [at+-4], 0;", ["out-of-bounds"]),
        ("st.shared.u32 [at+768], 0;", []),
        ("st.shared.u32 [at+772], 0;", ["out-of-bounds"]),
        ("st.shared.v2.u32 [at], {0, 0};", ["misaligned"]),
        (loop(WRITE + BARRIER + READ_ACROSS + BARRIER), []),
        (loop(WRITE + BARRIER + READ_ACROSS), ["race"]),
        (loop("st.shared.u32 [at], t; add.u32 at, at, 4;" + BARRIER), ["out-of-bounds"]),
    ],
)
def test_bugs(body, expected):
    assert kinds(body, n=200) == expected


@pytest.mark.parametrize(
    "body",
    [
        ON_DATA + "@%p1 st.shared.u32 [at+4000], 0;",
        ON_DATA + "@%p1" + " " + WRITE + BARRIER + READ_ACROSS,
        ON_DATA + "st.shared.u32 [v], 0;" + BARRIER + READ_ACROSS,
        ON_DATA + WRITE + "@%p1 " + BARRIER + READ_ACROSS,
        "cp.async.bulk.shared::cluster.global [s], [g], 256, [s+512];" + READ_ACROSS,
        WRITE + "mbarrier.arrive.shared.b64 _, [s+512];" + READ_ACROSS,
        WRITE + "barrier.cluster.arrive; barrier.cluster.wait;" + READ_ACROSS,
        WRITE + "bar.sync 1, 32;" + READ_ACROSS,
    ],
)
def test_nothing_is_reported_that_may_not_happen(body):
    assert kinds(body) == []


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("mad.lo.u32 at, n32, 4, at;" + WRITE, "out-of-bounds"),
        ("setp.lt.u32 %p1, n32, 9; @%p1 " + WRITE + BARRIER + READ_ACROSS, "uninitialized"),
        (f"{WRITE} setp.gt.u32 %p1, n32, 9; @%p1 bra END; {BARRIER} END: {READ_ACROSS}", "race"),
        (f"{WRITE} setp.lt.u32 %p1, n32, 9; @%p1 {BARRIER} {READ_ACROSS}", "race"),
    ],
)
def test_a_bug_that_rests_on_an_assumed_scalar_waits_until_it_is_given(body, kind):
    trace = run(body)
    assert not trace.bugs and "give n" in trace.notes[-1]
    assert kinds(body, n=256) == [kind]


def test_a_bug_has_its_threads_and_address():
    trace = run("st.shared.u32 [at+776], 0;")
    [bug] = trace.bugs
    assert bug.threads == (62, 63) and bug.address == trace.regions[0].start + 1024
    assert bug.message.startswith("thread 62 writes 4 bytes at byte 1024 of s, which has 1,024")


def test_dynamic_memory_ends_only_where_its_size_is_given():
    body, before = "st.shared.u32 [d+4096], 0;", ".extern .shared .align 16 .b8 d[];"
    assert kinds(body, before=before) == []
    assert kinds(body, before=before, shared_bytes=4096) == ["out-of-bounds"]


def test_a_race_on_one_late_trip_is_found():
    body = f"{WRITE} setp.ne.u32 %p1, %r90, 150; @%p1 {BARRIER} {READ_ACROSS} {BARRIER}"
    assert (kinds(loop(body), n=150), kinds(loop(body), n=200)) == ([], ["race"])


def test_the_search_for_bugs_says_where_it_stopped(monkeypatch):
    monkeypatch.setattr(limits, "JUDGED_ACCESSES", 2)
    trace = run("".join(f"st.shared.u32 [at+{256 * i}], t;" for i in range(5)))
    assert not trace.bugs and "first 2 different shared accesses" in trace.notes[0]
