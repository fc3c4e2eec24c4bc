"""Random kernels, compiled by clang for the GPU and for the host, must touch the same addresses."""

import os
import random
import shutil
import subprocess

import pytest

from tilescope import limits
from tilescope.kernels import leaps
from tilescope.kernels.amdgcn.read import read_assembly
from tilescope.kernels.amdgcn.run import trace_assembly
from tilescope.kernels.trace import Launch

CLANG = shutil.which("clang-19") or shutil.which("clang")
KERNELS = int(os.environ.get("TILESCOPE_FUZZ_ROUNDS", "400")) // 20
BLOCK, N = (24, 3, 2), 37
FORMS = [
    "(A + B)", "(A - B)", "(A * B)", "(A ^ B)", "(A & B)", "(A | B)", "(A << (B & 7))",
    "(A >> (B & 7))", "(U)((int)A >> (B & 7))", "((A & 65535) / (B % 50 + 1))",
    "((A | 1u << 30) % (B % 1000 + 1))",  # clang 19 divides a small negative unsigned in 24 bits.
    "(U)((int)A / (int)(B % 9 + 2))", "(A / 7)", "(A % 24)", "(A < B ? A : B)", "~A",
    "((int)A < (int)B ? x : B)", "(U)(unsigned char)(A * B)", "(U)(short)(A + B)",
    "(U)((L)A * B >> 20)", "(U)(((L)A << 33 | B) >> (x & 31))", "(U)__builtin_popcount(A)",
    "(U)__builtin_clz(A | 1)", "(U)__builtin_ctz(A | 64)", "__builtin_bitreverse32(A)",
    "(U)(A > 9 && B != 3)", "(U)((unsigned char)A / 5)", "__builtin_bswap32(A)",
    "__builtin_elementwise_sub_sat(A, B)", "(U)((long long)(int)A * 77 >> 30)",
    "(U)__builtin_ctzll((L)A << 20 | 1ull << 60)", "(U)(unsigned short)((unsigned short)A >> 3)",
]  # fmt: skip
# A store on an odd line is sure to run. Those on even lines rest on loaded data.
STATEMENTS = [
    "PUT(E);\n",
    "if (E & 4) PUT(E); else v = E;\n",
    "for (U i = E % 5; i < 6; i += 2) v += E + i;\n",
    "v = E;\n if (in[x] > 3) PUT(E); else out[x] = in[E & 63];",
    "PUT(E);\n for (int i = 0; i < in[x]; ++i) PUT(E + i);",
    "PUT(E);\n if (in[0] > 3) { PUT(E); if (in[y]) out[x] = 1; }",
    "PUT(E);\n if (in[x]) while (__sync_val_compare_and_swap(out + x, 1, 0));",
    "v = E;\n if (x < 9) for (int i = x; in[i]; ++i) { if (in[i + 64]) PUT(i); }",
]
DEVICE = """
#define KERNEL(name) extern "C" __attribute__((global)) void name(const int* in, int* out, U n)
#define IDS U x = __builtin_amdgcn_workitem_id_x(), y = __builtin_amdgcn_workitem_id_y(), \\
  z = __builtin_amdgcn_workitem_id_z(); __attribute__((shared)) volatile char s[4096];
#define PUT(at) ((volatile __attribute__((address_space(3))) char*)s)[(at) % 4093] = __LINE__
"""
HOST = """
extern "C" int printf(const char*, ...);
U X, Y, Z; int zeros[256];
#define KERNEL(name) void name(const int* in, int* out, U n)
#define IDS U x = X, y = Y, z = Z;
#define PUT(at) printf("%d %u %u\\n", __LINE__, X + 24 * (Y + 3 * Z), (at) % 4093)
"""


def expression(rng, depth=3):
    if not depth:
        return rng.choice(["x", "x", "y", "z", "n", "v", f"{rng.choice([1, 3, 16, 77, 70001])}u"])
    parts = {"A": expression(rng, depth - 1), "B": expression(rng, rng.randrange(depth))}
    return "".join(parts.get(letter, letter) for letter in rng.choice(FORMS))


def source(rng):
    lines = ["#line 1"]
    for number in range(KERNELS):
        lines += [f"KERNEL(k{number}) {{", "IDS U v = x;"]
        for statement in [*rng.choices(STATEMENTS, k=4), "PUT(v);\n"]:
            lines.append("".join(expression(rng) if c == "E" else c for c in statement))
        lines += ["}", ""]
    return "\n".join(lines)


def compiled(folder, head, text, *flags):
    path = folder / "k.cpp"
    path.write_text(f"typedef unsigned U; typedef unsigned long long L;{head}{text}")
    subprocess.run([CLANG, "-O2", "-w", *flags, path, "-o", folder / "out"], check=True)
    return folder / "out"


def for_the_gpu(folder, text, target):
    flags = ["-x", "hip", f"--offload-arch={target}", "--cuda-device-only", "-nogpuinc"]
    flags += ["-nogpulib", "-gline-tables-only", "-S"]
    return read_assembly(compiled(folder, DEVICE, text, *flags).read_text())


@pytest.mark.slow
@pytest.mark.skipif(not CLANG, reason="needs clang")
@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1100"])
def test_addresses_are_those_of_the_host(target, tmp_path):
    text = source(random.Random(target))
    calls = "".join(f"k{k}(zeros, zeros + 128, {N});" for k in range(KERNELS))
    loops = "for (Z = 0; Z < 2; ++Z) for (Y = 0; Y < 3; ++Y) for (X = 0; X < 24; ++X)"
    host = compiled(tmp_path, HOST, f"{text}\nint main() {{ {loops} {{ {calls} }} }}")
    printed = subprocess.run([host], capture_output=True, text=True, check=True).stdout
    want = sorted(tuple(map(int, line.split())) for line in printed.splitlines())
    module, got = for_the_gpu(tmp_path, text, target), []
    lost = set()
    for name in module.kernels:
        trace = trace_assembly(module, name, Launch(BLOCK, args={(2, 0): N}))
        assert not trace.cuts, name
        shared = [site for site in trace.sites if site.site.space == "shared"]
        for site in shared:
            line = site.site.frames[0].line
            if line % 2 and "data loaded" in site.why:
                lost.add(line)  # The compiler has moved some of it under a branch on data.
                continue
            assert site.status == ("counted" if line % 2 else "unknown"), (name, line, site.why)
            for addresses, active in map(site.execution, range(len(site.sequence) * (line % 2))):
                threads = active.ravel().nonzero()[0]
                got += [(line, t, addresses.ravel()[t]) for t in threads.tolist()]
    got, want = ([row for row in rows if row[0] not in lost] for rows in (got, want))
    assert len(want) > 100 * KERNELS and len(lost) <= KERNELS // 5
    assert sorted(got) == want


IN_A_LOOP = [
    "out[x + i * 40] = 1;", "out[v] = in[y * n + i];", "v += 33;", "v += x;", "w += n;",
    "w = w >= 2 ? 0 : w + 1;", "w ^= 64;", "PUT(x * 4 + w);", "PUT(x + (i & 1) * 128);",
    "if (i < 70) out[v] = 2;", "if (i + x < n) out[i + x] = 3;", "if (i == 90 + y) break;",
    "__builtin_amdgcn_s_barrier();", "out[(L)i * 0x3000000 + x] = 4;", "out[w | 3] = 5;",
    "out[__builtin_amdgcn_readfirstlane(v) + x] = 6;", "if (in[i]) out[x] = 7;",
    "for (U j = 0; j < n / 50; ++j) out[j * 9 + v] = 8;", "out[in[v]] = 9;", "out[E & 1023] = 0;",
]  # fmt: skip


def looping(rng, number):
    lines = [line.replace("E &", f"{expression(rng, 1)} &") for line in rng.sample(IN_A_LOOP, 4)]
    loop = "#pragma unroll 1\nfor (U i = 0; i < n; ++i) {\n" + "\n".join(lines) + "\n}"
    return f"KERNEL(k{number}) {{ IDS U v = x, w = 0;\n{loop}\nPUT(v + w); }}\n"


def everything_in(trace):
    def executions(site):
        return [[a.tobytes() for a in site.execution(nth)] for nth in range(len(site.sequence))]

    sites = [(s.site.order, s.status, s.why, s.executions, executions(s)) for s in trace.sites]
    return sites, [bug.message for bug in trace.bugs], trace.notes


@pytest.mark.slow
@pytest.mark.skipif(not CLANG, reason="needs clang")
@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1100"])
def test_leaps_give_what_single_trips_give(target, tmp_path, monkeypatch):
    rng, launch = random.Random(target), Launch(BLOCK, args={(2, 0): 150})
    module = for_the_gpu(tmp_path, "".join(looping(rng, k) for k in range(KERNELS)), target)
    monkeypatch.setattr(limits, "KEPT_EXECUTIONS", 1000)
    leapt = {name: everything_in(trace_assembly(module, name, launch)) for name in module.kernels}
    monkeypatch.setattr(leaps, "PERIODS", ())
    for name, found in leapt.items():
        assert found == everything_in(trace_assembly(module, name, launch)), name


@pytest.mark.slow
@pytest.mark.skipif(not CLANG, reason="needs clang")
@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1100"])
def test_a_ring_of_stages_is_counted_past_the_limit_on_single_trips(target, tmp_path, monkeypatch):
    text = """KERNEL(ring) { IDS U stage = 0;
    #pragma unroll 1
    for (U i = 0; i < n; ++i) { PUT(stage * 256 + x); out[i * 64 + x] = 1; stage ^= 1; } }"""
    monkeypatch.setattr(limits, "WAVE_STEPS", 100_000)
    launch = Launch(BLOCK, args={(2, 0): 10_000})
    trace = trace_assembly(for_the_gpu(tmp_path, text, target), "ring", launch)
    assert not trace.cuts and [site.executions for site in trace.sites] == [10_000, 10_000]
