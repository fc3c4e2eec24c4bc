"""The linter against the addresses in Triton's own compiled code, on random layouts."""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tilescope as ts
from benchmarks.hardware import __main__ as hardware
from tilescope.jobs.check.ttgir import lint

CASES = int(os.environ.get("TILESCOPE_ORACLE_CASES", "30"))
KERNEL = """
#shared = {shared}
module attributes {{"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "{target}",
                   "ttg.threads-per-warp" = {lanes} : i32}} {{
  tt.func public @kernel() {{
    %seed = arith.constant dense<0> : tensor<{shape}xi32, {store}>
    %in = tt.elementwise_inline_asm "" {opaque} %seed : tensor<{shape}xi32, {store}> -> tensor<{shape}xi32, {store}>
    %a = {narrow} %in : tensor<{shape}xi32, {store}> {to} tensor<{shape}x{dtype}, {store}>
    %buffer = ttg.local_alloc %a : (tensor<{shape}x{dtype}, {store}>) -> {buffer}
    %b = ttg.local_load %buffer : {buffer} -> tensor<{shape}x{dtype}, {load}>
    %out = {widen} %b : tensor<{shape}x{dtype}, {load}> {to} tensor<{shape}xi32, {load}>
    %used = tt.elementwise_inline_asm "" {opaque} %out : tensor<{shape}xi32, {load}> -> tensor<{shape}xi32, {load}>
    tt.return
  }}
}}
"""  # noqa: E501
MMA = (
    "#ttg.nvidia_mma<{{versionMajor = 2, versionMinor = 0, warpsPerCTA = {}, "
    "instrShape = [16, 8]}}>"
)
SWIZZLED = "#ttg.{}_shared<{{vec = {}, perPhase = {}, maxPhase = {}, order = {}}}>"
MFMA = "#ttg.amd_mfma<{{version = {}, warpsPerCTA = {}, instrShape = {}, isTransposed = true}}>"


def blocked(chance, lanes):
    order = chance.choice([[1, 0], [0, 1]])
    per_thread, across = [1, 1], 1 << chance.randrange(lanes.bit_length())
    per_thread[order[0]] = chance.choice([1, 2, 4, 8, 16])
    warps = chance.choice([[4, 1], [2, 2], [1, 4]])
    return (
        f"#ttg.blocked<{{sizePerThread = {per_thread}, threadsPerWarp = "
        f"{[across, lanes // across]}, warpsPerCTA = {warps}, order = {order}}}>"
    )


def tensor_core(chance, target, bits, operand):
    warps = chance.choice([[4, 1], [2, 2]])
    if target.startswith("cuda"):
        parent, width = MMA.format(warps), 32 // bits * chance.choice([1, 1, 1, 2])
    else:
        version = 4 if target.endswith("950") else 3
        parent = MFMA.format(version, warps, chance.choice([[32, 32, 16], [16, 16, 32]]))
        width = chance.choice([4, 8])
    index = chance.randrange(2)
    return (
        f"#ttg.dot_op<{{opIdx = {index}, parent = {parent}, kWidth = {width}}}>"
        if operand
        else parent
    )


def lanes_of(target):
    return 64 if "gfx9" in target else 32


def kernel_text(target, shape, bits, shared, store, load):
    """Stores a tile and loads it again. Inline assembly keeps the optimiser from seeing through."""
    dtype, kind = {32: "f32"}.get(bits, f"i{bits}"), "r" if "cuda" in target else "v"
    narrow, widen, to = ("arith.trunci", "arith.extui", "to")
    if bits == 32:
        narrow, widen, to = "tt.bitcast", "tt.bitcast", "->"
    return KERNEL.format(
        shared=shared, target=target, lanes=lanes_of(target), shape=shape, store=store, load=load,
        dtype=dtype, narrow=narrow, widen=widen, to=to,
        opaque=f'{{constraints = "={kind},{kind}", packed_element = 1 : i32, pure = false}}',
        buffer=f"!ttg.memdesc<{shape}x{dtype}, #shared, #ttg.shared_memory>",
    )  # fmt: skip


def random_kernel(chance, target):
    bits, shape = chance.choice([8, 16, 16, 32]), chance.choice(["32x32", "64x32", "64x64"])
    parameters = [chance.choice(c) for c in ([1, 4, 8, 16], [1, 2, 4], [1, 2, 4, 8])]
    order = chance.choice([[1, 0], [0, 1]])
    shared = SWIZZLED.format("swizzled", *parameters, order)
    if chance.random() < 0.25:
        sizes = shape.replace("x", ", ")
        shared = f"#ttg.padded_shared<[64:+{128 // bits}] {{order = {order}, shape = [{sizes}]}}>"
    store, load = (
        tensor_core(chance, target, bits, operand)
        if "gfx1" not in target and chance.random() < odds
        else blocked(chance, lanes_of(target))
        for operand, odds in ((False, 0.4), (True, 0.7))
    )
    return kernel_text(target, shape, bits, shared, store, load)


def compiled(kernels, cache):
    program = Path(__file__).with_name("shared_addresses.py")
    done = subprocess.run(
        [sys.executable, program], input=json.dumps(kernels), capture_output=True, text=True,
        env={**os.environ, "TRITON_CACHE_DIR": str(cache)},
    )  # fmt: skip
    assert done.returncode == 0, done.stderr[-2000:]
    return [json.loads(line) for line in done.stdout.splitlines()]


def summary(instructions, target):
    """(operation, bytes a lane, instructions, wavefronts), or None for 8-bit matrices."""
    ((op, width),) = {(found["op"], found["width"]) for found in instructions}
    if op.endswith(".b8"):
        return None
    op = "load" if op == "ds_read_tr" else op
    warps = [addresses for found in instructions for addresses in found["addresses"]]
    return op, width, len(warps), sum(ts.wavefronts(w, width, op=op, target=target) for w in warps)


def agreed_costs(kernels, cache):
    """For each kernel the linter's cost of its (store, load), once held equal to the compiler's."""
    found = []
    for kernel, instructions in zip(kernels, compiled(kernels, cache), strict=True):
        report = lint(ts.read(kernel))
        costs = [entry.counts for entry in sorted(report.accesses, key=lambda entry: entry.line)]
        for cost, stores in zip(costs, (True, False), strict=True):
            own = [one for one in instructions if one["op"].startswith("st") == stores]
            ours = None
            if cost:
                ours = cost.op, cost.width, cost.instructions, cost.wavefronts
            assert ours == summary(own, report.target.name), kernel
        found.append(costs)
    return found


@pytest.mark.parametrize(
    "target", ["cuda:80", "cuda:90", "cuda:100", "hip:gfx942", "hip:gfx950", "hip:gfx1100"]
)
def test_the_linter_counts_the_instructions_that_triton_emits(target, tmp_path):
    chance = random.Random(target)
    kernels = [random_kernel(chance, target) for _ in range(CASES)]
    assert len(agreed_costs(kernels, tmp_path)) == CASES


def test_transposing_reads_are_counted_as_compiled(tmp_path):
    chance, target = random.Random(0), "hip:gfx950"
    kernels = []
    while len(kernels) < CASES:
        text = random_kernel(chance, target)
        if any(a.counts and ".tr" in a.counts.instruction for a in lint(ts.read(text)).accesses):
            kernels.append(text)
    assert len(agreed_costs(kernels, tmp_path)) == CASES


@pytest.mark.parametrize("target", ["cuda:80", "hip:gfx942"])
def test_misaligned_vectors_are_those_that_triton_emits(target, tmp_path):
    chance, kernels = random.Random(target), []
    for _ in range(CASES):
        padding = f"{chance.choice([4, 32, 64])}:+{chance.choice([1, 2, 4, 8])}"
        shared = f"#ttg.padded_shared<[{padding}] {{order = [1, 0], shape = [64, 32]}}>"
        store, load = (blocked(chance, lanes_of(target)) for _ in range(2))
        kernels.append(kernel_text(target, "64x32", chance.choice([16, 32]), shared, store, load))
    verdicts = set()
    for kernel, instructions in zip(kernels, compiled(kernels, tmp_path), strict=True):
        for access in lint(ts.read(kernel)).accesses:
            own = [one for one in instructions if one["op"] == access.op]
            odd = any(at % one["width"] for one in own for warp in one["addresses"] for at in warp)
            assert bool(access.fault) == odd, kernel
            verdicts.add(odd)
    assert verdicts == {True, False}


def test_conflicts_in_tritons_own_choices_for_amd_are_in_its_code(tmp_path):
    """The stores of Triton 3.9's attention for gfx942 and matmul for gfx1100."""
    held = "#ttg.linear<{{register = [[1, 0], [0, 1], [0, 2], [0, 4]], {}, block = []}}>"
    lanes = "lane = [[0, 8], [0, 16], [0, 32], [2, 0], [4, 0]"
    cases = [
        ("hip:gfx942", "64x64", (4, 1, 16), f"{lanes}, [8, 0]], warp = [[16, 0], [32, 0]]"),
        ("hip:gfx1100", "32x64", (8, 2, 4), f"{lanes}], warp = [[8, 0], [16, 0]]"),
    ]
    kernels = [
        kernel_text(
            target, shape, 16, SWIZZLED.format("amd_rotating", *parameters, [0, 1]),
            held.format(threads), blocked(random.Random(0), lanes_of(target)),
        )
        for target, shape, parameters, threads in cases
    ]  # fmt: skip
    assert [store.ways for store, _ in agreed_costs(kernels, tmp_path)] == [2, 2]


@pytest.mark.parametrize("shape", ["16x128", "32x128"])
def test_a_fix_is_conflict_free_in_the_compiled_code(shape, tmp_path):
    operand = f"#ttg.dot_op<{{opIdx = 1, parent = {MMA.format([2, 2])}, kWidth = 2}}>"
    rows = (
        "#ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [2, 16], warpsPerCTA = [4, 1], "
        "order = [1, 0]}>"
    )
    accesses = [("store", rows), ("ldmatrix", operand)]
    fixed = ts.convert(ts.fix(accesses, shape=shape, dtype="f16").layout, "triton")
    plain = SWIZZLED.format("swizzled", 8, 1, 1, [1, 0])
    kernels = [kernel_text("cuda:80", shape, 16, s, rows, operand) for s in (plain, fixed)]
    before, after = agreed_costs(kernels, tmp_path)
    assert before[1].ways > 1
    assert [cost.ways for cost in after] == [1, 1]


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_the_hardware_check_compiles_without_a_gpu(arch):
    assert hardware.main(["--compile-only", "--arch", arch]) == 0
