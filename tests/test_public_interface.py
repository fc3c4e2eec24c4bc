"""What later releases must keep. `public_interface.txt` may gain names, and never lose one."""

import inspect
import json
from collections import defaultdict
from pathlib import Path

import click
import numpy as np
from support.assembly import assembly

import tilescope as ts
from tilescope import ck, testing
from tilescope.cli.group import COMMANDS, tilescope

HERE = Path(__file__).parent
EXAMPLES = HERE.parent / "examples"
TILE = "(32,32):(32,1)"
COLUMN = ("--dtype", "f32", "--load", "tid, 0")
OVERRUN = assembly("v_lshlrev_b32 v0, 7, v0", "ds_write_b32 v0, v0", lds=256, threads=64)
# Their keys are the user's axis names and bits.
NAMED_BY_THE_USER = {"inputs", "outputs", "bases", "bits", "place", "assumed"}


def signature(function):
    """Names, kinds and defaults: annotations may be reworded."""
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([p.replace(annotation=p.empty) for p in parameters])


def functions():
    for module in (ts, testing, ck):
        for name in sorted(module.__all__):
            thing = getattr(module, name)
            called = inspect.isfunction(thing) or thing is ts.Tensor
            yield f"{module.__name__}.{name}{signature(thing) if called else ''}"


def members():
    """Those of docs/api.md, looked up on real results."""
    mma = ts.parse((EXAMPLES / "accumulator.ttgir").read_text())
    graph = ts.read((EXAMPLES / "padded_copy.morok.txt").read_text())
    report = ts.check(OVERRUN)
    results = {
        "Layout": mma,
        "Document": graph,
        "UOp": graph.graph,
        "Picture": ts.draw(TILE),
        "Tensor": ts.Tensor(np.zeros(4)),
        "equal": ts.equal(TILE, TILE),
        "banks": ts.banks("tid, 0", TILE, dtype="f32"),
        "check": report,
        "check.accesses": report.accesses[0],
        "check.bugs": report.bugs[0],
        "coalescing": ts.coalescing("32:2", dtype="f32"),
        "conversion": ts.conversion(mma, mma),
        "fix": ts.fix([("load", "tid, 0")], memory=TILE, dtype="f32"),
        "diff": ts.diff(np.zeros(4), np.ones(4)),
        "visualize_layout": ts.visualize_layout(TILE, open_browser=False, keep_alive=False),
        "Error": ts.Error("why"),
    }
    results["visualize_layout"].close()
    page = (HERE.parent / "docs" / "api.md").read_text("utf-8")
    for line in page.partition("## Members")[2].splitlines():
        if line.startswith("| `"):
            owner, *names = (word.strip("()") for word in line.split("`")[1::2])
            for name in (name[1:] for name in names if name.startswith(".")):
                member = getattr(results[owner], name)
                yield f"{owner}: {name}{signature(member) if inspect.ismethod(member) else ''}"


def flags():
    for name in COMMANDS:
        for parameter in tilescope.get_command(click.Context(tilescope), name).params:
            spellings = "/".join([*parameter.opts, *parameter.secondary_opts])
            many = "..." * (parameter.multiple or parameter.nargs < 0)
            is_argument = isinstance(parameter, click.Argument)
            value = "" if is_argument or parameter.is_flag else " VALUE"
            yield f"{name} {spellings.upper() if is_argument else spellings}{value}{many}"


def key_paths(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield path, key
            if key not in NAMED_BY_THE_USER:
                yield from key_paths(item, f"{path}.{key}")


def json_keys(cli):
    kernel, mma = EXAMPLES / "transpose_sm80.ttgir", EXAMPLES / "accumulator.ttgir"
    source = EXAMPLES / "transpose.cu"
    questions = {
        "where": (TILE, "1,2"),
        "explain": (TILE,),
        "tree": (TILE,),
        "check": (TILE, *COLUMN),
        "check --global": ("--global", "--load", "32:2", "--dtype", "f32"),
        "check of a conversion": (mma, mma),
        "check of a kernel": (kernel,),
        "check of compiled code": (OVERRUN,),
        "fix": (TILE, *COLUMN),
        "fix of a kernel": (kernel,),
        "fix of compiled code": (source,),
        "where in compiled code": (source, "tile[3][5]"),
        "explain of a line": (f"{source}:9",),
        "equal": (TILE, "(32,32):(1,32)"),
        "convert": (TILE, "--to", "triton"),
        "infer": (EXAMPLES / "offsets.txt",),
        "diff": (EXAMPLES / "got.csv", EXAMPLES / "want.csv"),
        "cutlass": ("RowMajor", "--verify"),
        "list": ("h100",),
    }
    for what, arguments in questions.items():
        answer = json.loads(cli(what.split()[0], *arguments, "--json").out)
        keys = defaultdict(list)
        for path, key in dict.fromkeys(key_paths(answer)):
            keys[path].append(key)
        yield from (f"JSON of {what}{path}: {' '.join(names)}" for path, names in keys.items())


def interface(cli):
    keys = list(json_keys(cli))  # First, since a viewer prints its address.
    return [*functions(), *members(), *flags(), *keys]


def test_the_public_interface_is_as_pinned(cli):
    assert interface(cli) == (HERE / "public_interface.txt").read_text("utf-8").splitlines()


def test_the_manual_names_every_public_function():
    page = (HERE.parent / "docs" / "api.md").read_text("utf-8")
    assert [name for name in ts.__all__ if f"`{name}" not in page] == []
