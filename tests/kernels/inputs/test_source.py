"""Source through real compilers. What a launch folds to is worked out by hand."""

import re
from pathlib import Path

import pytest

from tilescope import limits
from tilescope.errors import Error, TooLarge
from tilescope.kernels.compiled import LoadOptions
from tilescope.kernels.compilers import drivers, installed
from tilescope.kernels.inputs.load import units
from tilescope.syntax.paste import decoded

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not drivers.nvrtc(), reason="needs NVRTC")]
NVCC = drivers.nvcc
needs_nvcc = pytest.mark.skipif(not NVCC(), reason="needs nvcc")
needs_clang = pytest.mark.skipif(not drivers.hip(), reason="needs clang")
KERNEL = "__global__ void k(float* p, int n) { p[threadIdx.x] = n; }\n"
STAGE = """template <int N, class T = float>
__global__ void stage(T* p) {
  __shared__ T tile[N][N + 1];
  tile[0][threadIdx.x] = p[threadIdx.x];
  __syncthreads();
  p[threadIdx.x] = tile[threadIdx.x][0];
}
"""


@pytest.fixture(autouse=True)
def without_nvcc(monkeypatch):
    monkeypatch.setattr(drivers, "nvcc", lambda: None)


def load(text, name="", **options):
    (unit,) = units(text, str(name), LoadOptions(decoded, **options))
    return unit()


def blocks(text, **options):
    return {k.name: k.launch.block for k in load(text, **options)[0].kernels}


# Each is the body of `void run(float* p, int given)`, with the block that it launches K with.
LAUNCHES = {
    "literal": ("K<<<1, 64>>>(p, 0);", (64, 1, 1)),
    "dim3": ("dim3 g(given), b(32, 8); K<<<g, b>>>(p, 0);", (32, 8, 1)),
    "members": ("dim3 b; b.x = 16; b.y = b.x / 4; K<<<1, b>>>(p, 0);", (16, 4, 1)),
    "macro": ("const int n = 100; K<<<1, UP(n, 32) * 32>>>(p, 0);", (128, 1, 1)),
    "formula": ("K<<<1, twice(48)>>>(p, 0);", (96, 1, 1)),
    "reassigned": ("int n = 32; n *= 2; K<<<1, n>>>(p, 0);", (64, 1, 1)),
    "inner_scope": ("int n = 32; { int n = 64; } K<<<1, n>>>(p, 0);", (32, 1, 1)),
    "dead_branch": (
        "int n = 32; if (n > 32) K<<<1, 8>>>(p, 0); else K<<<1, n>>>(p, 0);",
        (32, 1, 1),
    ),
    "told_by_case": ("switch (given) { case 64: K<<<1, given>>>(p, 0); }", (64, 1, 1)),
    "checked": ("CHECK((K<<<1, 64>>>(p, 0)));", (64, 1, 1)),
    "spaced": ("K << <1, 64 >> > (p, 0);", (64, 1, 1)),
    "in_macro": ("if (given) GO(K, 64); else return;", (64, 1, 1)),
    "preprocessed": (
        "\n#ifdef NO\nint n = 8;\n#else\nint n = 64;\n#endif\nK<<<1, n>>>(p, 0);",
        (64, 1, 1),
    ),
    "by_value": ("int n = 64; show(n); K<<<1, n>>>(p, 0);", (64, 1, 1)),
    "from_case": (
        "dim3 b(given / 4); switch (given) { case 8: break; case 256: K<<<1, b>>>(p, 0); }",
        (64, 1, 1),
    ),
    "pointer": ("void (*f)(float*, int); f = &K; f<<<1, 64>>>(p, 0);", (64, 1, 1)),
    "alias": ("auto f = K; f<<<1, 64>>>(p, 0);", (64, 1, 1)),
    "runtime_call": ("cudaLaunchKernel((void*)K, 1, dim3(8, 8), all, 0, 0);", (8, 8, 1)),
    "in_lambda": ("int n = 64; time([&] { K<<<1, n, 0, 0>>>(p, 0); });", (64, 1, 1)),
    "fallen_into": (
        "int n = given / 4; switch (given) { case 8: case 256: K<<<1, n>>>(p, 0); }",
        None,
    ),
    "case_after_change": (
        "int n = given; given = n / 2; switch (given) { case 8: K<<<1, n>>>(p, 0); }",
        None,
    ),
    "late_lambda": ("int n = 32; auto f = [&] { K<<<1, n>>>(p, 0); }; n = 64; f();", None),
    "lambda_parameter": ("int n = 32; each([&](int n) { K<<<1, n>>>(p, 0); });", None),
    "parameter": ("K<<<1, given>>>(p, 0);", None),
    "branch": ("int n = 32; if (given) n = 64; K<<<1, n>>>(p, 0);", None),
    "loop": ("for (int n = 32; n < 999; n *= 2) K<<<1, n>>>(p, 0);", None),
    "after_use": ("int n = 32; while (given--) { K<<<1, n>>>(p, 0); n += 32; }", None),
    "scanned": ('int n = 32; scanf("%d", &n); K<<<1, n>>>(p, 0);', None),
    "streamed": ("int n = 32; std::cin >> n; K<<<1, n>>>(p, 0);", None),
    "by_reference": ("int n = 32; grow(n); K<<<1, n>>>(p, 0);", None),
    "to_a_library": ("dim3 b(32); library::tune<1>(b.x); K<<<1, b>>>(p, 0);", None),
    "aliased": ("int n = 32; int& m = n; m = 64; K<<<1, n>>>(p, 0);", None),
    "captured": ("int n = 32; auto f = [&] { n = 64; }; f(); K<<<1, n>>>(p, 0);", None),
    "hidden_change": ("int n = 32; DOUBLE_N; K<<<1, n>>>(p, 0);", None),
    "macro_loop": ("int n = 32; TIMES(3) { n += 32; } K<<<1, n>>>(p, 0);", None),
    "global": ("K<<<1, changing>>>(p, 0);", None),
    "static": ("static int n = 0; n += 32; K<<<1, n>>>(p, 0);", None),
    "hides_constant": ("Size WIDTH = read(); K<<<1, WIDTH>>>(p, 0);", None),
    "hides_in_binding": ("auto [WIDTH, h] = read(); K<<<1, WIDTH>>>(p, 0);", None),
    "hides_in_range": ("for (auto WIDTH : {32, 64}) K<<<1, WIDTH>>>(p, 0);", None),
    "hides_from_macro": ("Size WIDTH = read(); K<<<1, WIDE>>>(p, 0);", None),
    "jumps": ("int n = 32; again: K<<<1, n>>>(p, 0); n = 64; goto again;", None),
    "jumps_to_cleanup": ("if (given) goto out; K<<<1, 96>>>(p, 0); out: show(1);", (96, 1, 1)),
    "jumps_ahead": ("int n = 32; if (given) goto on; n = 64; on: K<<<1, n>>>(p, 0);", None),
    "jumps_inside": ("int n = 32; goto in; { n = 64; in: K<<<1, n>>>(p, 0); }", None),
    "differs": ("K<<<1, 32>>>(p, 0); K<<<1, 64>>>(p, 0);", None),
    "one_unknown": ("K<<<1, 32>>>(p, 0); K<<<1, given>>>(p, 0);", (32, 1, 1)),
}
HOST = """#define UP(a, b) (((a) + (b) - 1) / (b))
#define GO(kernel, n) do { kernel<<<1, n>>>(p, 0); } while (0)
#define DOUBLE_N n *= 2
#define WIDE (2 * WIDTH)
constexpr int WIDTH = 32;
static int changing = 32;
int twice(int n) { return 2 * n; }
void grow(int& n) { n *= 2; changing++; }
void show(int n) { printf("%d", n); }
"""


@pytest.mark.parametrize("target", ["sm_80", pytest.param("gfx942", marks=needs_clang)])
def test_a_launch_is_right_or_unknown(target):
    text = HOST
    for name, (body, _) in LAUNCHES.items():
        text += KERNEL.replace(" k(", f" k_{name}(")
        body = re.sub(r"\bK\b", f"k_{name}", body)
        text += f"void run_{name}(float* p, int given) {{ {body} }}\n"
    want = {f"k_{name}": block for name, (_, block) in LAUNCHES.items()}
    if target == "gfx942":
        del want["k_told_by_case"]
    assert want.items() - blocks(text, target=target).items() == set()


def test_a_launch_gives_grid_bytes_and_integers():
    text = """__global__ void k(float a, int m, unsigned n, int o) {}
    int main(int c, char**) { int m = -3; k<<<dim3(4, 5), 32, 8 * sizeof(int)>>>(1, m, 7, c); }"""
    launch = load(text)[0].kernels[0].launch
    assert (launch.grid, launch.shared_bytes, launch.args) == ((4, 5, 1), 32, {1: -3, 2: 7})
    assert launch.origin == "the launch on line 2"


@pytest.mark.parametrize("target", ["sm_80", pytest.param("gfx942", marks=needs_clang)])
def test_callers_give_what_a_launching_function_is_passed(target):
    def launch(calls):
        host = """void inner(float* p, const dim3& b, int n) { k<<<1, b>>>(p, n + 1); }
        void outer(int rows, int n) { inner(nullptr, dim3(32, rows), n); }"""
        text = f"{KERNEL}{host}\nint main(int argc, char**) {{ int rows = 2; {calls} }}"
        return load(text, target=target)[0].kernels[0].launch

    assert (one := launch("outer(rows, 6); time(outer);")).block == (32, 2, 1)
    assert one.args == {1: 7}
    two = launch("outer(4, argc); outer(8, 1);")
    assert (two.block, two.args, set(two.blocks)) == (None, {}, {(32, 4, 1), (32, 8, 1)})
    assert launch("each([](int rows) { outer(rows, 1); });").block is None


def test_main_may_come_before_what_it_calls():
    host = """template <class T> void run(int n);
    int main() { run<int>(8); }
    template <class T> void run(int n) { stage<8, T><<<1, n>>>(0); }"""
    assert blocks(STAGE + host) == {"stage<8, int>": (8, 1, 1)}


def test_torch_dispatch_gives_the_instance_for_float():
    host = """void run(torch::Tensor x) { const int threads = 8;
      AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "run", ([&] {
        stage<8, scalar_t><<<1, threads>>>(x.data_ptr<scalar_t>()); })); }"""
    assert blocks(STAGE + host) == {"stage<8, float>": (8, 1, 1)}


def test_narrow_floats_come_with_the_missing_header_that_brings_them():
    text = "typedef __nv_bfloat16 floatX;\n__global__ void k(floatX* p) { *p = 1; }"
    assert blocks(f"#include <cublas_v2.h>\n{text}") == {"k": None}
    with pytest.raises(Error, match=r"__nv_bfloat16.* undefined \(line 1\)"):
        load(text)


def test_templates_are_instantiated_as_host_code_does():
    host = """template <int N> void run(float* p) {
      constexpr int M = 2 * N; stage<M><<<1, M>>>(p); }
    int main() { double *a, *b; run<8>(0); time(run<16>); stage<4><<<1, 4>>>(b); }"""
    assert blocks(STAGE + host) == {
        "stage<16, float>": (16, 1, 1),
        "stage<32, float>": (32, 1, 1),
        "stage<4, double>": (4, 1, 1),
    }


def test_a_named_instance_takes_only_a_launch_that_holds_for_it():
    other = "void run(float* p) { stage<8><<<1, 8>>>(p); }"
    assert blocks(STAGE + other, kernel="stage<2 * 8>") == {"stage<16, float>": None}
    open_ = "template <int N> void run(float* p) { stage<N><<<1, 64>>>(p); }"
    assert blocks(STAGE + open_, kernel="stage<16>") == {"stage<16, float>": (64, 1, 1)}
    with pytest.raises(Error, match=r"--kernel 'stage<N, T>'"):
        load(STAGE)


def test_bindings_made_by_macros_are_cut_and_lines_keep_their_numbers():
    text = f"""#include <torch/extension.h>
#include <vector>
#ifdef NEVER
#include "absent.h"
#define BIND(name) void name() {{ name##_kernel<<<1, 8>>>(); }}
#else
#define BIND(name) void name(torch::Tensor x) {{ \\
  const int n = x.size(0); name##_kernel<<<n, 256>>>(x.data_ptr<float>(), n); }}
{KERNEL.replace(" k(", " fill_kernel(")}BIND(fill)
#endif
struct Timer {{ int n; void stop() {{ std::cout << n; }} }};
__global__ void last(Timer t, int* p) {{ *p = t.n; }}
PYBIND11_MODULE(NAME, m) {{ m.def("fill", &fill); }}
"""
    (compiled,) = load(text, "k.cu")
    found = {k.name: (k.place.line, k.launch.block) for k in compiled.kernels}
    assert found == {"fill_kernel": (9, (256, 1, 1)), "last": (13, None)}
    assert re.search(r"\.loc\s+1 13 ", compiled.text)
    assert compiled.notes[1:] == (
        "Empty headers stood in for torch/extension.h.",
        "Cut, because they did not compile: stop.",
    )


def test_shared_arrays_have_their_shapes_and_the_machine_code_its_widths():
    text = """#define PITCH (2 + 2)
    __global__ void k(float* p) {
      __shared__ __align__(16) float rows[32][PITCH], one;
      extern __shared__ double rest[];
      for (int i = 0; i < 4; ++i) rows[threadIdx.x][i] = p[i];
      one = rest[0];
      __syncthreads();
      p[0] = rows[0][threadIdx.x] + one;
    }"""
    (compiled,) = load(text)
    (entry,) = compiled.kernels
    assert [(s.name, s.element, s.extents, s.shape, s.element_bytes) for s in entry.shared] == [
        ("rows", "float", ("32", "PITCH"), (32, 4), 4),
        ("one", "float", (), (), 4),
        ("rest", "double", ("",), None, 8),
    ]
    assert all(re.search(rf"\.shared .* {s.symbol}\b", compiled.text) for s in entry.shared)
    assert [a.width for a in entry.sass if a.frames == (("source", 5),)] == [16]
    (changed,) = load(text, replaced={"source": text.replace("2 + 2", "5")})
    assert changed.kernels[0].shared[0].shape == (32, 5)


def test_headers_are_found_cut_and_named(tmp_path):
    (tmp_path / "inc").mkdir()
    header = tmp_path / "inc" / "größe.cuh"
    text = f"// é\r\n#pragma once\r\nvoid log() {{ std::cout; }}\r\n{STAGE}"
    header.write_text(text, "utf-16", newline="")
    main = '#include <größe.cuh>\n#include "inc/größe.cuh"\nvoid f() { stage<B><<<1, B>>>(0); }'
    (compiled,) = load(main, tmp_path / "k.cu", include=[header.parent], defines={"B": 8})
    (entry,) = compiled.kernels
    assert (entry.place, entry.launch.block) == ((str(header), 5), (8, 1, 1))
    assert f'"{header}"' in compiled.text
    assert {a.frames[0].file for a in entry.sass} == {str(header)}


def test_a_needed_header_is_found_in_the_repository_unless_two_are_as_near(tmp_path):
    for folder in (".git", "utils", "other", "src/gemm"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "utils" / "sizes.h").write_text("#define SIZE 64")
    text = '#include "sizes.h"\n__global__ void k(int* p) { *p = SIZE; }'
    (compiled,) = load(text, tmp_path / "src/gemm/k.cu")
    assert f"taken from {tmp_path / 'utils'}," in compiled.notes[-1]
    (tmp_path / "other" / "sizes.h").write_text("#define SIZE 32")
    with pytest.raises(Error, match="-I DIR"):
        load(text, tmp_path / "src/gemm/k.cu")


def test_a_header_takes_its_launch_from_the_file_that_includes_it(tmp_path):
    for folder in (".git", "kernels"):
        (tmp_path / folder).mkdir()
    (header := tmp_path / "kernels" / "stage.cuh").write_text(STAGE)
    (tmp_path / "a.cu").write_text(STAGE + "void f(float* p) { stage<4><<<1, 4>>>(p); }")
    host = "void f(float* p) { stage<8><<<1, 8>>>(p); k<<<1, 1>>>(p, 0); }"
    (tmp_path / "b.cu").write_text(f'#include "kernels/stage.cuh"\n{KERNEL}{host}')
    (entry,) = load(STAGE, header)[0].kernels
    assert (entry.name, entry.place.file) == ("stage<8, float>", str(header))
    assert entry.launch.origin == f"the launch on line 3 of {tmp_path / 'b.cu'}"


def test_a_header_for_the_host_is_stood_in_for():
    (compiled,) = load(f"#include <cuda_gl_interop.h>\n{KERNEL}")
    assert compiled.notes[1].startswith("Empty headers stood in for")
    assert "cuda_gl_interop.h" in compiled.notes[1]


def test_an_instruction_of_a_newer_chip_chooses_that_chip():
    text = '__global__ void k() { asm volatile("fence.proxy.async;"); }'
    assert load(text)[0].target == "sm_90a"


def test_kernels_of_one_name_are_numbered():
    text = KERNEL + KERNEL.replace("float", "double")
    assert list(blocks(text, kernel="k")) == ["k@1", "k@2"]
    assert [k.symbol for k in load(text, kernel="k@2")[0].kernels] == ["_Z1kPdi"]


@pytest.mark.parametrize(
    "pitch",
    [
        "template <class T> __device__ int pitch(T) { return 32; }\n"
        "template <> __device__ int pitch(float) { return PITCH; }",
        "__device__ int pitch(double) { return 32; }\n"
        "__device__ int pitch(float) { return PITCH; }",
        "template <class T> struct P { enum { n = 32 }; };\n"
        "template <> struct P<float> { enum { n = PITCH }; };\n#define pitch(x) P<float>::n",
    ],
)
def test_nothing_else_serves_in_place_of_what_was_cut(pitch):
    with pytest.raises(Error, match=r"PITCH.* undefined \(line 2\)"):
        load(pitch + "\n__global__ void k(int* p) { p[pitch(1.0f)] = 0; }")


def test_progress_is_told_and_then_cleared():
    steps = []
    load(KERNEL, "k.cu", progress=steps.append)
    assert steps == ["compiling k.cu with NVRTC", ""]


def test_a_broken_kernel_does_not_stop_the_others_and_its_cause_is_given():
    text = "__device__ int f() {\n return oops; }\n__global__ void b(int* p) { *p = f(); }\n"
    compiled, failure = load(text + KERNEL)
    assert [k.name for k in compiled.kernels] == ["k"]
    assert (failure.name, failure.error.span.line) == ("b", 2)
    assert "oops" in failure.error.message


@pytest.mark.parametrize(
    ("text", "options", "says"),
    [
        ("\n__global__ void k(int* p) { *p = SIZE; }", {}, r"(?s)SIZE.*line 2.*-D NAME"),
        ('#include "sizes.h"\n__global__ void k(int* p) { *p = SIZE; }', {}, r"-I DIR.*sizes\.h"),
        (f"#error give TILE\n{KERNEL}", {}, r"give TILE \(line 1\)"),
        (KERNEL[:-3], {}, r"expected a .}"),
        (f"#if 0\n{KERNEL}#endif", {}, "compiles to no kernel"),
        (KERNEL, {"kernel": "kk"}, "no kernel is called 'kk'; the kernels are k"),
        (STAGE + STAGE.replace("stage", "next"), {}, "the kernels are stage, next"),
        (STAGE, {"kernel": "stage<nothing>"}, "nothing"),
        (STAGE, {"kernel": "stage<1>;\n#include <x>"}, "is no kernel's name"),
        (KERNEL, {"target": "sm_12"}, "cannot compile"),
        (KERNEL, {"defines": {"N": "1\n#include <x>"}}, "is no definition"),
        (KERNEL, {"include": [Path("no such folder")]}, "is not a folder"),
    ],
)
def test_refusals(text, options, says):
    with pytest.raises(Error, match=says):
        load(text, **options)


def test_with_no_compiler_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(installed, "nvrtc_files", lambda: None)
    with pytest.raises(Error, match=r"pip install 'tilescope\[cuda\]'"):
        load(KERNEL)


def test_a_compiler_is_stopped_at_the_time_limit(monkeypatch):
    monkeypatch.setattr(limits, "COMPILE_SECONDS", 0.5)
    doubling = "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40))
    with pytest.raises(TooLarge, match="NVRTC was stopped"):
        load(f"#define A0\n{doubling}__global__ void k() {{ A40 }}")


@needs_nvcc
def test_nvcc_follows_types_that_host_code_makes(monkeypatch):
    monkeypatch.setattr(drivers, "nvcc", NVCC)
    text = """#include "absent.h"
    template <class S> __global__ void k(S s, int* p) { *p = s.n; }
    struct Made { int n; };
    int main() { Made made{1}; k<<<1, 96>>>(made, nullptr); }"""
    (compiled,) = load(text)
    assert [(k.name, k.launch.block) for k in compiled.kernels] == [("k<Made>", (96, 1, 1))]
    assert "by nvcc" in compiled.notes[0]


@needs_nvcc
def test_nvcc_alone_serves_and_its_shell_sees_nothing_of_the_users(monkeypatch, tmp_path):
    monkeypatch.setattr(drivers, "nvcc", NVCC)
    monkeypatch.setattr(drivers, "nvrtc", lambda: None)
    monkeypatch.setenv("MARK", str(tmp_path / "ran"))
    folder = tmp_path / "a $(touch $MARK) `touch $MARK`"
    (folder / "cute").mkdir(parents=True)
    (folder / "cute" / "n.h").write_text("#define N 64")
    text = f"#include <cute/n.h>\n{KERNEL}int main() {{ k<<<1, N>>>(0, 0); }}"
    found = blocks(text, name=folder / "k.cu", include=[folder], defines={"X": "$(touch $MARK)"})
    assert found == {"k": (64, 1, 1)}
    assert not (tmp_path / "ran").exists()


@needs_clang
def test_hip_compiles_without_rocm():
    host = "int main() { hipLaunchKernelGGL((stage<16, int>), dim3(2), dim3(16), 0, 0, nullptr); }"
    (compiled,) = load(f"#include <hip/hip_runtime.h>\n{STAGE}{host}", "k.cpp")
    (entry,) = compiled.kernels
    assert (compiled.isa, compiled.target, entry.name) == ("amdgcn", "gfx942", "stage<16, int>")
    assert (entry.launch.block, entry.shared[0].shape) == ((16, 1, 1), (16, 17))
    assert "ds_write_b32" in compiled.text
    assert '"k.cpp"' in compiled.text
    assert blocks(f"{STAGE}{host}", kernel="stage<2 * 4>") == {"stage<8, float>": None}
