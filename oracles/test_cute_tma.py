"""CuTe's own headers judge our TMA copies and tensor-memory partitions, on seeded random lines.

`python -m oracles.test_cute_tma FILE` writes the sample that the tests keep.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from support.cute_partitions import printed_mismatch

import tilescope as ts
from benchmarks.cutlass_sources import build
from oracles.test_cute_partitions import SEED, Cases, ints

PROGRAM = """#include <cute/tensor.hpp>
#include <cute/atom/copy_traits_sm90_tma.hpp>
#include <cute/atom/copy_traits_sm100_tma.hpp>
#include <cute/atom/copy_traits_sm100.hpp>
using namespace cute;
alignas(4096) half_t memory[1 << 18];
template <class T> void number(T x) {
  if constexpr (is_tuple<T>::value) for_each(x, [](auto y) { number(y); });
  else printf("%lld ", (long long)x);
}
template <class T> void show(T t) {
  print(t.layout()); printf(";");
  for (int i : {0, int(size(t)) / 3, int(size(t)) - 1}) {
    if constexpr (is_tmem<T>::value) number(t.layout()(i));
    else if constexpr (is_smem<T>::value) number(&t(i) - memory);
    else number(t(i));
  }
  puts("");
}
"""
SHARED = "make_smem_ptr(reinterpret_cast<half_t*>(memory))"
GLOBAL = "make_gmem_ptr(reinterpret_cast<half_t*>(memory))"


class TmaCases(Cases):
    def matrix(self, major, rows, columns):
        """A global tensor `g`, which is contiguous along K or MN."""
        size = self.pick(lambda n: n, lambda n: f"Int<{n}>{{}}")
        columns = self.pick(columns, columns, 512)
        shape = [size(rows), size(columns)]
        strides = [size(columns), "_1{}"] if major == "K" else ["_1{}", size(rows)]
        for further in range(self.pick(0, 0, 1, 2)):
            shape.append(self.pick(2, "_1{}", "_3{}"))
            strides.append(self.pick(rows * columns * 4**further, "_0{}"))
        shape, strides = (", ".join(map(str, side)) for side in (shape, strides))
        return f"auto g = make_tensor({GLOBAL}, make_shape({shape}), make_stride({strides}));"

    def tile(self):
        major, sides = self.pick("K", "MN"), (self.pick(64, 128), self.pick(64, 128))
        atom = f"GMMA::Layout_{major}_{self.pick('INTER', 'SW32', 'SW64', 'SW128')}_Atom<half_t>"
        order = self.pick("Step<_1,_2>", "Step<_2,_1>")
        layout = self.pick(
            f"tile_to_shape({atom}{{}}, tiler, {order}{{}})",
            f"make_layout(tiler, Layout{'Right' if major == 'K' else 'Left'}{{}})",
        )
        return (
            f"{self.matrix(major, 256, sides[1])} auto tiler = {ints(*sides)}{{}}; "
            f"auto l = {layout}; auto s = make_tensor({SHARED}, l);"
        )

    def coordinates(self):
        return (
            "auto m = tma.get_tma_tensor(shape(g)); auto c = local_tile(m, tiler, make_coord(1,_));"
        )

    def by_atom(self):
        ctas = self.pick(1, 2, 4)
        op = "SM90_TMA_LOAD" + "_MULTICAST" * (ctas > 1)
        return (
            f"{self.tile()} auto tma = make_tma_atom({op}{{}}, g, l, tiler, Int<{ctas}>{{}}); "
            f"{self.coordinates()} "
            f"auto [a, b] = tma_partition(tma, {ctas - 1}, Layout<_{ctas}>{{}}, "
            f"group_modes<0,2>(s), group_modes<0,2>(c)); auto t = {self.pick(*'aabm')};"
        )

    def by_tiled_copy(self):
        ctas = self.pick(1, 2)
        op = "SM90_TMA_LOAD_MULTICAST{}" if ctas > 1 else "SM90_TMA_STORE{}"
        made = self.pick(
            f"make_tma_copy({op}, g, l, Int<{ctas}>{{}})",
            f"make_tma_copy({op}, g, l, tiler, Int<{ctas}>{{}})",
            f"make_tma_copy_A_sm90({op}, g, l, insert<1>(tiler, _8{{}}), {ints(4, ctas, 1)}{{}})",
            f"make_tma_copy_B_sm90({op}, g, l, insert<0>(tiler, _8{{}}), {ints(ctas, 4, 1)}{{}})",
        )
        return (
            f"{self.tile()} auto tma = {made}; {self.coordinates()} "
            f"auto t = tma.get_slice({ctas - 1}).{self.pick('partition_S(c)', 'partition_D(s)')};"
        )

    def tcgen05(self, source="SS"):
        ctas = self.pick(1, 2)
        m, n = self.pick(64, 128) * ctas, self.pick(64, 128)
        name = f"SM100_MMA_F16BF16_{'2x1SM_' * (ctas - 1)}{source}"
        atom = f"{name}<half_t, half_t, float, {m}, {n}, UMMA::Major::K, UMMA::Major::K>{{}}"
        return ctas, (m, n, 64), f"auto mma = make_tiled_mma({atom});"

    def for_tcgen05(self):
        (ctas, tile, mma), name = self.tcgen05(), self.pick(*"AB")
        op = "SM100_TMA_2SM_LOAD" if ctas > 1 else "SM90_TMA_LOAD"
        sides = ints(tile[name == "B"], tile[2])
        atom = f"UMMA::Layout_K_SW{self.pick(64, 128)}_Atom<half_t>{{}}"
        return (
            f"{mma} {self.matrix('K', 512, 256)} auto tiler = {sides}{{}}; "
            f"auto l = UMMA::tile_to_mma_shape({atom}, partition_shape_{name}(mma, tiler)); "
            f"auto tma = make_tma_atom_{name}_sm100({op}{{}}, g, l, {ints(*tile)}{{}}, mma, "
            f"Layout<{ints(ctas, 1, 1, 1)}>{{}}); {self.coordinates()} "
            f"auto own = mma.get_slice({ctas - 1}).partition_{name}(c); "
            f"auto [a, b] = tma_partition(tma, group_modes<0,3>(make_tensor({SHARED}, l)), "
            f"group_modes<0,3>(own)); auto t = {self.pick(*'aab')};"
        )

    def tiled_for_tcgen05(self):
        (ctas, (m, n, k), mma), name = self.tcgen05(), self.pick(*"AB")
        down, across = self.pick(1, 2), self.pick(1, 2)
        mma = mma.replace("{});", f"{{}}, Layout<{ints(down, across, 1)}>{{}});")
        op = "SM100_TMA_2SM_LOAD" if ctas > 1 else "SM90_TMA_LOAD"
        op, tile = op + self.pick("", "_MULTICAST"), (m * down, n * across, k)
        return (
            f"{mma} {self.matrix('K', 1024, 256)} auto tiler = {ints(tile[name == 'B'], k)}{{}}; "
            "auto l = UMMA::tile_to_mma_shape(UMMA::Layout_K_SW64_Atom<half_t>{}, "
            f"partition_shape_{name}(mma, tiler)); "
            f"auto tma = make_tma_copy_{name}_sm100({op}{{}}, g, l, {ints(*tile)}{{}}, mma); "
            f"{self.coordinates()} auto own = mma.get_slice(0).partition_{name}(c); "
            f"auto t = tma.get_slice({ctas * down * across - 1})"
            f".{self.pick('partition_S(own)', f'partition_D(make_tensor({SHARED}, l))')};"
        )

    def in_tensor_memory(self):
        _, (m, n, _), mma = self.tcgen05(self.pick("SS", "SS", "TS"))
        shape = self.pick("32dp32b1x", "32dp32b16x", "16dp256b1x", "16dp128b2x", "16dp64b4x")
        shape = self.pick(shape, shape, shape, "16dp32b8x")
        op = f"SM100_TMEM_{self.pick('LOAD', 'STORE')}_{shape}{{}}"
        start = (
            f"{mma} auto c = mma.get_slice(0).partition_C(make_identity_tensor("
            f"{ints(m, n * self.pick(1, 2))}{{}})); auto acc = mma.make_fragment_C(c);"
        )
        side = "D" if "LOAD" in op else "S"
        share = f"make_tmem_copy({op}, acc).get_slice({self.pick(5, 37, 110)}).partition_{side}(c)"
        return f"{start} auto t = {self.pick('acc', share, share)};"

    def case(self):
        kinds = (self.by_atom, self.by_tiled_copy, self.for_tcgen05, self.tiled_for_tcgen05)
        return self.pick(*kinds, self.in_tensor_memory)()


def is_read(source):
    try:
        return bool(ts.read(source).layouts["t"])
    except ts.Error:
        return False


def answers(count, folder):
    maker = TmaCases(SEED)
    sources = [source for source in (maker.case() for _ in range(count)) if is_read(source)]
    cases = [f"void case{i}() {{ {source} show(t); }}" for i, source in enumerate(sources)]
    calls = [f"case{i}();" for i in range(len(sources))]
    text = "\n".join([PROGRAM, "#line 1", *cases, "int main() {", *calls, "}"])
    (folder / "cases.cpp").write_text(text)
    lines = subprocess.check_output([build([folder / "cases.cpp"], folder / "cases")], text=True)
    for source, line in zip(sources, lines.splitlines(), strict=True):
        layout, values = line.split(";")
        yield {"source": source, "layout": layout, "values": list(map(int, values.split()))}


def test_each_copy_is_what_cpp_makes(tmp_path):
    cases = list(answers(30, tmp_path))
    assert len(cases) > 25
    assert not [found for case in cases if (found := printed_mismatch(case))]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kept = [json.dumps(x, separators=(",", ":")) + "\n" for x in answers(30, Path(scratch))]
    Path(sys.argv[1]).write_text("".join(kept))
