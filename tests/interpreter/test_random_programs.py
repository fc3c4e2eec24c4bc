"""Generated programs give the table that g++ or CPython gives, or are refused.

`TILESCOPE_FUZZ_ROUNDS=5000` asks for that many programs in each language.
"""

import os

import pytest
from support.random_programs import cpp_program, python_program
from support.real_languages import compiled_tables, executed_tables, verdicts

BATCH = 50
LANGUAGES = {"cpp": (cpp_program, compiled_tables), "python": (python_program, executed_tables)}


@pytest.mark.slow
@pytest.mark.parametrize(
    "first", range(0, int(os.environ.get("TILESCOPE_FUZZ_ROUNDS", BATCH)), BATCH)
)
@pytest.mark.parametrize("language", LANGUAGES)
def test_only_the_right_table_or_a_refusal(language, first, tmp_path):
    generate, run = LANGUAGES[language]
    programs = [generate(seed) for seed in range(first, first + BATCH)]
    right = []
    for (text, name), table in zip(programs, run(programs, tmp_path), strict=True):
        for verdict in verdicts(text, name, table, language) if table else ():
            assert not verdict.startswith("wrong"), f"{verdict}\n{text}"
            right.append(verdict == "right")
    assert sum(right) > BATCH, "refusing everything is no way to pass"
