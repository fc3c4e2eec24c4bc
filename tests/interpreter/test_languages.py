"""Programs aimed at the corners of each language, against g++ and CPython."""

import re
import textwrap
from pathlib import Path

import pytest
from support.real_languages import compiled_tables, executed_tables, verdicts


def paragraphs(language):
    text = (Path(__file__).parent / "data" / f"{language}.txt").read_text("utf-8")
    return text.strip().split("\n\n")[1:]


def cpp_program(number, text):
    text = text if "@f(" in text else f"int @f(int i, int j) {{\n{text}\n}}"
    return re.sub(r"@(\w+)", rf"\1_{number}", text), f"f_{number}"


def python_program(number, text):
    return text if "def f(" in text else "def f(i, j):\n" + textwrap.indent(text, "    "), "f"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("language", "complete", "run"),
    [("cpp", cpp_program, compiled_tables), ("python", python_program, executed_tables)],
)
def test_each_program_gives_its_languages_table(language, complete, run, tmp_path):
    texts = paragraphs(language)
    programs = [complete(at, text.removeprefix("? ")) for at, text in enumerate(texts)]
    failures = []
    for text, program, table in zip(texts, programs, run(programs, tmp_path), strict=True):
        verdict = next(verdicts(*program, table, language))
        if verdict != "right" and not (text[0] == "?" and verdict.startswith("refused")):
            failures.append(f"{text}\n    => {verdict[:150]}")
    assert not failures, "\n".join(failures)
