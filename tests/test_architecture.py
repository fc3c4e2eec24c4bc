"""The rules of docs/architecture.md, read off the source."""

import ast
import re
from collections import Counter
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from tilescope.dialects.table import DIALECTS

ROOT = Path(__file__).parents[1] / "src"
BASE = {"errors", "limits", "wording"}
CORE = BASE | {"ir", "core"}
BELOW_JOBS = CORE | {
    "syntax",
    "interpreter",
    "dialects",
    "kernels",
    "analysis",
    "tensors",
    "render",
}
MAY_IMPORT = {
    "errors": set(),
    "limits": set(),
    "wording": set(),
    "ir": BASE,
    "core": CORE,
    "syntax": BASE,
    "interpreter": BASE | {"syntax"},
    "dialects": CORE | {"syntax", "interpreter"},
    "kernels": CORE,
    "analysis": CORE,
    "tensors": CORE,
    "render": CORE,
    "jobs": BELOW_JOBS,
    "workbench": BELOW_JOBS | {"jobs"},
    "api": BELOW_JOBS | {"jobs", "workbench"},
    "cli": BELOW_JOBS | {"jobs", "workbench", "api"},
}
PUBLIC_MODULES = {"__init__", "__main__", "ck", "testing"}
# A layout shows itself in a notebook, and its operators take text. Nothing else may reach up.
UPWARD = {"core/layout.py": {"api", "dialects"}}
# Where a module's name is computed, and what it is computed from.
COMPUTED = {
    "__init__.py": "the table of public names",
    "cli/group.py": "the table of commands",
    "dialects/__init__.py": "the table of dialects",
    "core/layout.py": "the argument of `_above`, which `imports` reads",
}
WEB_FOLDERS = ["model", "draw", "parts", "tools", ""]
# These are older than the checks on JavaScript. The list never grows.
UNCHECKED_SCRIPTS = """
    app banks card chart color compare controls copies diagram dom editor evaluate explain flat
    floorplan focus frame gallery geometry grid inspector labels legend main model query rulers
    save selection sidebar stack stage state surface tab topbar
"""
VENDORS = {"triton", "pycute", "cutlass", "tensor_layouts", "tinygrad", "torch", "z3"}
PACKAGE = ROOT / "tilescope"
MODULES = sorted(PACKAGE.glob("**/*.py"))


@cache
def nodes(path):
    return list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))


def calls(path, name):
    for node in nodes(path):
        if isinstance(node, ast.Call) and name in (
            getattr(node.func, key, "") for key in ("id", "attr")
        ):
            yield node.args[0]


def named_in_strings(path):
    yield from (f"tilescope.{argument.value}" for argument in calls(path, "_above"))
    yield from (a.value for a in calls(path, "import_module") if isinstance(a, ast.Constant))


def imports(path):
    for node in nodes(path):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)
    yield from (name.split(".") for name in named_in_strings(path))


def place(path):
    return path.relative_to(PACKAGE).as_posix()


def layer_of(path):
    return path.relative_to(PACKAGE).with_suffix("").parts[0]


def test_every_package_has_its_rule():
    assert set(map(layer_of, MODULES)) == MAY_IMPORT.keys() | PUBLIC_MODULES


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_point_one_way(layer):
    for path in (path for path in MODULES if layer_of(path) == layer):
        used = {name[1] for name in imports(path) if name[0] == "tilescope"}
        assert used - MAY_IMPORT[layer] - {layer} == UPWARD.get(place(path), set()), path


def test_imports_by_string_are_seen_and_lead_somewhere():
    computed = {
        place(path)
        for path in MODULES
        if any(not isinstance(name, ast.Constant) for name in calls(path, "import_module"))
    }
    assert computed == COMPUTED.keys()
    names = [name for path in MODULES for name in named_in_strings(path)]
    assert "tilescope.core.inverse" in names
    assert [name for name in names if not find_spec(name)] == []


def test_a_dialect_imports_another_only_if_its_row_says_so():
    packages = {path.parent.name for path in PACKAGE.glob("dialects/*/__init__.py")}
    assert packages == {dialect.folder or name for name, dialect in DIALECTS.items()}
    for path in PACKAGE.glob("dialects/*/**/*.py"):
        own = path.relative_to(PACKAGE).parts[1]
        used = {name[2] for name in imports(path) if name[:2] == ["tilescope", "dialects"]}
        assert used & packages <= {own, *DIALECTS[own].uses}, path


def test_each_folder_of_scripts_imports_only_those_before_it():
    web = PACKAGE / "workbench/web"
    scripts = sorted(web.glob("**/*.js"))
    assert len({path.name for path in scripts}) == len(scripts), "the bundler needs unique names"

    def rank(path):
        return WEB_FOLDERS.index(path.resolve().parent.relative_to(web.resolve()).name)

    for path in scripts:
        for target in re.findall(r'from "(\.[^"]*)";', path.read_text(encoding="utf-8")):
            assert rank(path.parent / target) <= rank(path), (path, target)


def test_new_scripts_ask_to_be_checked():
    """`make lint` lints and type-checks the scripts that open with this line."""
    scripts = [*PACKAGE.glob("**/*.js"), *ROOT.parent.glob("site/**/*.js")]
    unchecked = {p.stem for p in scripts if not p.read_text("utf-8").startswith("// @ts-check\n")}
    assert unchecked <= set(UNCHECKED_SCRIPTS.split())


def test_no_class_name_means_two_things():
    names = Counter(
        node.name
        for path in MODULES
        for node in nodes(path)
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    names["Tensor"] -= 1  # The public one extends the inner one.
    assert [name for name, count in names.items() if count > 1] == []


def test_nothing_runs_text_or_needs_a_vendor():
    for path in MODULES:
        assert not {name[0] for name in imports(path)} & {"pickle", "marshal", *VENDORS}, path
        names = {node.id for node in nodes(path) if isinstance(node, ast.Name)}
        assert not names & {"eval", "exec", "compile", "__import__"}, path
