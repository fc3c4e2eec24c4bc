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
    assert list(ts.read(text).layouts) == ["f::a", "b", "g::a"]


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
        (SNIPPET + "x = panel[k * STEP][m];", ["--load", "panel[k*STEP][m]"], 2, "something else"),
    ],
)
def test_a_subscript_is_an_access(source, words, status, said, capsys):
    assert main(["check", source, *words]) == status
    assert said in "".join(capsys.readouterr())


def test_an_array_without_elements_is_refused():
    with pytest.raises(Error, match="no array with elements"):
        ts.parse("__shared__ float a[0];")
