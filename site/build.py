"""Write the workbench as static files: `python site/build.py [FOLDER]`, after `npm ci`.

The page and the Python are those of the package. Pyodide comes from package.json, and NumPy's
build for it from the package index. The site itself fetches nothing from another host.
"""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import tilescope
from tilescope.workbench.in_browser import page

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
PYODIDE = ROOT / "node_modules/pyodide"
PYODIDE_FILES = (
    "pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json",
)  # fmt: skip
# These three go with the version of Pyodide.
NUMPY, PLATFORM, PYTHON = "2.6.0rc1", "pyemscripten_2026_0_wasm32", "3.14"
DOWNLOADS = ROOT / "build/wheels"
LICENCES = """This site holds:
- tilescope, under the MIT licence below;
- Pyodide, unchanged, under the Mozilla Public License 2.0 (source: https://github.com/pyodide/pyodide),
  with CPython under the Python Software Foundation's licence;
- NumPy, unchanged, under the licences inside its wheel.

"""


def numpy_wheel() -> Path:
    pattern = f"numpy-{NUMPY}-*-{PLATFORM}.whl"
    if not any(DOWNLOADS.glob(pattern)):
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check"]
        build = ["--only-binary=:all:", "--platform", PLATFORM, "--python-version", PYTHON]
        subprocess.run([*pip, *build, "--dest", DOWNLOADS, f"numpy=={NUMPY}"], check=True)
    return next(DOWNLOADS.glob(pattern))


def pack_source(archive: Path) -> None:
    package = Path(tilescope.__file__).parent
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for path in sorted(package.rglob("*.py")):
            packed.write(path, path.relative_to(package.parent))


def build(folder: Path) -> None:
    if not PYODIDE.is_dir():
        raise SystemExit("Pyodide is not installed: run `npm ci`, or `make site`")
    runtime = folder / "python"
    runtime.mkdir(parents=True, exist_ok=True)
    for source in (HERE / "worker.js", *(PYODIDE / name for name in PYODIDE_FILES)):
        shutil.copyfile(source, runtime / source.name)
    shutil.copyfile(numpy_wheel(), runtime / "numpy.zip")
    pack_source(runtime / "tilescope.zip")
    (folder / "index.html").write_text(page("python/worker.js"), "utf-8")
    (folder / "LICENSES.txt").write_text(LICENCES + (ROOT / "LICENSE").read_text("utf-8"), "utf-8")


if __name__ == "__main__":
    build(destination := Path(sys.argv[1]) if sys.argv[1:] else ROOT / "build/site")
    print(f"the site is in {destination}")
