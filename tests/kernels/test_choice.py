"""A file with a kernel, through `check`: as people save it, and when it is read for its tiles."""

import pytest

import tilescope as ts
from tilescope.errors import Error
from tilescope.jobs.kernel.choice import kernel_advice
from tilescope.kernels.compilers import drivers

needs_nvrtc = pytest.mark.skipif(not drivers.nvrtc(), reason="needs NVRTC")
COLUMN = """// größe, and a fence in a comment: ```
__global__ void column(float* p) {
  __shared__ float tile[32][32];
  tile[threadIdx.x][0] = p[threadIdx.x];
  __syncthreads();
  p[threadIdx.x] = tile[0][0];
}
int main() { column<<<1, 32>>>(0); }
"""
DECLARES = """__global__ void k(half_t* p) {
  auto s = make_tensor(make_smem_ptr<half_t>(p), Layout<Shape<_32, _32>, Stride<_32, _1>>{});
}"""
SAVED = {
    "plain.cu": COLUMN.encode(),
    "windows.cu": COLUMN.replace("\n", "\r\n").encode("utf-8-sig"),
    "POWERSHELL.CU": COLUMN.replace("\n", "\r\n").encode("utf-16"),
    "-old $(mac) é.txt": COLUMN.replace("\n", "\r").encode("cp1252"),
    "web page.cu": ("\n" + COLUMN.partition("\n")[2]).replace("  ", "\xa0\xa0").encode(),
    "issue.md": ("```cuda\n" + COLUMN.partition("\n")[2] + "```\nWhy is it slow?").encode(),
}


@pytest.mark.slow
@needs_nvrtc
@pytest.mark.parametrize("name", SAVED)
def test_a_file_gives_one_answer_however_it_was_saved(name, tmp_path):
    (tmp_path / name).write_bytes(SAVED[name])
    (store,) = [a for a in ts.check(tmp_path / name).accesses if a.finding]
    assert (store.line, store.op, store.cost, store.ideal) == (4, "store", 32, 1)


@pytest.mark.slow
@needs_nvrtc
def test_a_block_is_asked_for_with_what_the_launches_say():
    with pytest.raises(Error, match="choose: --block 32 or --block 16,2"):
        ts.check(COLUMN + "void other() { column<<<1, dim3(16, 2)>>>(0); }")
    said = ts.check(COLUMN, block=16).assumptions
    assert "the block is as given, though the launch on line 8 has 32" in said


@pytest.mark.slow
@needs_nvrtc
def test_a_compiler_error_comes_before_a_missing_block():
    text = "__global__ void a(int* p) { *p = 0; }\n__global__ void b(int* p) { *p = oops; }"
    with pytest.raises(Error, match=r"(?s)oops.*line 2.*the kernels are a, b"):
        ts.check(text)


@pytest.mark.slow
@needs_nvrtc
def test_a_given_block_goes_to_the_kernels_that_have_none():
    report = ts.check(COLUMN + "__global__ void other(int* p) { *p = 0; }", block=1)
    found = {kernel["name"]: tuple(kernel["block"]) for kernel in report.json()["kernels"]}
    assert found == {"column": (32, 1, 1), "other": (1, 1, 1)}
    assert "--block is used only" in str(report)


def test_a_declared_layout_is_still_checked_and_the_way_to_the_kernel_is_told():
    report = ts.check(DECLARES)
    assert "columns: 4-way" in str(report)
    assert kernel_advice(DECLARES) in report.warnings[-1]
    assert kernel_advice("(32,32):(32,1)") is None
