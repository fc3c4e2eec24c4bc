"""Fixes for whole kernels. What is promised is held against `check` of the edited file."""

import json
from pathlib import Path

import pytest

import tilescope as ts
from tilescope.kernels.compilers import drivers

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not drivers.nvrtc(), reason="needs NVRTC")]
CONFLICTED = Path(__file__).parent / "data/conflicted.cu"
TRANSPOSE = Path(__file__).parents[2] / "examples/transpose.cu"


@pytest.fixture
def fix(cli, tmp_path):
    """The status, the first kernel's arrays, and the text."""

    def run(text, *flags, name="k.cu"):
        (tmp_path / name).write_text(text)
        done = cli("fix", tmp_path / name, "--json", *flags)
        assert done.status != 2, done.err
        arrays = json.loads(done.out)["kernels"][0]["arrays"]
        return done.status, arrays, cli("fix", tmp_path / name, *flags).out

    return run


def kernel(*body):
    return "#define T threadIdx.x\n__global__ void k(float* p, const int* picks) {\n" + (
        "\n".join(body) + "\n}\n"
    )


def applied(text, edits):
    for edit in sorted(edits, key=lambda edit: (edit["line"], edit["column"]), reverse=True):
        start = len("".join(text.splitlines(True)[: edit["line"] - 1])) + edit["column"] - 1
        assert text.startswith(edit["old"], start)
        text = text[:start] + edit["new"] + text[start + len(edit["old"]) :]
    return text


def shared_cost(report, name="k"):
    own = [a for a in report.accesses if a.kernel == name and a.space == "shared"]
    return sum(access.cost for access in own), sum(access.ideal for access in own)


def test_every_proposed_fix_gets_its_promised_counts(cli):
    text = CONFLICTED.read_text()
    done = cli("fix", CONFLICTED, "--json")
    kernels, before = json.loads(done.out)["kernels"], ts.check(text)
    assert done.status == 0 and len(kernels) == 14 and CONFLICTED.read_text() == text
    for kind in ("padding", "xor"):
        changes = {
            k["name"]: [c for array in k["arrays"] for c in array["changes"] if c["kind"] == kind]
            for k in kernels
        }
        edits = [edit for own in changes.values() for change in own for edit in change["edits"]]
        after = ts.check(applied(text, edits))
        assert after.bugs == []
        for found in kernels:
            name, own = found["name"], changes[found["name"]]
            now = sum(array["before"]["wavefronts"] for array in found["arrays"])
            promised = sum(change["after"]["wavefronts"] for change in own)
            assert shared_cost(before, name)[0] == now > promised, name
            assert shared_cost(after, name) == (promised, promised), name
            assert all(change["recounted"] and change["conflict_free"] for change in own), name


def test_the_answer_is_in_the_arrays_own_name(cli):
    done = cli("fix", TRANSPOSE)
    assert "declare `float tile[32][33]`: 128 more bytes" in done.out
    assert "index it as `tile[r][c ^ r]`: no more memory" in done.out
    assert "1,056 -> 64 wavefronts, conflict-free; a copy was compiled" in done.out


FILL = "for (int r = 0; r < 32; ++r) tile[r][T] = p[r * 32 + T]; __syncthreads();"
TILE = "__shared__ float tile[32][32];"


def test_a_flat_pointer_that_would_break_is_caught(fix):
    body = TILE, "float* flat = &tile[0][0];", FILL, "p[T] = flat[T * 32 + 3];"
    _, (array,), text = fix(kernel(*body), "--block", 32)
    assert [change["recounted"] for change in array["changes"]] == [False, False]
    assert [change["edits"] for change in array["changes"]] == [[], []]
    assert "touch other elements" in text and "a prediction" in text and "compiled and" not in text


def test_a_copy_that_does_not_compile_is_only_a_prediction(fix):
    body = TILE, "float (*rows)[32] = tile;", FILL, "p[T] = rows[T][3];"
    _, (array,), text = fix(kernel(*body), "--block", 32)
    assert not any(change["recounted"] for change in array["changes"])
    assert "does not compile" in text and "used on line 4 by other than a plain subscript" in text


def test_an_index_with_an_effect_is_not_repeated(fix):
    body = TILE, FILL, "int i = T; p[T] = tile[i++][3];"
    _, (array,), _ = fix(kernel(*body), "--block", 32)
    assert {c["kind"]: bool(c["edits"]) for c in array["changes"]} == {
        "padding": True,
        "xor": False,
    }


def test_no_promise_covers_an_unknown_access(fix):
    body = TILE, FILL, "p[T] = tile[T][3];", "p[T + 32] = tile[picks[T]][0];"
    status, (array,), text = fix(kernel(*body), "--block", 32)
    assert status == 3 and "conflict-free" not in text
    assert "not covered: the load on line 6 is unknown" in text
    assert not any(change["conflict_free"] for change in array["changes"])


def test_an_unknown_access_to_another_array_leaves_the_promise(fix):
    body = TILE, "__shared__ float other[32]; other[T] = p[T];", FILL, "p[T] = tile[T][3];"
    status, (array,), text = fix(kernel(*body, "p[T + 32] = other[picks[T]];"), "--block", 32)
    assert (status, array["unseen"]) == (3, []) and "not counted: accesses on line 7" in text


def test_a_layout_that_wmma_relies_on_is_not_edited(fix):
    body = (
        "using namespace nvcuda::wmma; __shared__ __align__(32) float tile[32][32];",
        "fragment<accumulator, 16, 16, 16, float> c; fill_fragment(c, p[0]);",
        "store_matrix_sync(&tile[0][0], c, 32, mem_row_major); __syncthreads();",
        "p[T] = tile[T % 16][3];",
    )
    status, (array,), text = fix("#include <mma.h>\n" + kernel(*body), "--block", 32)
    assert status == 3 and "conflict-free" not in text and "give wrong results unless" in text
    assert [(c["edits"], c["recounted"]) for c in array["changes"]] == [([], False)] * 2


def test_a_change_that_undoes_merging_is_not_offered(fix):
    body = (
        "__shared__ float tile[8][128]; int t = T; float sum = 0;",
        "for (int i = t; i < 1024; i += 256) tile[i / 128][i % 128] = p[i]; __syncthreads();",
        "for (int k = 0; k < 8; ++k)",
        "  for (int i = 0; i < 8; ++i) sum += tile[k][t % 16 * 8 + i] * (i + 1);",
        "p[t] = sum;",
    )
    _, (array,), text = fix(kernel(*body), "--block", 256)
    assert [change["kind"] for change in array["changes"]] == ["xor"]
    assert "tried in vain: declare" in text and "merges fewer accesses on line 6" in text
    status, (array,), _ = fix(kernel(*body), "--block", 256, "--keep-vectors")
    assert (status, array["changes"]) == (1, [])


def test_a_loop_longer_than_is_kept_is_counted_whole(fix):
    body = TILE, FILL, "float s = 0;", "#pragma unroll 1"
    loop = "for (int i = 0; i < 5000; ++i) s = s * s + tile[T][i * 7 % 32];", "p[T] = s;"
    _, (array,), _ = fix(kernel(*body, *loop), "--block", 32)
    assert array["before"]["wavefronts"] == 32 + 5000 * 32
    assert [(c["after"]["wavefronts"], c["recounted"]) for c in array["changes"]] == [
        (5032, True)
    ] * 2


def test_a_file_saved_on_windows_gets_the_same_answer(cli, tmp_path):
    saved = tmp_path / "transpose.cu"
    saved.write_bytes(TRANSPOSE.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert cli("fix", saved).out == cli("fix", TRANSPOSE).out


def test_an_overrun_is_not_padded_over(fix):
    status, (array,), text = fix(kernel(TILE, FILL, "p[T] = tile[T + 1][3];"), "--block", 32)
    assert (status, array["changes"]) == (1, []) and "out-of-bounds" in text


def test_a_padding_must_fit_in_static_memory(fix):
    body = "__shared__ float tile[384][32];", FILL, "p[T] = tile[T][3];"
    _, (array,), _ = fix(kernel(*body), "--block", 32)
    assert [change["kind"] for change in array["changes"]] == ["xor"]


DYNAMIC = """extern __shared__ float smem[];
float *a = smem, *b = smem + 1024;
for (int r = 0; r < 32; ++r) a[AT_A(r * 32 + T)] = p[r * 32 + T];
for (int r = 0; r < 64; ++r) b[AT_B(r * 32 + T)] = p[r * 32 + T];
__syncthreads();
p[T] = a[AT_A(T * 32 + 3)];
p[T + 32] = b[AT_B(T * 64 + 1)];"""


@pytest.mark.parametrize("kind", ["padding", "xor"])
def test_dynamic_memory_gets_a_function_of_the_byte_for_each_tile(fix, kind):
    plain = "#define AT_A(i) i\n#define AT_B(i) i\n" + kernel(DYNAMIC)
    status, arrays, text = fix(plain, "--block", 32)
    names = [array["name"] for array in arrays]
    assert names == ["bytes 0 to 4,095 of smem", "bytes 4,096 to 12,287 of smem"]
    assert status == 0 and "a prediction" in text and "compiled and" not in text
    changes = [next(c for c in array["changes"] if c["kind"] == kind) for array in arrays]
    functions = "".join(
        f"__device__ int AT_{name}(int i) {{ int a = 4 * i; return ({change['code']}) / 4; }}\n"
        for name, change in zip("AB", changes, strict=True)
    )
    room = 1024 + changes[0]["extra_bytes"] // 4
    after = ts.check(functions + kernel(DYNAMIC.replace("1024", str(room))), block=32)
    promised = sum(change["after"]["wavefronts"] for change in changes)
    assert shared_cost(after) == (promised, promised) and after.bugs == []


def test_bare_ptx_gets_a_function_of_the_byte(fix):
    ptx = ts.check(TRANSPOSE).kernels[0].run.compiled.text
    bare = "\n".join(s for s in ptx.splitlines() if not s.strip().startswith((".loc", ".file")))
    status, (array,), _ = fix(bare, "--block", "32,8", "--arg", "2=1024", name="k.ptx")
    assert (status, array["name"]) == (0, "tile")
    assert [(c["code"], c["recounted"], c["after"]["wavefronts"]) for c in array["changes"]] == [
        ("a + a / 128 * 4", False, 64),
        ("a ^ (((a >> 7) & 31) << 2)", False, 64),
    ]


@pytest.mark.skipif(not drivers.hip(), reason="needs clang")
def test_hip_arrays_are_found_in_the_lds(fix):
    text = kernel(
        "__shared__ float tile[64][64], row[64];",
        "for (int r = 0; r < 64; ++r) tile[r][T] = p[r * 64 + T];",
        "row[T] = p[T]; __syncthreads();",
        "p[T] = tile[T][3];",
        "p[T + 64] = row[63 - T];",
    )
    _, (array,), _ = fix(text, "--block", 64, name="k.hip")
    assert [(c["advice"], c["recounted"], c["conflict_free"]) for c in array["changes"]] == [
        ("declare `float tile[64][65]`", True, True),
        ("index it as `tile[r][c ^ (r & 31)]`", True, True),
    ]


@pytest.mark.parametrize(
    ("index", "block", "cause"),
    [
        (
            "T * 1024 + threadIdx.y",
            "32,8",
            "x walks rows 4,096 bytes apart; threadIdx.y is the con",
        ),
        ("T * 2", "32", "threadIdx.x steps 8 bytes of p, and a thread takes only 4"),
        ("T / 4 * 1024 + T % 4", "32", "4 neighbouring threads take only 16 bytes of p, and then"),
        ("T + 1", "32", "bytes of p are contiguous, but start 4 bytes into a sector"),
    ],
)
def test_wasted_sectors_have_a_cause_in_the_users_terms(fix, index, block, cause):
    _, arrays, text = fix(kernel(f"p[{index}] = 0;"), "--block", block)
    assert arrays == [] and cause in text


def test_a_dialect_is_refused_for_a_kernel(cli):
    done = cli("fix", TRANSPOSE, "--block", "32,8", "--to", "cute")
    assert done.status == 2 and "--to" in done.err
