import os
import random
from contextlib import suppress
from pathlib import Path

import pytest
from support.damage import damaged
from support.ptx_snippets import kernel_text, offsets, run

from tilescope import limits
from tilescope.errors import Error, TooLarge
from tilescope.kernels.ptx.read import read_module
from tilescope.kernels.ptx.run import trace_kernel
from tilescope.kernels.trace import Launch

ROUNDS = int(os.environ.get("TILESCOPE_FUZZ_ROUNDS", "100"))
STORED = sorted((Path(__file__).parent / "data").glob("*.ptx"))
STORE = "st.shared.u32 [at], 0;"


def trace_all(text):
    module = read_module(text)
    return [trace_kernel(module, name, Launch((64, 1, 1))) for name in module.kernels]


def lines(trace):
    return [[frame.line for frame in traced.site.frames] for traced in trace.sites]


def test_inlined_frames_are_chained_through_the_latest_loc():
    trace = run(f""".loc 2 30 1, function_name $f, inlined_at 1 5 3
        .loc 2 30 1, function_name $f, inlined_at 1 7 3
        .loc 3 99 1, function_name $g, inlined_at 2 30 1
        {STORE}""")
    assert lines(trace) == [[99, 30, 7]]


def test_an_asm_block_lies_on_its_first_line():
    block = f"// begin inline asm\n.loc 1 10 1\n.loc 1 14 1\n{STORE}\n// end inline asm\n"
    assert lines(run(f"{block}.loc 1 11 1\n{STORE}")) == [[10], [11]]


def test_names_in_braces_are_their_own():
    inner = "{ .reg .b32 at; mov.u32 at, 0; bra L; L: }"
    assert offsets(run(f"{inner} {inner} st.shared::cta.u32\n[ at + 0 ], /* ; */ 0;"))[1] == 4


def test_an_element_of_an_array_is_an_address():
    assert (
        offsets(run("mov.u64 %rd1, w[3]; st.shared.u32 [%rd1], 0;", before=".shared .u32 w[8];"))[0]
        == 12
    )


def test_a_header_gives_the_block_and_the_parameters():
    module = read_module(""".weak .entry k(.param .u32 a);
        .entry k(.param .u64 .ptr .global .align 1 a, .param .align 8 .b8 b[24])
        .maxntid 16, 4 .pragma "nounroll"; .minnctapersm 2 { ret; }
        .file 1 "C:\\\\a // b;.cu", 0, 0""")
    kernel = module.kernels["k"]
    assert [(p.size, p.pointer, p.array) for p in kernel.params] == [
        (8, True, False),
        (24, False, True),
    ]
    assert (kernel.most_threads, module.files) == (64, {1: "C:\\a // b;.cu"})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("bra NOWHERE;", "there is no label 'NOWHERE'"),
        (f"add.u32 v, t, 1\n{STORE}", "cannot read the operand"),
        ("ld.shared.u32 v, [at;", "cannot read the operand"),
        ("ld.shared.u32 v;", "needs an address"),
        ("ld.shared v, [at];", "needs a type"),
        ("st.shared.u32 [at];", "needs a register"),
        ("42;", "does not start a PTX statement"),
        (".shared x[4];", "needs a space, a type and a name"),
        (".loc 1 x", "needs a file, a line and a column"),
    ],
)
def test_malformed_text_gets_its_line(body, message):
    with pytest.raises(Error, match=message) as caught:
        run(body)
    assert caught.value.span.line == 10


def test_text_that_is_cut_off_anywhere_in_a_kernel_says_so():
    text = kernel_text(STORE).rstrip()
    for end in range(text.index(".entry") + 6, len(text)):
        with pytest.raises(Error) as caught:
            read_module(text[:end])
        assert caught.value.span and "cut off" in caught.value.hint, text[:end]


def test_calls_that_multiply_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "KERNEL_INSTRUCTIONS", 1000)
    calls = "".join(f".func f{n}() {{ call f{n + 1}; call f{n + 1}; }}" for n in range(40))
    with pytest.raises(TooLarge, match="1,000 instructions"):
        run("call f0;", before=calls)


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_each_producers_ptx_is_counted_however_it_is_saved(path):
    text = path.read_text()
    for saved in (text, "\ufeff" + text.replace("\n", "\r\n") + "\0"):
        [trace] = trace_all(saved)
        assert {(t.site.space, t.status) for t in trace.sites} == {
            ("shared", "counted"),
            ("global", "counted"),
        }


@pytest.mark.slow
@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_damaged_text_is_run_or_refused(path, monkeypatch):
    monkeypatch.setattr(limits, "KERNEL_STEPS", 2000)
    rng, text, ran = random.Random(path.stem), path.read_text(), 0
    for _ in range(ROUNDS):
        with suppress(Error):
            ran += len(trace_all(damaged(rng, text)))
    assert 0 < ran < ROUNDS
