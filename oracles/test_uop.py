"""tinygrad judges our reading of its graphs, and the graphs that we write."""

import itertools
import operator
import random
import runpy

import numpy as np
import pytest
from support.random_functions import chain, layout_and_rows, offsets
from tinygrad import Tensor, dtypes
from tinygrad.codegen import full_rewrite_to_sink, line_rewrite, linearize, pm_linearize_cleanups
from tinygrad.dtype import Invalid
from tinygrad.helpers import Context, Target
from tinygrad.renderer.cstyle import OpenCLRenderer
from tinygrad.uop.ops import Ops, UOp, exec_alu
from tinygrad.uop.render import print_uops

import tilescope as ts


def value_at(root, point):
    """tinygrad's own ALU, node by node. `point` has a value for each variable's printed name."""
    values = {}
    for node in root.toposort():
        sources = [values.get(source) for source in node.src]
        if node.op is Ops.CONST:
            values[node] = node.arg
        elif node.op in (Ops.RANGE, Ops.SPECIAL, Ops.BUFFER):
            values[node] = point[node.render(simplify=False)]
        elif node.op in (Ops.STACK, Ops.END):
            values[node] = tuple(sources) if node.op is Ops.STACK else sources[0]
        elif node.op is Ops.INDEX:
            values[node] = sources[0][sources[1]]
        elif node.op is Ops.WHERE and sources[0] is not Invalid:
            values[node] = sources[1] if sources[0] else sources[2]
        elif any(source is Invalid for source in sources):
            values[node] = Invalid
        elif node.op is Ops.CAST:
            values[node] = exec_alu(Ops.ADD, node.dtype, [sources[0], 0])
        else:
            values[node] = exec_alu(node.op, node.dtype, sources)
    outputs = values[root] if isinstance(values[root], tuple) else (values[root],)
    return None if any(output is Invalid for output in outputs) else outputs


def random_index(rng, leaves, depth):
    if not depth:
        return rng.choice(leaves)
    a, b = (random_index(rng, leaves, depth - 1) for _ in range(2))
    n = rng.choice([1, 2, 3, 5, 8, -3])
    binary = rng.choice([operator.add, operator.sub, operator.xor, operator.and_, operator.or_])
    division = rng.choice([Ops.CDIV, Ops.CMOD, Ops.FLOORDIV, Ops.FLOORMOD])
    return rng.choice(
        [
            lambda: binary(a * n, b),
            lambda: binary(a, b - n),
            lambda: a.alu(division, a.const_like(n)),
            lambda: a.alu(division, b),
            lambda: a.maximum(b) << abs(n),
            lambda: a.minimum(b) >> 1,
            lambda: (a < n).where(a, b),
            lambda: a.valid((leaves[0] >= abs(n) % 3) | (leaves[1] != 2)),
            lambda: (a * 40).cast(dtypes.char).cast(a.dtype),
        ]
    )()


@pytest.mark.parametrize("seed", range(150))
def test_all_three_texts_of_an_index_give_tinygrads_values(seed):
    rng = random.Random(seed)
    dtype = rng.choice([dtypes.weakint, dtypes.int])
    leaves = [UOp.range(5, 0, dtype=dtype), UOp.special(4, "lidx0", dtype)]
    root = random_index(rng, [*leaves, UOp.variable("n", 0, 2, dtype)], 3)
    sizes = {"r0": 5, "lidx0": 4, "n": 3}
    graph = ts.read(repr(root)).graph
    assert ts.tree(ts.read(root.pyrender()).graph) == ts.tree(graph) == ts.tree(root)
    layouts = [ts.parse(graph_text) for graph_text in (repr(root), ts.tree(graph))]
    layouts.append(ts.parse(root.render(simplify=False), ranges=sizes, dialect="uop"))
    for values in itertools.product(*map(range, sizes.values())):
        point = dict(zip(sizes, values, strict=True))
        for layout in layouts:
            assert layout(*(point[name] for name in layout.inputs)) == value_at(root, point)


def moved(shape, text, folder):
    script = folder / "chain.py"
    script.write_text(f"moved = start{text}")
    return runpy.run_path(script, {"start": Tensor.empty(*shape, device="PYTHON")})["moved"]


@pytest.mark.parametrize("seed", range(60))
def test_a_tensor_graph_gives_numpys_offsets(seed, tmp_path):
    shape, text, want = chain(random.Random(seed))
    graph = moved(shape, text, tmp_path).uop
    if graph.op is Ops.BUFFER:
        graph = graph.reshape((1, *shape))
        want = want[None]
    for source in (repr(graph), graph.pyrender(), graph):
        assert np.array_equal(offsets(ts.parse(source)), want)
    ranges = {graph.base.render(simplify=False): int(np.prod(shape))}
    assert np.array_equal(offsets(ts.parse(graph.render(simplify=False), ranges=ranges)), want)


def touched(document, direction):
    layouts = [layout for name, layout in document.layouts.items() if name.startswith(direction)]
    return {int(offset) for layout in layouts for offset in layout.table()[0][layout.valid()]}


@pytest.mark.parametrize("seed", range(40))
def test_a_kernel_loads_what_numpy_reads_and_stores_every_element(seed, tmp_path):
    shape, text, want = chain(random.Random(seed))
    with Context(DEV="PYTHON"):
        schedule = (moved(shape, text, tmp_path) + 1).contiguous().schedule_linear()
    scheduled = schedule.src[-1].src[0]
    lowered = full_rewrite_to_sink(scheduled, OpenCLRenderer(Target("CL")))
    for kernel in (scheduled, lowered):
        assert ts.tree(ts.read(kernel.pyrender()).graph) == ts.tree(kernel)
        document = ts.read(repr(kernel))
        assert touched(document, "load") == set(want.ravel().tolist()) - {-1}
        assert touched(document, "store") == set(range(want.size))


@pytest.mark.parametrize("seed", range(100))
def test_tinygrad_builds_our_text_to_the_same_table(seed, tmp_path):
    layout, rows = layout_and_rows(random.Random(seed))
    script = tmp_path / "graph.py"
    script.write_text(ts.convert(layout, "uop"))
    root = runpy.run_path(script, {"UOp": UOp})["ast"]
    assert {(a, b): value_at(root, {"r0": a, "r1": b}) for a, b in rows} == rows


@pytest.mark.parametrize("seed", range(20))
def test_the_rows_of_a_kernel_in_order_give_the_layouts_of_its_graph(seed, tmp_path, capsys):
    shape, text, _ = chain(random.Random(seed))
    with Context(DEV="PYTHON"):
        tensor = moved(shape, text, tmp_path) + 1
        # A long sum is shared among threads, and only one of them stores it.
        tensor = tensor.sum() + Tensor.empty(256).sum() if seed % 2 else tensor.contiguous()
        schedule = tensor.schedule_linear()
    kernel = full_rewrite_to_sink(schedule.src[-1].src[0], OpenCLRenderer(Target("CL")))
    print_uops(line_rewrite(linearize(kernel), pm_linearize_cleanups))
    assert dict(ts.read(capsys.readouterr().out).layouts) == dict(ts.read(repr(kernel)).layouts)


def test_a_live_graph_takes_the_dtype_and_target_as_its_text_does():
    node = UOp.range(8, 0) * 4
    live, read = (ts.parse(x, dtype="f16", target="gfx942") for x in (node, repr(node)))
    assert (live.dtype, live.target) == (read.dtype, read.target) != (None, None)
