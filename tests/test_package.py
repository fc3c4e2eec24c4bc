"""The wheel works on its own, away from the checkout and with nothing on the PATH."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.build import build_wheel

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_wheel_writes_every_kind_of_picture(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with zipfile.ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert "tilescope/py.typed" in wheel.namelist()
    program = (
        "import tilescope as ts; print(ts.__file__); picture = ts.draw('(4,8):(8,1)')\n"
        "for kind in ('html', 'svg', 'png'): picture.save(f'tile.{kind}')"
    )
    environment = {**os.environ, "PATH": "", "PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.stdout.startswith(str(tmp_path / "site")), done.stderr
    assert "canvas" in (tmp_path / "tile.html").read_text("utf-8")
    assert (tmp_path / "tile.png").read_bytes().startswith(b"\x89PNG")
