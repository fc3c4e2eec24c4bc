"""CuTe's own headers judge our partitions, slices and fragments, on seeded random kernels' lines.

TILESCOPE_CUTE_SEED draws other cases. `python -m oracles.test_cute_partitions FILE` writes the
sample that the tests keep.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from support.cute_partitions import THREADS, mismatch

import tilescope as ts
from benchmarks.cutlass_sources import build

SEED = int(os.environ.get("TILESCOPE_CUTE_SEED", "0"))
PROGRAM = """#include <cute/tensor.hpp>
using namespace cute;
alignas(4096) half_t memory[1 << 18];
template <class T> void number(T x) {
  if constexpr (is_tuple<T>::value) for_each(x, [](auto y) { number(y); });
  else printf("%lld ", (long long)x);
}
template <class T> void shape_of(T t) { print(shape(t)); printf(";"); }
template <class T, class P> void from(T t, P start) {
  shape_of(t);
  for (int i = 0; i < size(t); ++i) number(&t(i) - (decltype(&t(i)))start);
  puts("");
}
template <class T> void share(T t) { from(t, memory); }
template <class T> void slice(T t) { from(t, raw_pointer_cast(t.data())); }
template <class T> void values(T t) {
  shape_of(t);
  for (int i = 0; i < size(t); ++i) number(t(i));
  puts("");
}
template <class T> void fragment(T t) { values(t.layout()); }
"""
MMAS = {
    "SM80_16x8x16_F32F16F16F32_TN{}": (16, 8, 16),
    "SM80_16x8x8_F16F16F16F16_TN{}": (16, 8, 8),
    "SM75_16x8x8_F32F16F16F32_TN{}": (16, 8, 8),
    "SM70_8x8x4_F32F16F16F32_NT{}": (8, 8, 4),
    "UniversalFMA<half_t>{}": (1, 1, 1),
}
WGMMA = "SM90_64x{}x16_F32F16F16_{}<GMMA::Major::K, GMMA::Major::K>{{}}"
LOADS = ("SM75_U32x4_LDSM_N", "SM75_U32x2_LDSM_N", "SM75_U16x8_LDSM_T", "DefaultCopy")
STORES = ("SM90_U32x4_STSM_N", "SM90_U32x2_STSM_N", "UniversalCopy<uint32_t>")
POINTER = "make_smem_ptr(reinterpret_cast<half_t*>(memory))"


def ints(*sizes, kind="Shape"):
    return f"{kind}<{','.join(f'Int<{size}>' for size in sizes)}>"


class Cases:
    """Each is (how to list the result, lines that end by defining `t` from the thread `tid`)."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def pick(self, *options):
        return self.rng.choice(options)

    def numbering(self, *sizes):
        order = self.rng.sample(range(len(sizes)), len(sizes))
        return f"make_ordered_layout({ints(*sizes)}{{}}, {ints(*order, kind='Step')}{{}})"

    def tensor(self, rows, columns, *stages, kind=None):
        shape = ints(rows, columns, *stages) + "{}"
        kind = kind or self.pick("identity", "plain", "padded", "swizzle", "swizzle", "pointer")
        if kind == "identity":
            return "values", f"auto s = make_identity_tensor({shape});"
        run = max(n for n in (1, 8, 16, 32, 64) if columns % n == 0)
        layout = self.numbering(rows, columns, *stages)
        if kind == "padded":
            pitch = self.pick(f"Int<{columns + 8}>{{}}", str(columns + 16))
            strides = [pitch, "_1{}", *[f"{rows * (columns + 16)}"] * len(stages)]
            layout = f"make_layout({shape}, make_stride({', '.join(strides)}))"
        elif kind == "swizzle" and run > 8 and rows % 8 == 0:
            swizzle = self.pick("3,3,3", "2,3,3", "1,3,3", "2,2,3", "2,3,-3", "3,3,4")
            atom = f"Layout<{ints(8, run)}, {ints(run, 1, kind='Stride')}>{{}}"
            layout = f"tile_to_shape(composition(Swizzle<{swizzle}>{{}}, {atom}), {shape})"
        elif kind == "pointer" and run > 8 and rows % 8 == 0:
            layout = f"tile_to_shape(GMMA::Layout_K_SW{run * 2}_Atom<half_t>{{}}, {shape})"
        return "share", f"auto s = make_tensor({POINTER}, {layout});"

    def mma(self, atoms=tuple(MMAS)):
        atom = self.pick(*atoms)
        counts = self.pick((1, 1, 1), (2, 2, 1), (4, 1, 1), (1, 2, 1), (2, 1, 2))
        counts = self.pick((8, 4, 1), (16, 8, 1)) if "FMA" in atom else counts
        tile = [a * b * self.pick(1, 1, 2) for a, b in zip(MMAS[atom], counts, strict=True)]
        modes = [f"Int<{size}>" for size in tile]
        if tile[1] % 16 == 0 and self.rng.random() < 0.3:
            modes[1] = f"Layout<{ints(2, 4, tile[1] // 8)}, {ints(1, tile[1] // 4, 2)}>"
        layout = self.numbering(*counts)
        return tile, f"auto mma = make_tiled_mma({atom}, {layout}, Tile<{','.join(modes)}>{{}});"

    def operand(self, tile, name, kind=None, stages=None):
        sides = [tile[i] * self.pick(1, 2) for i in {"A": (0, 2), "B": (1, 2), "C": (0, 1)}[name]]
        return self.tensor(
            *sides, *(self.pick((), (), (3,)) if stages is None else stages), kind=kind
        )

    def by_mma(self):
        (tile, mma), name = self.mma(), self.pick(*"ABC")
        listed, tensor = self.operand(tile, name)
        if listed == "share" and self.rng.random() < 0.4:
            return (
                "fragment",
                f"{mma} {tensor} auto t = mma.get_slice(tid).partition_fragment_{name}(s);",
            )
        return listed, f"{mma} {tensor} auto t = mma.get_thread_slice(tid).partition_{name}(s);"

    def by_wgmma(self):
        width, groups, name = self.pick(16, 32, 64), self.pick(1, 2), self.pick(*"ABC")
        atom = WGMMA.format(width, self.pick("SS", "RS"))
        mma = f"auto mma = make_tiled_mma({atom}, Layout<{ints(groups, 1, 1)}>{{}});"
        _, tensor = self.operand((64 * groups, width, 32), name, "pointer", (2,))
        return (
            "fragment",
            f"{mma} {tensor} auto t = mma.get_slice(tid).partition_fragment_{name}(s);",
        )

    def by_copy(self):
        threads, held = (
            self.pick((16, 8), (32, 4), (64, 2), (24, 8)),
            self.pick((1, 8), (2, 4), (4, 2)),
        )
        atom = self.pick("UniversalCopy<uint32_t>", "SM80_CP_ASYNC_CACHEGLOBAL<uint128_t>")
        layouts = f"{self.numbering(*threads)}, {self.numbering(*held)}"
        sides = [a * b * self.pick(1, 2) for a, b in zip(threads, held, strict=True)]
        listed, tensor = self.tensor(*sides, 3)
        rest = self.pick("", "", "(_,_,_,2)", "(_,0,_,1)")
        return listed, (
            f"auto copy = make_tiled_copy(Copy_Atom<{atom}, half_t>{{}}, {layouts}); {tensor} "
            f"auto t = copy.get_slice(tid).partition_{self.pick(*'SD')}(s){rest};"
        )

    def by_matrix_copy(self):
        (tile, mma), name = self.mma(list(MMAS)[:2]), self.pick(*"ABC")
        atom = f"Copy_Atom<{self.pick(*(STORES if name == 'C' else LOADS))}, half_t>{{}}"
        maker = self.pick("C", "C", "C_atom") if name == "C" else name
        listed, tensor = self.operand(tile, name, stages=())
        start = (
            f"{mma} {tensor} auto copy = make_tiled_copy_{maker}({atom}, mma); "
            "auto own = copy.get_slice(tid % size(copy));"
        )
        if listed == "share" and self.rng.random() < 0.5:
            registers = f"auto r = mma.get_slice(tid).partition_fragment_{name}(s);"
            return "fragment", f"{start} {registers} auto t = own.retile_D(r);"
        return listed, f"{start} auto t = own.partition_{self.pick(*'SSD')}(s);"

    def by_layout(self):
        threads = self.pick((16, 8), (8, 16), (4, 32), (32, 8))
        listed, tensor = self.tensor(threads[0] * self.pick(1, 2, 3), threads[1] * 4)
        projection = self.pick("", "", ", Step<_1,X>{}", ", Step<X,_1>{}")
        return (
            listed,
            f"{tensor} auto t = local_partition(s, {self.numbering(*threads)}, tid{projection});",
        )

    def twice(self):
        """A share that is recast, or shared out again."""
        _, tensor = self.tensor(64, 64, kind=self.pick("padded", "swizzle", "swizzle", "pointer"))
        threads = f"{self.numbering(16, 8)}, Layout<Shape<_1,_8>>{{}}"
        copy = f"make_tiled_copy(Copy_Atom<DefaultCopy, half_t>{{}}, {threads})"
        rows = f"local_partition(s, Layout<Shape<_4,_1>>{{}}, {self.pick('tid', '3')})"
        result = self.pick(
            f"recast<uint32_t>({copy}.get_slice(tid).partition_S(s))",
            f"{copy}.get_slice(tid).partition_S({rows})",
        )
        return "share", f"{tensor} auto t = {result};"

    def sliced(self):
        listed, tensor = self.tensor(self.pick(16, 32), self.pick(32, 64, 128), 3)
        row, tile = self.pick("tid % 16", "Int<5>{}"), self.pick((8, 8), (4, 16), (2, 32), (8, 32))
        part = self.pick(
            "s(_,_,tid % 3)",
            f"s({row},_,_)",
            "s(_,tid % 32,1)",
            f"local_tile(s, {ints(*tile)}{{}}, make_coord(tid % 2, _))",
            f"local_tile(s(_,_,1), {ints(*tile)}{{}}, make_coord(_1{{}}, 0))({row} % _2{{}}, _)",
            f"domain_offset(make_coord({row}, 8, 0), s)",
        )
        if listed == "share" and self.rng.random() < 0.25:
            return "fragment", f"{tensor} auto t = make_fragment_like({part});"
        return listed.replace("share", "slice"), f"{tensor} auto t = {part};"

    def case(self):
        makers = (self.by_mma, self.by_copy, self.by_matrix_copy, self.sliced) * 2
        return self.pick(*makers, self.by_layout, self.by_wgmma, self.twice)()


def is_read(source):
    try:
        return bool(ts.read(source, defines={"tid": THREADS[0]}).layouts["t"])
    except ts.Error:
        return False


def answers(cases, folder):
    """For each case, what C++ gives each of `THREADS`."""
    functions = [
        f"void case{i}(int tid) {{ {source} {listed}(t); }}"
        for i, (listed, source) in enumerate(cases)
    ]
    calls = [f"case{i}({thread});" for i in range(len(cases)) for thread in THREADS]
    text = "\n".join([PROGRAM, "#line 1", *functions, "int main() {", *calls, "}"])
    (folder / "cases.cpp").write_text(text)
    program = build([folder / "cases.cpp"], folder / "cases")
    # On the host, making a wgmma descriptor also prints a complaint about its address.
    lines = (x for x in subprocess.check_output([program], text=True).splitlines() if ";" in x)
    for listed, source in cases:
        shapes, tables = zip(*(next(lines).split(";") for _ in THREADS), strict=True)
        tables = [list(map(int, table.split())) for table in tables]
        yield {"kind": listed, "source": source, "shape": shapes[0], "tables": tables}


def read_cases(seed, count):
    maker = Cases(seed)
    return [case for case in (maker.case() for _ in range(count)) if is_read(case[1])]


def test_each_thread_gets_what_cpp_gives_it(tmp_path):
    cases = read_cases(SEED, 60)
    assert len(cases) > 45
    assert not [found for case in answers(cases, tmp_path) if (found := mismatch(case))]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        found = answers(read_cases(SEED, 120), Path(scratch))
        small = [case for case in found if len(case["tables"][0]) <= 128]
    lines = (json.dumps(case, separators=(",", ":")) + "\n" for case in small)
    Path(sys.argv[1]).write_text("".join(lines))
