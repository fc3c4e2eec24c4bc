"""Random Gluon kernels: each variable has the layout that Triton's front end gives it.

TILESCOPE_FUZZ_ROUNDS sets the number of kernels of each kind, and TILESCOPE_FUZZ_SEED their seed.
"""

import json
import random
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import tilescope as ts
from tilescope.dialects.triton.encodings.lower import bases_of
from tilescope.errors import CannotTell

HERE = Path(__file__).parent
TRITON = runpy.run_path(str(HERE / "test_triton.py"))
HEAD = """from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell
@gluon.jit
def kernel():
"""
BLACKWELL, CDNA4, CDNA5 = ["cuda", 100, 32], ["hip", "gfx950", 64], ["hip", "gfx1250", 32]


def factors(rng, bits, rank):
    sizes = [1] * rank
    for _ in range(bits):
        sizes[rng.randrange(rank)] *= 2
    return sizes


def order(rng, rank):
    return rng.sample(range(rank), rank)


def cluster(rng, rank):
    """The bases of one CTA or of two."""
    return [[int(dim == at) for dim in range(rank)] for at in [rng.randrange(rank + 1)]][
        : rng.random() < 0.25
    ]


def views(rng, shape, steps):
    """Lines that take v0 through v1, v2 and so on."""
    for at in range(4):
        step, old, rank = rng.choice(steps), f"v{at}", len(shape)
        bits, dim = sum(size.bit_length() - 1 for size in shape), rng.randrange(rank)
        if step == "permute":
            dims = order(rng, rank)
            shape, value = [shape[d] for d in dims], f"{old}.permute({dims})"
        elif step == "join":
            shape, value = [*shape, 2], f"gl.join({old}, {old})"
        elif step == "split" and rank > 1 and shape[-1] == 2:
            shape, value = shape[:-1], f"gl.split({old})[0]"
        elif step == "sum" and rank > 1:
            shape, value = shape[:dim] + shape[dim + 1 :], f"gl.sum({old}, {dim})"
        elif step == "broadcast" and rank > 1:
            value = f"gl.expand_dims(gl.max({old}, {dim}), {dim}) * 2 + {old}"
        elif step == "taken":
            shape = [max(size * rng.choice([1, 2, 2, 4]) // 2, 1) for size in shape]
            value = f"gl.zeros({shape}, gl.float32, {old}.type.layout)"
        else:
            shape = factors(rng, bits, rng.randint(1, 3))
            value = f"{old}.reshape({shape})"
        yield f"v{at + 1} = {value}"


def tensors(rng):
    rank = rng.randint(1, 3)
    ctas, shape = cluster(rng, rank), factors(rng, rng.randint(4, 11), rank)
    counts = [factors(rng, bits, rank) for bits in (rng.randint(0, 3), 5, 2)]
    layout = f"gl.BlockedLayout(*{counts}, {order(rng, rank)}, {ctas})"
    if rank == 2 and rng.random() < 0.5:
        layout = f"gl.NVMMADistributedLayout([2, 0], {counts[2]}, [16, 8], {ctas})"
        layout = rng.choice([layout, f"gl.DotOperandLayout({rng.randrange(2)}, {layout}, 2)"])
    steps = ["permute", "reshape", "join", "split", "split", "sum", "broadcast", "taken"]
    lines = [f"v0 = gl.zeros({shape}, gl.float32, {layout})", *views(rng, shape, steps)]
    return lines, BLACKWELL, {"num_warps": 4, "num_ctas": 1 << len(ctas)}


def buffers(rng):
    rank = rng.randint(2, 3)
    ctas, shape = cluster(rng, rank), [8 * size for size in factors(rng, rng.randint(2, 6), rank)]
    layout = rng.choice([
        f"gl.SwizzledSharedLayout(*{factors(rng, 4, 3)}, {order(rng, rank)}, {ctas})",
        f"gl.PaddedSharedLayout.with_identity_for([[32, 4]], {shape}, {order(rng, rank)}, {ctas})",
        f"gl.NVMMASharedLayout.get_default_for({shape}, gl.float16, cga_layout={ctas})",
    ])  # fmt: skip
    first = f"v0 = gl.allocate_shared_memory(gl.float16, {shape}, {layout})"
    lines = [first, *views(rng, shape, ["permute", "reshape"])]
    return lines, BLACKWELL, {"num_warps": 4, "num_ctas": 1 << len(ctas)}


def tensor_memory(rng):
    bits, ctas, rows = rng.choice([8, 16, 32, 32]), cluster(rng, 2), rng.choice([64, 128])
    block = [rows, 1 << rng.randint(0, 7)]
    shape = [size * rng.choice([1, 2]) << sum(v[d] for v in ctas) for d, size in enumerate(block)]
    paired = ctas == [[1, 0]] and rng.random() < 0.5
    layout = f"TensorMemoryLayout({block}, {rng.choice([1, 32 // bits])}, {ctas}, {paired})"
    if bits == 8 and rng.random() < 0.5:
        layout, shape[1] = f"TensorMemoryScalesLayout({ctas})", rng.choice([4, 8, 16])
    variant = rng.choice(["32x32b", "32x32b_splitn", "16x64b", "16x128b", "16x256b"])
    lines = [
        f"ring = blackwell.allocate_tensor_memory(gl.int{bits}, {shape}, blackwell.{layout})",
        "v0 = ring.load()",
        f"v1 = ring.slice(0, {max(shape[1] // 2, 1)}).load()" * (rng.random() < 0.5),
        f"v2 = ring.load(ring.get_reg_layout(instr_variant={variant!r}))",
    ]
    return lines, BLACKWELL, {"num_warps": rng.choice([4, 8, 16]), "num_ctas": 1 << len(ctas)}


def scaled(rng, parent, function):
    for side in range(2):
        shape = [16 << rng.randint(0, 4), 2 << rng.randint(0, 3)]
        layout = function.format(f"gl.DotOperandLayout({side}, {parent}, 16), {shape}")
        yield f"v{side} = gl.zeros({shape}, gl.int8, gl.amd.{layout})"


def mfma_scales(rng):
    instruction, tiles = (
        rng.choice([[16, 16, 128], [32, 32, 64]]),
        factors(rng, rng.randrange(3), 2),
    )
    mfma = f"gl.amd.AMDMFMALayout(4, {instruction}, True, {factors(rng, 2, 2)}, 32, {tiles})"
    return scaled(rng, mfma, "cdna4.get_mfma_scale_layout({})"), CDNA4, {"num_warps": 4}


def wmma_scales(rng):
    bases, ctas = rng.sample([[0, 1], [1, 0], [0, 2], [2, 0]], 4), cluster(rng, 2)
    instruction, is_transposed = [rng.choice([16, 32]), 16, 128], rng.random() < 0.5
    parts = f"{is_transposed}, {bases[:2]}, {bases[2:]}, {instruction}, {ctas}"
    function = f"cdna5.get_wmma_scale_layout({{}}, {rng.choice([16, 32])})"
    lines = scaled(rng, f"gl.amd.AMDWMMALayout(3, {parts})", function)
    return lines, CDNA5, {"num_warps": 4, "num_ctas": 1 << len(ctas)}


def partitions(rng):
    m, n, k, warps = rng.choice([128, 256]), rng.choice([64, 128]), 64, rng.choice([4, 8])
    a, b = (
        f"gl.PaddedSharedLayout.with_identity_for([[64, 8]], {s}, [1, 0])" for s in ([m, k], [k, n])
    )
    given = f"{m}, {n}, {a}, {b}, {warps}, [16, 16, 32], slice_m={rng.choice([None, 64])}"
    lines = [
        f"made: gl.constexpr = gl.amd.cdna5.make_partitioned_dot_layouts({given})",
        f"v0 = gl.allocate_shared_memory(gl.float16, [{m}, {k}], made[0])",
        f"v1 = gl.allocate_shared_memory(gl.float16, [{k}, {n}], made[1])",
        f"v2 = gl.zeros([{m}, {n}], gl.float32, made[2])",
    ]
    return lines, CDNA5, {"num_warps": warps}


KINDS = [tensors, buffers, tensor_memory, mfma_scales, wmma_scales, partitions]


@pytest.fixture(scope="module")
def answered():
    requests = []
    for make in KINDS:
        for number in range(TRITON["ROUNDS"]):
            lines, target, options = make(
                random.Random(f"{TRITON['SEED']} {make.__name__} {number}")
            )
            text = HEAD + "".join(f"    {line}\n" for line in lines)
            requests.append(
                {"kind": make.__name__, "text": text, "target": target, "options": options}
            )
    child = [sys.executable, HERE / "gluon_child.py"]
    done = subprocess.run(
        child, input=json.dumps(requests), capture_output=True, text=True, check=True
    )
    return list(zip(requests, map(json.loads, done.stdout.splitlines()), strict=True))


@pytest.mark.parametrize("kind", [make.__name__ for make in KINDS])
def test_a_variable_has_the_layout_that_triton_infers(answered, kind):
    compared = declined = 0
    for request, variables in answered:
        if request["kind"] != kind:
            continue
        document = ts.read(request["text"], defines=request["options"])
        for name in sorted(name for name in variables if name.startswith("v")):
            try:
                origin = document.pick(name).origin
            except ts.Error as error:
                # The front end leaves it to a later pass to reject a split across threads.
                is_declined = isinstance(error, CannotTell) or "split needs" in error.message
                assert is_declined, f"{error}\n{request['text']}"
                declined += 1
                break
            ours = {n: v for n, v in bases_of(origin.encoding, origin.shape).items() if v}
            theirs = tuple(variables[name]["shape"]), TRITON["their_bases"](variables[name])
            assert (origin.shape, ours) == theirs, (
                f"{name} of\n{request['text']}{request['options']}"
            )
            compared += 1
    assert compared >= max(TRITON["ROUNDS"], 10 * declined)
