"""Triton's cache folders and compiled kernels."""

import json
import os
import runpy
import sys

import pytest
from support.assembly import assembly
from support.ptx_snippets import kernel_text

import tilescope as ts

SOURCE = """\
import triton
import triton.language as tl

@triton.jit
def transpose(source, result, n):
    i, j = tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
    tile = tl.load(source + i * n + j)
    tl.store(result + i * n + j, tl.trans(tile))
"""


def add_entry(cache, name, text, suffix="ptx", metadata=None):
    folder = cache / name.upper()
    folder.mkdir()
    (folder / f"{name}.{suffix}").write_text(text)
    given = json.dumps({"num_warps": 1, "warp_size": 64, "shared": 0})
    (folder / f"{name}.json").write_text(metadata or given)
    return folder


def strided(name, stride, before=""):
    body = f".loc 1 2 1\nmad.lo.u32 %r1, t, {stride}, s; st.shared.u32 [%r1], t;"
    return kernel_text(body, before=before).replace(".entry k", f".entry {name}")


@pytest.fixture
def cache(tmp_path):
    for name, stride in (("clean", 4), ("mild", 8), ("worst", 32)):
        add_entry(tmp_path, name, strided(name, stride))
    code = "v_lshlrev_b32 v1, 4, v0", "ds_write_b32 v1, v0"
    add_entry(tmp_path, "on_amd", assembly(*code, name="on_amd"), "amdgcn")
    return tmp_path


def test_many_kernels_get_one_line_each_and_the_worst_is_first(cli, cache):
    ran = cli("check", cache)
    rows = [line.split()[:4] for line in ran.out.splitlines()[1:5]]
    assert rows == [
        ["worst", "sm_90", "8", "1"],
        ["on_amd", "gfx942", "8", "2"],
        ["mild", "sm_90", "2", "1"],
        ["clean", "sm_90", "1", "1"],
    ]
    assert (ran.status, ran.err) == (1, "")


def test_one_kernel_is_chosen_by_name(cli, cache):
    assert [access.cost for access in ts.check(cache, kernel="mild").accesses] == [2]
    ran = cli("check", cache, "--kernel", "milt")
    assert ran.status == 2 and "mild" in ran.err


def test_a_terminal_gets_a_progress_bar(cli, cache, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "100%" in cli("check", cache).err


@pytest.mark.parametrize(
    ("text", "metadata"),
    [(strided("broken", 4)[:-20], None), ("", None), (strided("broken", 4), "{")],
    ids=["cut off", "empty", "bad metadata"],
)
def test_an_unreadable_kernel_stops_no_other_and_is_no_all_clear(tmp_path, text, metadata):
    add_entry(tmp_path, "broken", text, metadata=metadata)
    add_entry(tmp_path, "clean", strided("clean", 4))
    report = ts.check(tmp_path)
    assert (report.status, [access.kernel for access in report.accesses]) == (3, ["clean"])
    assert "broken" in str(report) and "1 not checked" in str(report)


def test_a_folder_that_is_no_cache_or_too_large_is_refused(cache, monkeypatch):
    (cache / "empty").mkdir()
    with pytest.raises(ts.Error, match="no Triton cache"):
        ts.check(cache / "empty")
    monkeypatch.setattr("tilescope.limits.CACHED_KERNELS", 3)
    with pytest.raises(ts.TooLarge, match="limit is 3"):
        ts.check(cache)


def test_source_lines_are_shown_until_the_source_changes(tmp_path):
    source = tmp_path / "k.py"
    source.write_text("\ntl.store(here)\n")
    folder = add_entry(tmp_path, "k", strided("k", 4, f'.file 1 "{source}"'))
    assert "tl.store(here)" in str(ts.check(folder))
    os.utime(source, (0, source.stat().st_mtime + 60))
    assert "tl.store(here)" not in str(ts.check(folder))


def test_triton_source_is_told_how_to_come_by_a_compiled_kernel(cli, tmp_path):
    (tmp_path / "k.py").write_text(SOURCE)
    ran = cli("check", tmp_path / "k.py")
    assert ran.status == 2 and ".triton/cache" in ran.err and "ts.check(kernel[grid]" in ran.err


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:TRITON_")
@pytest.mark.parametrize("target", [("cuda", 80, 32), ("hip", "gfx942", 64)], ids=str)
def test_a_real_compiled_kernel_and_its_cache_agree(target, tmp_path, monkeypatch):
    triton = pytest.importorskip("triton")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "k.py").write_text(SOURCE)
    function = runpy.run_path(str(tmp_path / "k.py"))["transpose"]
    source = triton.compiler.ASTSource(function, {"source": "*fp32", "result": "*fp32", "n": "i32"})
    kernel = triton.compile(source, target=triton.backends.compiler.GPUTarget(*target))
    report, cached = (ts.check(given, args={"n": 32}) for given in (kernel, tmp_path / "cache"))
    assert str(report) == str(cached) and "tl.load(source" in str(report)
    for stores in (True, False):
        scratch = [
            a for a in report.accesses if a.space == "shared" and (a.op == "store") == stores
        ]
        assert sum(a.requests * a.width * target[2] for a in scratch) == 32 * 32 * 4
    assert not report.bugs and report.status != 3
