"""`__shared__` arrays, and subscripts as accesses. Offsets are C's own row-major rule."""

from itertools import product

import pytest

import tilescope as ts
from tilescope.cli.main import main
from tilescope.errors import Error, Missing


@pytest.mark.parametrize(
    ("text", "sizes", "dtype"),
    [
        ("__shared__ float a[16][17];", (16, 17), "f32"),
        ("#define N 8\n__shared__ __align__(16) half x, a[2][N][N + 8];", (2, 8, 16), "f16"),
        ("__shared__ volatile unsigned a[64];", (64,), "u32"),
        ("__shared__ int4 a[4][8];", (4, 8), "i32x4"),
        ("__shared__ __nv_bfloat16 a[4][8];", (4, 8), "bf16"),
        ("struct Pair { float x; int y; }; __shared__ Pair a[4][8];", (4, 8), "u64"),
        ("typedef double Row[9]; __shared__ Row a[4];", (4, 9), "f64"),
        ("template <class T> __global__ void k() { __shared__ T a[4][8]; }", (4, 8), "None"),
        ("template <class T, int n> __global__ void k(T* p) { __shared__ T a[n][n + 1];\n"
         "  for (int i = 0; i < n; ++i) a[i][threadIdx.x] = p[i]; }\n"
         "void f(char* p) { k<char, 4><<<1, 4>>>(p); }", (4, 5), "i8"),
    ],
)  # fmt: skip
def test_an_array_is_a_row_major_layout_with_its_type(text, sizes, dtype):
    layout = ts.parse(text)
    assert (layout.in_sizes, str(layout.dtype)) == (sizes, dtype)
    points = product(*map(range, sizes))
    assert all(layout(*point) == (at,) for at, point in enumerate(points))


def test_arrays_of_one_name_take_their_kernels():
    text = """__global__ void f() { __shared__ int a[4], b[2]; }
        __global__ void g() { __shared__ int a[8]; if (false) { __shared__ int c[1]; } }"""
    assert list(ts.read(text).layouts) == ["f::a", "b", "g::a", "c"]
    with pytest.raises(Error, match="c is not reached"):
        ts.read(text).pick("c")


def test_a_declaration_that_is_not_understood_is_listed_with_the_reason():
    document = ts.read("__global__ void f() { __shared__ int a[4]; __shared__ int b[4 +* /]; }")
    assert document.pick("a").in_sizes == (4,)
    with pytest.raises(Error, match="line 1"):
        document.pick("b")


def test_arrays_lead_in_a_file_that_only_names_an_instruction():
    document = ts.read("""__global__ void f() { __shared__ half a[16][24];
        asm("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"); }""")
    assert list(document.layouts) == ["a", "S", "D"]
    assert document.pick().in_sizes == (16, 24)


CUTE = """using Tile = Layout<Shape<_8, _4>, Stride<_5, _1>>;
__global__ void f() { __shared__ float room[cosize_v<Tile>]; extern __shared__ char pool[]; }"""


def test_arrays_are_listed_after_a_files_own_layouts():
    document = ts.read(CUTE)
    assert list(document.layouts) == ["Tile", "room"]
    assert (document.pick().name, document.pick("room").in_sizes) == ("Tile", (39,))


def test_a_dynamic_array_is_as_long_as_its_launch_allows():
    text = """__global__ void f() { extern __shared__ float a[][3]; }
        void g() { f<<<1, 32, 8 * 3 * sizeof(float) + 2>>>(); }"""
    assert ts.parse(text).in_sizes == (8, 3)
    text += "\nvoid h() { hipLaunchKernelGGL(f, 1, 32, 24, 0); }"
    with pytest.raises(Missing, match="do not agree on its shared memory"):
        ts.parse(text)
    assert ts.parse(text, defines={"launch.line": 3}).in_sizes == (2, 3)
    with pytest.raises(Missing, match=r"a\.size"):
        ts.parse(text + "\nvoid i(int n) { f<<<1, 32, n>>>(); }")


def test_a_kernel_may_share_its_name_with_its_launcher():
    text = """template <int n> __global__ void f(int* p) { __shared__ int a[n]; }
        void f(int* p) { f<12><<<1, 1>>>(p); }"""
    assert ts.parse(text).in_sizes == (12,)


def test_every_extent_is_asked_for_at_once():
    with pytest.raises(Missing, match="rows and columns have no value"):
        ts.parse("__shared__ float a[rows][columns + 1];")


def test_a_call_that_looks_like_torchs_hides_no_array():
    text = "__global__ void f() { __shared__ int a[4]; }\nvoid g() { auto q = graph->tensor(x); }"
    assert ts.parse(text).in_sizes == (4,)


def test_a_dynamic_array_asks_for_its_size():
    with pytest.raises(Missing, match=r"a\.size"):
        ts.parse("extern __shared__ float a[];")
    assert ts.parse("extern __shared__ float a[];", defines={"a.size": 96}).in_sizes == (96,)


def test_indices_are_still_read_once_they_have_a_range():
    text = "__global__ void k() { __shared__ float a[64]; int at = threadIdx.x * 2; a[at] = 0; }"
    assert ts.parse(text, ranges={"threadIdx.x": 32})(3) == ts.parse("32:2")(3)


SNIPPET = """#define STEP 4
__shared__ float panel[8][96];
__shared__ float other[8][97];
int k = threadIdx.x & 1;
const int m = threadIdx.x >> 1;
panel[k * STEP][m] = frag.x;
k = 0;"""
TWICE = SNIPPET + "\nx = panel[k * STEP][m];"
FLAT = "__shared__ float a[1024]; const int t = threadIdx.x; "
KERNEL = """__global__ void t(float* p) {
  __shared__ float tile[32][32];
  for (int j = 0; j < 32; j += 8) {
    const int row = threadIdx.x;
    p[j] = tile[row][j];
  }
}"""


@pytest.mark.parametrize(
    ("source", "words", "status", "said"),
    [
        (SNIPPET, ["--store", "panel[k * STEP][m]"], 1, "2-way"),
        (SNIPPET, ["--store", "panel[k][threadIdx.x]"], 0, "conflict-free"),
        (SNIPPET, ["--load", "other[threadIdx.x % 8][0]"], 0, "conflict-free"),
        (SNIPPET, ["--load", "panel[threadIdx.x % 8][0]"], 1, "8-way"),
        (KERNEL, ["--load", "tile[row][j]", "-D", "j=8"], 1, "32-way"),
        (KERNEL, ["--load", "tile[j][row]", "--range", "j=4"], 0, "conflict-free"),
        (KERNEL + "t<<<1, dim3(8, 4)>>>(p);", ["--load", "tile[row][0]"], 1, "8-way"),
        (KERNEL + "t<<<1, 16>>>(p);", ["--load", "tile[row][0]"], 1, "16-way"),
        (KERNEL, ["--load", "tile[row][j]"], 2, "j"),
        (SNIPPET, ["--load", "panel[m]"], 2, "takes 2 subscripts"),
        (SNIPPET, ["--load", "panel[9][m]", "--range", "threadIdx.x=32"], 2, "reach index 9"),
        (SNIPPET, ["--load", "pane[k][m]"], 2, "did you mean 'panel'"),
        (SNIPPET, ["--load", "panel[k][m]", "--store", "other[k][m]"], 2, "different arrays"),
        (TWICE, ["--load", "panel[k*STEP][m]"], 0, "conflict-free"),
        (TWICE, ["--store", "panel[k*STEP][m]"], 1, "2-way"),
        (TWICE + "k = 2 * m; x = panel[k * STEP][m];", ["--load", "panel[k*STEP][m]"], 2, "@8"),
        (TWICE, ["--load", "panel[k*STEP][m]@6"], 1, "2-way"),
        (SNIPPET, ["--load", "panel[k][m] @6"], 1, "read at line 6"),
        (SNIPPET, ["--load", "panel[k][m]@60"], 2, "line 60"),
        (FLAT + "if (t < 16) a[t * 2] = 0;", ["--store", "a[t * 2]"], 0, "conflict-free"),
        (FLAT + "if (t < 17) a[t * 2] = 0;", ["--store", "a[t * 2]"], 1, "2-way"),
        (FLAT + "x = t > 3 ? 0 : a[t * 32];", ["--load", "a[t * 32]"], 1, "4-way"),
        (FLAT + "if (t < n) a[t * 2] = 0;", ["--store", "a[t * 2]"], 1, "depends on n"),
        (FLAT + "if (t < n) a[t * 2] = 0;", ["--store", "a[t * 2]", "-Dn=9"], 0, "conflict-free"),
        ("void f() {" + FLAT + "if (t > 2) return; a[t * 32] = 0; }",
         ["--store", "a[t * 32]"], 1, "3-way"),
        (FLAT + "a[t * 4] = v;", ["--store", "a[t * 4]"], 1, "4-way"),
        (FLAT + "*(float4*)&a[t * 4] = v;", ["--store", "a[t * 4]"], 0, "16-byte"),
        (FLAT + "v = reinterpret_cast<const float2&>(a[t*2]);", ["--load", "a[t*2]"], 0, "8-byte"),
        (FLAT + "((float4*)&a[0])[t * 2] = v;", ["--store", "a[0]"], 1, "2-way"),
        ("#define V(x) (reinterpret_cast<float4*>(&(x))[0])\n" + FLAT + "V(a[t * 4]) = v;",
         ["--store", "a[t * 4]"], 0, "16-byte"),
        (FLAT + "*(Other*)&a[t] = v;", ["--store", "a[t]"], 3, "no known number"),
        (FLAT + "copy(&a[t * 4]);", ["--store", "a[t * 4]"], 1, "only the address"),
        (FLAT + "copy(&a[t * 4]);", ["--store", "a[t*4 + reg]@1", "--range=reg=4"], 0, "16-byte"),
        ("__shared__ float4 a[32]; a[tid].x = 0;", ["--store", "a[tid]"], 3, "field"),
        (FLAT + "if (t >= 32) a[t] = 0;", ["--store", "a[t]"], 2, "none of these threads"),
        (FLAT + "if (t >= 32) a[t*2 - 64] = 0;",
         ["--store", "a[t*2 - 64]", "--range", "threadIdx.x=64"], 1, "2-way"),
        (FLAT + "if (t >= 29) a[t * 32] = 0;", ["--store", "a[t * 32]"], 1, "3-way"),
        (FLAT + "if (tid >= 29) a[tid * 32] = 0;", ["--store", "a[tid * 32]"], 1, "3-way"),
        (FLAT + "x = a[0];", ["--load", "a[0]"], 0, "conflict-free"),
        (FLAT, ["--load", "a[t * blockDim.x]"], 2, "threadIdx.x has no range"),
        (FLAT + "int y = threadIdx.y;", ["--load", "a[t]"], 2, "threadIdx.y have no range"),
        (FLAT + "for (int i = t; i < 64; i += 32) a[i * 2] = 0;",
         ["--store", "a[i * 2]", "-D", "i=threadIdx.x"], 1, "2-way"),
        (FLAT, ["--load", "a[t] + a[1]"], 2, "not one subscript"),
        (FLAT, ["--load", "a[t]; a[1]"], 2, "not one subscript"),
        ("__shared__ half a[16][16]; ld(&a[lane % 16][lane / 16 * 8]);",
         ["--ldmatrix", "&a[lane % 16][lane / 16 * 8]"], 1, "2-way"),
        (CUTE, ["--load", "room[threadIdx.x % 2 * 32]"], 1, "2-way"),
        (KERNEL + KERNEL.replace(" t(", " u("), ["--load", "tile[row][0]"], 2, "u::tile"),
        (KERNEL + KERNEL.replace(" t(", " u(").replace("[32];", "[33];"),
         ["--load", "tile[row][0]", "--name", "u::tile"], 0, "conflict-free"),
    ],
)  # fmt: skip
def test_a_subscript_is_an_access(source, words, status, said, capsys):
    assert main(["check", source, *words]) == status
    assert said in "".join(capsys.readouterr())


def test_a_launch_leads_to_the_arrays_of_a_header(tmp_path, capsys):
    header = "template <int n> __global__ void k() { __shared__ int a[n]; a[threadIdx.x * 4] = 0; }"
    (tmp_path / "k.cuh").write_text(header)
    (path := tmp_path / "main.cu").write_text(
        '#include "k.cuh"\nint main() { k<96><<<1, 24>>>(); }'
    )
    assert ts.parse(path).in_sizes == (96,)
    assert main(["check", str(path), "--store", "a[threadIdx.x * 4]"]) == 1
    assert "3-way" in capsys.readouterr().out


def test_a_comparison_is_no_overflow():
    assert not ts.parse("int f(int i) { return i % 2 == 0 ? 0 : 8; }", ranges={"i": 4}).warnings


def test_an_array_without_elements_is_refused():
    with pytest.raises(Error, match="no array with elements"):
        ts.parse("__shared__ float a[0];")
