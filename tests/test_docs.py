"""The manual's examples are run: `console` blocks as commands, `pycon` blocks as doctests."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def name(page):
    return str(page.relative_to(ROOT))


def commands(block):
    """(arguments, expected lines). A command runs on past a backslash or inside quotes."""
    lines = block.splitlines()
    while lines:
        command = lines.pop(0).removeprefix("$ ")
        while True:
            try:
                arguments = shlex.split(command.replace("\\\n", " "), comments=True)
                if not command.endswith("\\"):
                    break
            except ValueError:
                pass
            command += "\n" + lines.pop(0)
        expected = []
        while lines and not lines[0].startswith("$ "):
            expected.append(lines.pop(0))
        yield arguments, "\n".join(expected).strip("\n").splitlines()


def matches(expected, text):
    pattern = "".join(
        r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line.rstrip()) + r" *\n"
        for line in expected
    )
    return re.fullmatch(pattern, text.strip("\n") + "\n" if text.strip() else "")


@pytest.fixture
def in_a_copy(tmp_path, monkeypatch):
    """Examples write files, so they run beside a copy of `examples/`."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("LINES", "50")
    monkeypatch.delenv("FORCE_COLOR", raising=False)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=name)
@pytest.mark.slow
def test_commands_print_what_the_manual_shows(page, cli, in_a_copy):
    for block in blocks(page, "console"):
        for arguments, expected in commands(block):
            assert arguments[0] == "tilescope"
            _, out, err = cli(*arguments[1:])
            shown = any(matches(expected, text) for text in (out, err + out, out + err))
            assert shown, f"{shlex.join(arguments)} printed:\n{err}{out}"


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "pycon")], ids=name)
def test_python_prints_what_the_manual_shows(page, in_a_copy):
    text = "\n".join(blocks(page, "pycon"))
    test = doctest.DocTestParser().get_doctest(text, {}, name(page), str(page), 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert not doctest.DocTestRunner(optionflags=flags).run(test).failed


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`]*`", "", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
