import re
from pathlib import Path

import pytest
from support.oversized import cases

from tilescope import limits

CASES = {what: (text, command) for what, text, command in cases()}


@pytest.mark.parametrize("what", CASES)
@pytest.mark.slow
def test_input_past_a_limit_is_refused_as_too_large(what, cli, tmp_path, monkeypatch):
    text, (command, *rest) = CASES[what]
    monkeypatch.chdir(tmp_path)
    Path("source.txt").write_text(text, "utf-8")
    status, out, err = cli(command, "source.txt", *rest)
    assert (status, out) == (2, "")
    assert re.search(r"limit|more than|too (deeply|far)|at most|may have", err.splitlines()[0]), err
    assert len(err) < 500
    assert [path.name for path in tmp_path.iterdir()] == ["source.txt"]


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[1] / "docs" / "limits.md").read_text("utf-8")
    stated = {}
    for name, power, number in re.findall(r"(?m)^\| `(\w+)` \| (?:2\^(\d+)|([\d,]+)) \|", page):
        stated[name] = 1 << int(power) if power else int(number.replace(",", ""))
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}
