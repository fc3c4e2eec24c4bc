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


def test_the_catalogue_ignores_no_option(capsys):
    assert main(["list", "mma", "--target", "gfx942"]) == 2
    assert "for one FILE" in capsys.readouterr().err
