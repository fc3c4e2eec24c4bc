"""The kernel checker against nvcc's compile, and against itself as a loop grows longer."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import tilescope as ts
from benchmarks.harness import Row, peak_bytes, process_cost, seconds, within
from tilescope.kernels.compiled import Compiled, LoadOptions
from tilescope.kernels.inputs.load import units

GEMMS = """
extern "C" __global__ void naive(const float* a, const float* b, float* c, int k) {
  int row = blockIdx.y * 32 + threadIdx.y, column = blockIdx.x * 32 + threadIdx.x;
  float sum = 0;
  for (int i = 0; i < k; ++i) sum += a[row * k + i] * b[i * 4096 + column];
  c[row * 4096 + column] = sum;
}

extern "C" __global__ void tiled(const float* a, const float* b, float* c, int k) {
  __shared__ float as[32][32], bs[32][32];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 32 + y, column = blockIdx.x * 32 + x;
  float sum = 0;
  for (int start = 0; start < k; start += 32) {
    as[y][x] = start + x < k ? a[row * k + start + x] : 0;
    bs[y][x] = start + y < k ? b[(start + y) * 4096 + column] : 0;
    __syncthreads();
    for (int i = 0; i < 32; ++i) sum += as[y][i] * bs[i][x];
    __syncthreads();
  }
  c[row * 4096 + column] = sum;
}

extern "C" __global__ void pipelined(const float* a, const float* b, float* c, int k) {
  __shared__ float as[3][32][32], bs[3][32][32];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 32 + y, column = blockIdx.x * 32 + x;
  float sum = 0;
  for (int start = -64, fill = 0, use = 1; start < k; start += 32) {
    if (start + 64 < k) {
      as[fill][y][x] = a[row * k + start + 64 + x];
      bs[fill][y][x] = b[(start + 64 + y) * 4096 + column];
    }
    if (start >= 0)
      for (int i = 0; i < 32; ++i) sum += as[use][y][i] * bs[use][i][x];
    __syncthreads();
    fill = use, use = use == 2 ? 0 : use + 1;
  }
  c[row * 4096 + column] = sum;
}
"""
KERNELS = dict(zip(("naive", "tiled", "pipelined"), GEMMS.split("\n\n"), strict=True))


def _check(code: str, k: int) -> None:
    report = ts.check(code, block=(32, 32), grid=(128, 128), args={3: k})
    assert report.accesses and all(access.status != "unknown" for access in report.accesses)


def _compiled(source: str, name: str, target: str) -> str:
    [unit] = units(source, name, LoadOptions(bytes.decode, target=target))
    [compiled] = unit()
    assert isinstance(compiled, Compiled), compiled
    return compiled.text


def _cold(nvcc: str, folder: Path, kernel: str) -> Iterator[Row]:
    """The tiled GEMM has loads that ptxas merges, so its check also runs ptxas and nvdisasm."""
    source, ptx = folder / "k.cu", folder / "k.ptx"
    source.write_text(KERNELS[kernel])
    compiles = {
        flag: process_cost([nvcc, "-arch=sm_80", "-lineinfo", flag, source, "-o", out], 3, [0])[0]
        for flag, out in (("-c", folder / "k.o"), ("-ptx", ptx))
    }
    check = [sys.executable, "-m", "tilescope", "check", ptx, "--block", "32,32", "--arg", "3=4096"]
    ours, _ = process_cost(check)
    for flag, theirs in compiles.items():
        yield within(
            f"Cold `check` of a {kernel} GEMM's PTX: time over `nvcc {flag}`", ours, theirs, 1
        )


def _growth(what: str, code: str) -> Row:
    short, long = (seconds(partial(_check, code, k), 5) for k in (256, 4096))
    return within(f"`check` of {what}: time at K = 4096 over K = 256", long, short, 3)


def rows() -> Iterator[Row]:
    if nvcc := shutil.which("nvcc"):
        with tempfile.TemporaryDirectory() as folder:
            for kernel in ("naive", "tiled"):
                yield from _cold(nvcc, Path(folder), kernel)
    else:
        print("the cold checks of bench_kernels need nvcc", file=sys.stderr)
    for kernel, source in KERNELS.items():
        ptx = _compiled(source, "k.cu", "sm_80")
        yield _growth(f"a {kernel} GEMM's PTX", ptx)
        # Up to 256 trips are held at once, so the second row tells a plateau from growth.
        peaks = {power: peak_bytes(partial(_check, ptx, 1 << power)) for power in (15, 19, 20)}
        for power in (15, 19):
            what = f"The same: peak memory at K = 2^20 over K = 2^{power}"
            detail = f"{peaks[20] >> 10:,} KiB against {peaks[power] >> 10:,} KiB"
            yield Row(what, peaks[20] / peaks[power], detail, at_most=1.1)
    try:
        assemblies = {name: _compiled(text, "k.hip", "gfx942") for name, text in KERNELS.items()}
    except ts.Error as error:
        print(f"the AMD rows of bench_kernels are left out: {error.message}", file=sys.stderr)
    else:
        for kernel, assembly in assemblies.items():
            yield _growth(f"a {kernel} GEMM's AMDGCN", assembly)
