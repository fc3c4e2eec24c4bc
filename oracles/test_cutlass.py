"""CUTLASS's own visualizer and layout headers judge the named layouts."""

import random
import re
import subprocess

import pytest

import tilescope as ts
from benchmarks.cutlass_sources import build, build_visualizer, source_root
from tilescope.cli.main import main
from tilescope.dialects.cutlass.classes import FAMILIES, Named

ARGUMENTS = {
    (): [()],
    ("Interleave",): [(1,), (3,), (32,)],
    ("ElementSize",): [(8,), (16,), (32,)],
    ("ElementSize", "KBlock"): [(8, 32), (16, 32), (16, 64), (32, 16)],
    ("ElementSize", "Crosswise"): [
        (2, 256), (4, 32), (6, 64), (8, 128), (16, 8), (16, 16), (16, 24), (16, 48), (32, 8),
        (32, 32), (64, 4), (64, 8), (128, 8),
    ],
}  # fmt: skip
PROGRAM = """
#include <cstdio>
#include "cutlass/layout/tensor.h"
#include "cutlass/layout/tensor_op_multiplicand_sm70.h"
#include "cutlass/layout/tensor_op_multiplicand_sm80.h"
using namespace cutlass::layout;
template <class L, class... I> void dump(int padding, I... sizes) {
  typename L::TensorCoord extent(sizes...), at;
  L layout = L::packed(extent);
  layout.stride()[L::kStrideRank - 1] += padding;
  printf("%ld", (long)layout.capacity(extent));
  for (int n = 0; n < (sizes * ...); ++n) {
    for (int axis = L::kRank - 1, rest = n; axis >= 0; rest /= extent[axis--])
      at[axis] = rest % extent[axis];
    printf(" %ld", (long)layout(at));
  }
  puts("");
}
int main() { CALLS }
"""


def test_every_class_agrees_with_its_header(tmp_path):
    rng, cases = random.Random(1), []
    for name, family in FAMILIES.items():
        for arguments in ARGUMENTS[family.parameters]:
            most = 150 if len(family.axes) == 2 else 6
            extent = [rng.randrange(most // 2, most) for _ in family.axes]
            cases.append((Named(name, arguments), extent, rng.choice([0, 0, 8, 13])))
    calls = (f"dump<{named}>({padding}, {str(extent)[1:-1]});" for named, extent, padding in cases)
    (tmp_path / "dump.cpp").write_text(PROGRAM.replace("CALLS", "\n".join(calls)))
    lines = subprocess.check_output([build([tmp_path / "dump.cpp"], tmp_path / "dump")], text=True)
    for (named, extent, padding), line in zip(cases, lines.splitlines(), strict=True):
        *strides, last = named.family.packed(extent, *named.arguments)
        layout = named.strided([*strides, last + padding]).layout(extent)
        ours = [*layout.out_sizes, *layout.table()[0].ravel().tolist()]
        assert ours == list(map(int, line.split())), (str(named), extent)


def random_arguments(rng, names):
    name, vector = rng.choice(names), rng.choice([1, 1, 2, 3, 4, 8, 16])
    tiles = "TensorOp" in name and rng.random() < 0.8
    extent = [rng.choice([32, 64, 128, 256] if tiles else range(14)), rng.choice(range(0, 40, 4))]
    arguments = [name, "--extent={},{}".format(*extent), f"--vectorize={vector}"]
    arguments.append(f"--output-shape={vector * rng.randrange(1, 9)},{rng.randrange(-1, 5)}")
    return arguments + [f"--stride={rng.choice(extent) + rng.randrange(-2, 17)}"] * rng.randrange(2)


def expanded(text):
    """Every cell that a listing claims, in order."""

    def cells(found):
        before, first, last, after = found.groups()
        return "".join(f"({before}{i}{after})" for i in range(int(first), int(last) + 1))

    return re.sub(r"\(((?:\d+, )?)(\d+)\.\.(\d+)((?:, \d+)?)\)", cells, text)


def test_random_command_lines_print_what_the_original_prints(tmp_path, capfd):
    original, rng, accepted = build_visualizer(tmp_path), random.Random(2), 0
    registered = (source_root() / "examples/03_visualize_layout/register_layout.cu").read_text()
    names = re.findall(r'\{"(.*)",', registered)
    assert len(names) == 25
    for _ in range(1500):
        arguments = random_arguments(rng, names)
        theirs = subprocess.run([original, *arguments], capture_output=True, text=True)
        status, ours = main(["cutlass", *arguments]), capfd.readouterr().out
        if status and not theirs.returncode:
            # It reads past its last cell, or has a negative stride that it never uses.
            assert "must divide the capacity" in refusal(arguments) or "=-" in arguments[-1]
            continue
        assert bool(status) == bool(theirs.returncode), arguments
        accepted += not status
        if not status and ours != theirs.stdout:
            plain = [*arguments, "--vectorize=1"]
            true = re.findall(r"\(.*?\)", subprocess.check_output([original, *plain], text=True))
            assert re.findall(r"\(.*?\)", expanded(theirs.stdout)) != true, arguments
            assert re.findall(r"\(.*?\)", expanded(ours)) == true, arguments
    assert accepted > 600


def refusal(arguments):
    from tilescope.cli.cutlass import command

    with pytest.raises(ts.Error) as caught:
        command.main(arguments, standalone_mode=False)
    return str(caught.value)
