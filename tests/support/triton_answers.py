"""Triton's recorded answers, for the tests under tests/dialects/triton."""

import json
from pathlib import Path

import pytest

DATA = Path(__file__).parents[1] / "dialects/triton/data"
EXAMPLES = Path(__file__).parents[2] / "examples"
BLOCKED = (
    "#ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], "
    "order = [1, 0]}>"
)


def rows(name):
    return [json.loads(line) for line in (DATA / f"{name}.jsonl").read_text().splitlines()]


def each_row(name, only=lambda row: True):
    chosen = list(filter(only, rows(name)))
    return pytest.mark.parametrize("row", chosen, ids=[row["id"] for row in chosen])


def without_idle_registers(bases):
    """Triton 3.4 keeps registers that hold copies, and its text looks just like 3.9's."""
    return {**bases, "register": [basis for basis in bases.get("register", []) if any(basis)]}
