"""No verdict rests on a part of a text that only happens to come last."""

import pytest

KERNEL = "__global__ void k(float* o) { int tid = threadIdx.x; int at = tid * 32; o[at] = 0; %s }\n"
RANGES = ("--range", "threadIdx.x=32", "--range", "n=32", "--dtype", "f32")


@pytest.mark.parametrize(
    "text",
    [
        KERNEL % "int lane = tid % 32;",
        KERNEL % "" + "int launch(float* o) { k<<<1, 32>>>(o); return cudaGetLastError(); }",
        KERNEL % "" + "int run(int n) { if (n < 0) return 1; return 0; }",
        "int at(int n) { return n * 32; }\nint main() { return 0; }",
        "def kernel(n):\n    at = n * 32\n    lane = n % 32\n",
    ],
)
def test_neither_a_last_local_nor_a_launchers_status_is_the_layout(cli, text):
    for arguments in ([text], ["--load", text], [text, "--global"]):
        status, _, err = cli("check", *arguments, *RANGES)
        assert (status, "does not say which of these is the address" in err) == (2, True)
    own = RANGES[:2] if "threadIdx" in text else RANGES[2:4]
    status, out, _ = cli("check", "--load", text, *own, "--dtype", "f32", "--name", "at")
    assert (status, "load is at" in out) == (1, True)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("int lane = tid % 32;\nint off = lane * 32;", "off"),
        ("int row(int t) { return t; }\nint f(int tid) { int o = row(tid) * 32; return o; }", "f"),
    ],
)
def test_what_was_picked_is_named(cli, text, name):
    status, out, _ = cli("check", "--load", text, "--dtype", "f32")
    assert (status, f"load is {name}\n" in out) == (1, True)


@pytest.mark.parametrize(
    ("stride", "named"), [("(_32,_1)", ""), ("(32,_1)", "32"), ("(32,1)", "32 and 1")]
)
def test_run_time_strides_under_a_vector_are_named(cli, stride, named):
    asked = ("check", f"(_32,_32):{stride}", "--dtype", "f16", "--range", "j=8", "--load")
    out = cli(*asked, "tid, j").out
    assert out.partition("only at run time, here ")[2].partition(";")[0] == named
    assert "run time" not in cli(*asked, "j, tid").out
