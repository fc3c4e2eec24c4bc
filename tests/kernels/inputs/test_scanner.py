"""Reading source with no compiler: declarations, and all that is made of them."""

import os
import random
import re
from contextlib import suppress

import pytest

from tilescope.errors import Error, TooLarge
from tilescope.kernels.compiled import LoadOptions
from tilescope.kernels.compilers.drivers import CompilerDriver
from tilescope.kernels.inputs.source.attempt import CompileAttempt
from tilescope.kernels.inputs.source.project import SourceProject
from tilescope.syntax.paste import decoded

ROUNDS = int(os.environ.get("TILESCOPE_FUZZ_ROUNDS", "100"))
SOURCE = r"""#include <cstdio>
#define GO(name, ...) name##_kernel<__VA_ARGS__><<<grid, dim3(32, N)>>>(p, n)
namespace outer { inline namespace v1 {
struct Pair { int a, b; Pair() : a{0}, b(1) {} bool operator<(Pair o) const { return a < o.a; } };
const char* text = R"x(__global__ void quoted() { )" )x";  // __global__ void remark() {
template <int N = (4 > 2), class T = Box<int, 2>>
__global__ void __launch_bounds__(N * 32) fill_kernel(T* __restrict__ p, unsigned n, int[]) {
  __shared__ T tile[N][33], spare;
  p[0] = '}' + 1'000;
} } }
#if WIDE
extern "C" __global__ void either(long n) {
#else
extern "C" __global__ void either(int n) {
#endif
}
template <int N> auto run(float* p, int n) -> int {
  dim3 grid(n / 2); int m = 2, *q = &m; using T = float;
  switch (n) { case 1: GO(fill, N, T); break; default: do { m++; } while (0); }
  for (int i = 0; i < n; ++i) if constexpr (N > 1) either<<<1, i>>>(m); else return 0;
  fill_kernel<<<1, 1>>>((float*)p, 1, q);
}
template int run<2>(float*, int);
int main() { run<4>(0, 1); }
"""
PIECES = [*"(){}[]<>;,:=&*#'\"\\\n", "<<<", ">>>", "/*", "##", "::", "\n#else\n", "\n#if 0\n", "GO"]
PIECES += ["template", "if", "else", "do", "case", "operator", "using", "__shared__", "__global__"]


def project(text):
    return SourceProject(text, "", LoadOptions(decoded))


def copy_of(text):
    found = project(text)
    attempt = CompileAttempt(found, CompilerDriver("NVRTC", "ptx", [], ""), None, whole=False)
    return attempt.copies.text_of(found.main)


def test_declarations_are_told_apart():
    found = project(SOURCE)
    names = [item.name for item in found.main.items]
    assert names == ["Pair", "text", "fill_kernel", "either", "run", "run", "main"]
    assert [method.name for method in found.main.items[0].methods] == ["Pair", "operator"]
    ((_, kernel),) = found.kernels["fill_kernel"]
    assert kernel.scope == ("outer", "v1")
    assert [p.name for p in kernel.template_parameters] == ["N", "T"]
    assert kernel.parameters == [("p", "T* __restrict__"), ("n", "unsigned"), ("", "int[]")]


def test_device_code_keeps_its_lines_in_the_copy():
    number, placed = 0, {}
    for line in copy_of(SOURCE).split("\n"):
        if found := re.match(r"#line (\d+)", line):
            number = int(found[1])
        else:
            placed[line], number = number, number + 1
    assert placed["  p[0] = '}' + 1'000;"] == 9
    assert placed['extern "C" __global__ void either(int n) {'] == 14
    assert not any("main" in line or "<<<1" in line for line in placed)


def test_damaged_source_is_read_or_refused():
    generator = random.Random(13)
    pieces = re.findall(r"\w+|\W", SOURCE)
    read = 0
    for _ in range(ROUNDS):
        damaged = pieces[: generator.choice([len(pieces), generator.randrange(len(pieces))]) + 1]
        for _ in range(generator.randint(1, 6)):
            at = generator.randrange(len(damaged) + 1)
            new = generator.choices([*PIECES, *pieces[:50]], k=generator.randint(0, 2))
            damaged[at : at + generator.choice([0, 1, 1, 4])] = [f" {piece} " for piece in new]
        with suppress(Error):
            read += bool(copy_of("".join(damaged)))
    assert read > ROUNDS * 0.9


@pytest.mark.parametrize(
    "text",
    [
        "(" * 1_000,
        "x" * (1 << 21) + ";",
        "#define A0 k<<<1, 1>>>();\n"
        + "".join(f"#define A{n + 1} A{n}\n" for n in range(200))
        + "A200",
    ],
    ids=["brackets", "length", "macros"],
)
def test_limits(text):
    with pytest.raises(TooLarge):
        project(text)
