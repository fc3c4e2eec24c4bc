"""The CuTe DSL judges our reading of its source, on more pieces than the tests keep."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support.dsl_answers import check, check_types

ROOT = Path(__file__).parents[1]
# The DSL brings a compiler with it, so it has an environment of its own.
PYTHON = os.environ.get("TILESCOPE_DSL_PYTHON")


@pytest.mark.skipif(not PYTHON, reason="TILESCOPE_DSL_PYTHON names a Python with the DSL")
def test_random_pieces_have_the_dsls_layouts(tmp_path):
    child = [PYTHON, Path(__file__).with_name("dsl_child.py"), "7", "30", tmp_path / "out"]
    env = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
    done = subprocess.run(child, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-2000:]
    cases = list(map(json.loads, (tmp_path / "out").read_text().splitlines()))
    assert sum(len(case["answers"]) for case in cases) > 1500
    for case in cases:
        check(case)
        check_types(case)
