"""`check` and `fix` on compiled kernels."""

import json
import re
from pathlib import Path

import pytest
from support.bank_counting import DATA

ROOT = Path(__file__).parents[2]
MATMUL, TRANSPOSE = (ROOT / f"examples/{name}_sm80.ttgir" for name in ("matmul", "transpose"))
DUMPS = ROOT / "tests/dialects/triton/data"


def unswizzled(path):
    return re.sub(r"maxPhase = \d+", "maxPhase = 1", path.read_text())


def operations(cli, source, *options):
    status, out, _ = cli("check", source, "--json", *options)
    return status, json.loads(out)["operations"]


@pytest.mark.parametrize("dump", [MATMUL, *sorted(DUMPS.glob("*.ttgir"))], ids=lambda p: p.stem)
def test_tritons_own_layouts_for_nvidia_raise_no_alarm(dump, cli):
    status, out, _ = cli("check", dump)
    assert status == 0
    assert ": 0 bank conflicts" in out
    assert cli("fix", dump)[:2] == (0, "no bank conflict was found, so there is nothing to fix\n")


@pytest.mark.parametrize("dump", [MATMUL, DUMPS / "v31_matmul_sm80.ttgir"], ids=lambda p: p.stem)
def test_without_its_swizzle_every_load_of_the_matmul_conflicts(dump, cli):
    text = unswizzled(dump)
    status, found = operations(cli, text)
    loads = text.count(".local_load ")
    assert status == 1
    assert [one["conflict"] for one in found] == [n < loads for n in range(len(found))]
    assert {one["instruction"] for one in found[:loads]} == {"ldmatrix.x4", "ldmatrix.x4.trans"}
    assert all("bank bits" in one["reason"] for one in found[:loads])


def test_every_operation_has_one_line_with_its_place(cli):
    lines = MATMUL.read_text().splitlines()
    wanted = r"ttg\.(local_load|async_copy_global_to_local|convert_layout) "
    expected = {(n, m[1]) for n, line in enumerate(lines, 1) if (m := re.search(wanted, line))}
    _, found = operations(cli, MATMUL)
    assert sorted((one["line"], one["operation"]) for one in found) == sorted(expected)
    assert all(re.fullmatch(r"kernels\.py:\d+:\d+", one["location"]) for one in found)
    assert (found[0]["kind"], found[0]["level"]) == ("conversion", "shared")


def test_a_transposed_view_is_followed(cli):
    status, (load, store) = operations(cli, TRANSPOSE)
    assert (status, load["ways"], load["wavefronts"], store["ways"]) == (1, 32, 1024, 1)


def test_what_threads_do_not_move_is_listed_as_not_modelled(cli):
    status, found = operations(cli, DUMPS / "matmul_tma_sm100_ws.ttgir")
    unknown = {one["operation"] for one in found if one["kind"] == "not_modelled"}
    assert status == 0
    assert {"async_tma_copy_global_to_local", "tc_gen5_mma"} <= unknown


def test_the_files_own_target_is_used_and_its_assumptions_are_named(cli):
    status, out, _ = cli("check", DATA / "matmul_gfx1100.ttgir")
    assert status == 1
    assert "gfx1100: 2 bank conflicts" in out
    assert "assumed: gfx1100 serves 4-byte stores" in out


@pytest.mark.parametrize("command", ["check", "fix"])
def test_a_chip_with_no_model_is_never_called_clean(command, cli):
    text = TRANSPOSE.read_text().replace("cuda:80", "hip:gfx908")
    text = text.replace("[1, 32]", "[2, 32]").replace('warp" = 32', 'warp" = 64')
    status, out, err = cli(command, text)
    assert status == 3
    assert "no model" in out + err


@pytest.mark.parametrize(
    "text",
    [
        unswizzled(MATMUL),
        unswizzled(DUMPS / "v31_matmul_sm80.ttgir"),
        (DATA / "matmul_gfx1100.ttgir").read_text(),
    ],
    ids=["sm_80", "Triton 3.1", "gfx1100"],
)
def test_pasting_the_fixes_into_the_kernel_makes_it_clean(text, cli):
    status, out, _ = cli("fix", text, "--json")
    worst = max(one.get("ways", 0) for one in operations(cli, text)[1])
    buffers = json.loads(out)["buffers"]
    assert status == 0
    assert max(a["ways"] for b in buffers for a in b["before"]["accesses"]) == worst
    for buffer in buffers:
        text = re.sub(rf"(?m)^{buffer['name']} = .*", f"{buffer['name']} = {buffer['text']}", text)
    assert cli("check", text).status == 0


def test_a_transposed_load_is_fixed_with_the_store_of_its_buffer(cli):
    (buffer,) = json.loads(cli("fix", TRANSPOSE, "--to", "gluon", "--json").out)["buffers"]
    assert (
        buffer["text"] == "gl.SwizzledSharedLayout(vec=1, per_phase=1, max_phase=32, order=[1, 0])"
    )
    assert (buffer["before"]["wavefronts"], buffer["wavefronts"]) == (1056, 64)
    assert buffer["assumptions"] == ["line 35 uses this buffer transposed"]


def test_the_html_report_is_self_contained_and_keeps_names_as_text(cli, tmp_path):
    text = unswizzled(MATMUL).replace("kernels.py", "<img src=x>.py")
    assert cli("check", text, "-o", tmp_path / "report.html").status == 1
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<svg" in page
    assert "&lt;img src=x&gt;.py" in page
    assert not re.search(r"<script|<img|<link|href=\"[^#]", page)
    assert set(re.findall(r'href="#(details[^"]*)', page)) == set(
        re.findall(r'<h2 id="([^"]*)', page)
    )
