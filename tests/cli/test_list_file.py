"""`list FILE`: every named layout, read or with its reason."""

import json

import pytest

from tilescope.cli.main import main

TEXT = "".join(f"using Tile{n} = Layout<Shape<Int<{n}>, _8>>;\n" for n in range(1, 61))
TEXT += "using Open = Layout<Shape<Int<kRows>, _8>>;\nusing Bad = Layout<Int<1 / 0>>;\n"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "k.hpp").write_text(TEXT)
    return str(tmp_path / "k.hpp")


def test_every_layout_has_its_own_name_and_its_reason(path, capsys):
    assert main(["list", path]) == 0
    title, *lines = capsys.readouterr().out.splitlines()
    assert title == "62 layouts (read: 60, needs values: 1, not read: 1)"
    said = dict(line.split(maxsplit=1) for line in lines)
    assert said.keys() == {"Open", "Bad", *(f"Tile{n}" for n in range(1, 61))}
    assert said["Open"] == "needs kRows"
    assert said["Bad"].endswith("zero (line 62)")


def test_it_takes_the_reading_options_and_answers_as_json(path, capsys):
    assert main(["list", path, "--json", "--name", "Open"]) == 0
    (entry,) = json.loads(capsys.readouterr().out)["layouts"]
    assert (entry["status"], entry["needs"]) == ("needs values", ["kRows"])
    assert main(["list", path, "--name", "Open", "-D", "kRows=5"]) == 0
    assert "5x8" in capsys.readouterr().out


def test_show_says_where_the_rest_are(path, capsys):
    assert main(["show", path]) == 0
    assert "and 22 more\n`tilescope list FILE`" in capsys.readouterr().out


def test_the_launches_that_were_used_are_named_once(tmp_path, capsys):
    kernel = "template <int n> __global__ void K() { __shared__ int a[n]; }\n"
    text = kernel.replace("K", "f") + kernel.replace("K", "g")
    (tmp_path / "k.cu").write_text(text + "void h() { f<1><<<1, 1>>>(); g<2><<<1, 1>>>(); }")
    assert main(["list", str(tmp_path / "k.cu")]) == 0
    (warning,) = capsys.readouterr().err.splitlines()
    assert "f as launched on line 3; g as launched on line 3" in warning


def test_a_launcher_says_that_its_kernels_header_is_not_found(tmp_path, capsys):
    (tmp_path / "k.cu").write_text('#include "k.cuh"\nvoid h() { int n = 2 * 4; f<<<1, n>>>(); }')
    main(["list", str(tmp_path / "k.cu")])
    assert "k.cuh was not read: -I DIR" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["copy.cu", "y.cu", "mma.h"])
def test_a_file_is_not_searched_for_in_the_catalogue(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["list", name]) == 2
    assert "no such file" in capsys.readouterr().err
    (tmp_path / name).write_text(TEXT)
    assert main(["list", name]) == 0
    assert capsys.readouterr().out.startswith("62 layouts")


def test_the_catalogue_ignores_no_option(capsys):
    assert main(["list", "mma", "--target", "gfx942"]) == 2
    assert "for one FILE" in capsys.readouterr().err


KERNEL = """import cutlass.cute as cute
def f(p):
    a, b = split(p)
    rows = p.rows
    if False:
        c = split(p)
def g(p):
    d = split(p)
"""
OTHERS = """5 other names may hold a layout (--name says more of one):
  f::a, b; g::d  not read: 'split' is not a known function
  f::rows  needs p.rows
  f::c  not read: not reached with these values
"""


def test_names_that_may_hold_a_layout_follow_by_cause_and_are_not_counted(tmp_path, capsys):
    (path := tmp_path / "k.py").write_text(KERNEL + "tile = cute.make_layout(8)\n")
    assert main(["list", str(path)]) == 0
    first, others = capsys.readouterr().out.split("\n\n")
    assert (first.splitlines()[0], others) == ("1 layout (read: 1)", OTHERS)
    assert main(["list", str(path), "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert [each["name"] for each in answer["layouts"]] == ["tile"]
    assert answer["possible_layouts"][2] == {
        "name": "f::rows",
        "status": "needs values",
        "summary": "needs p.rows",
        "needs": ["p.rows"],
    }


def test_a_file_that_is_refused_still_lists_them(tmp_path, capsys):
    (path := tmp_path / "k.py").write_text(KERNEL)
    assert main(["list", str(path)]) == 2
    assert capsys.readouterr().out == OTHERS
