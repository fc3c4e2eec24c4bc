"""CuTe's own headers judge what we show for an index that has no value.

`python -m oracles.test_cute_slices FILE` writes the answers that the tests keep.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from support.cute_partitions import INDICES, THREADS, open_index_mismatch

from benchmarks.cutlass_sources import build
from oracles.test_cute_tma import GLOBAL, PROGRAM, SHARED

STAGES = "Layout<Shape<_32,_64,_4>,Stride<_64,_1,_2048>>{}"
TILES = "Shape<_64,_64,_4>{}"
ATOM = "GMMA::Layout_K_SW128_Atom<half_t>{}"
TENSORS = [
    f"make_tensor({SHARED}, {STAGES})",
    f"make_tensor({SHARED}, composition(Swizzle<3,3,3>{{}}, {STAGES}))",
    f"make_tensor({SHARED}, tile_to_shape({ATOM}, {TILES}))",
    f"make_tensor({SHARED}, Layout<Shape<_32,_64,_4>,Stride<_64,_1,Int<2051>>>{{}})",
    f"make_identity_tensor({TILES})",
]
MMA = "make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN{}, Layout<Shape<_2,_2>>{}).get_slice(tid)"
MULTICAST = (
    f"auto g = make_tensor({GLOBAL}, make_shape(256,256), make_stride(256,_1{{}})); "
    f"auto tile = Shape<_64,_64>{{}}; auto l = tile_to_shape({ATOM}, tile); "
    "auto tma = make_tma_atom(SM90_TMA_LOAD_MULTICAST{}, g, l, tile, _4{}); "
    "auto c = local_tile(tma.get_tma_tensor(shape(g)), tile, make_coord(k,_)); "
    "auto [a, b] = tma_partition(tma, k, Layout<_4>{}, "
    f"group_modes<0,2>(make_tensor({SHARED}, l)), group_modes<0,2>(c));"
)
SOURCES = [
    *(
        f"auto t = {MMA}.partition_A({tensor}){at};"
        for tensor in TENSORS
        for at in ("(_,_,_,k)", "(_,_,k,0)")
    ),
    f"auto t = local_tile({TENSORS[-1]}, Shape<_8,_16>{{}}, make_coord(k,k,1));",
    f"auto t = {MMA}.partition_C(domain_offset(make_coord(k,0,0), {TENSORS[-1]}));",
    f"auto a = {MMA}.partition_A({TENSORS[0]}); "
    "auto t = make_tensor(a.data() + k * 5, a.layout());",
    f"{MULTICAST} auto t = a;",
    f"{MULTICAST} auto t = b;",
]


def answers(folder):
    cases = [f"void case{i}(int k, int tid) {{ {x} show(t); }}" for i, x in enumerate(SOURCES)]
    runs = [(k, thread) for k in INDICES for thread in THREADS]
    calls = [f"case{i}{run};" for i in range(len(SOURCES)) for run in runs]
    text = "\n".join([PROGRAM, *cases, "int main() {", *calls, "}"])
    (folder / "cases.cpp").write_text(text)
    printed = subprocess.check_output([build([folder / "cases.cpp"], folder / "cases")], text=True)
    rows = (list(map(int, line.split(";")[1].split())) for line in printed.splitlines())
    for source in SOURCES:
        yield {"source": source, "values": [[next(rows) for _ in THREADS] for _ in INDICES]}


def test_a_slice_at_0_stands_for_the_others_or_its_index_is_asked_for(tmp_path):
    assert not [found for case in answers(tmp_path) if (found := open_index_mismatch(case))]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kept = [json.dumps(x, separators=(",", ":")) + "\n" for x in answers(Path(scratch))]
    Path(sys.argv[1]).write_text("".join(kept))
