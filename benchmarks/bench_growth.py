"""Time and memory at ten times the usual size, for each kind of input."""

from functools import partial
from pathlib import Path

import tilescope as ts
from benchmarks.bench_uop import bushy, read_and_print
from benchmarks.harness import Row, peak_bytes, seconds, within
from tilescope.ir.node import var
from tilescope.jobs.check.ttgir import lint

EXAMPLES = Path(__file__).parents[1] / "examples"
IN_STEP = 16
"""Ten, and room for caches that a larger input outgrows. Quadratic growth would be 100."""


def dump(kernels):
    text = (EXAMPLES / "matmul_sm80.ttgir").read_text()
    start, end = text.index("  tt.func"), text.rindex("\n}")
    text = text[:start] + f"{text[start:end]}\n" * kernels + text[end:]
    return lambda: (list((document := ts.read(text)).layouts.values()), lint(document))


def ck_header(copies):
    text = (EXAMPLES / "ck_policy.hpp").read_text()
    header = "".join(text.replace("Make", f"Make{i}") for i in range(copies))
    problem = {"Problem::kM": 1024, "Problem::kK": 1024, "Problem::ADataType": "half_t"}
    return lambda: ts.read(header, defines=problem).layouts["Make0SwizzledDescriptor"]


def cute_header(aliases):
    line = "using L{0} = decltype(tile_to_shape(Atom{{}}, Shape<Int<{0} * 8>,_64>{{}}));\n"
    atom = "using Atom = Layout<Shape<_8,_64>,Stride<_64,_1>>;\n"
    return partial(ts.read, atom + "".join(line.format(i + 1) for i in range(aliases)))


def cute_log(prints):
    line = "step {0}: tile{0} = Sw<3,3,3> o _0 o (_8,{0}):(_64,_1)\nsome other output\n"
    return partial(ts.read, "".join(line.format(i + 1) for i in range(prints)))


def graph(nodes):
    return partial(read_and_print, repr(bushy(nodes)))


def diagram(nodes):
    """With one node that all steps share. No constant repeats, so both sizes have one form."""
    x = value = var("x", 64)
    for step in range(nodes // 5):
        value = (value * (10_000 + step) + x) % (50_000 + step)
    return lambda: ts.draw(value).svg()


def table(rows):
    return ts.parse(f"Sw<3,3,3> o ({rows},1000):(1001,1)").table


USUAL = {
    "a dump of 10 kernels, read and checked": (dump, 10),
    "a CK header of 1,500 lines": (ck_header, 20),
    "a CuTe header of 50 aliases": (cute_header, 50),
    "a log of 100 CuTe prints": (cute_log, 100),
    "a graph of 10,000 nodes, read and printed": (graph, 10_000),
    "the SVG of a graph of 500 nodes": (diagram, 500),
    "a table of 2,000,000 points": (table, 2000),
}


def rows():
    for what, (work_of, size) in USUAL.items():
        small, large = work_of(size), work_of(10 * size)
        # In turns, because a shared machine's speed drifts from one second to the next.
        turns = [(seconds(large, 1), seconds(small, 2)) for _ in range(4)]
        longer, shorter = map(min, zip(*turns, strict=True))
        yield within(f"10x {what}: time", longer, shorter, IN_STEP)
        more, less = peak_bytes(large), peak_bytes(small)
        detail = f"{more / 1e6:.1f} MB against {less / 1e6:.1f} MB"
        yield Row(f"10x {what}: memory", more / less, detail, at_most=IN_STEP)
