"""Damaged input gives an answer or a refusal, and never any other exception."""

import io
import json
import os
import random
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from support.damage import damaged, use
from support.random_functions import c_expression, layout_and_rows

import tilescope as ts

ROUNDS = int(os.environ.get("TILESCOPE_FUZZ_ROUNDS", "100"))
TESTS = Path(__file__).parent
EXAMPLES = TESTS.parent / "examples"
TEXT_KEYS = ("source", "gluon", "printed", "compact", "instruction", "text")
LOOSE = [
    "gl.NVMMASharedLayout.get_default_for([64, 32], gl.float16, True, False, [[1, 0]])",
    "gl.allocate_shared_memory(gl.int8, [2, 8], gl.SwizzledSharedLayout(1, 1, 1, [0]))",
    "Sw<2,4,3>_smem_ptr[16b](0x7f0e00000480) o (_8,_32):(_32,_1)",
    "cute.complement(cute.make_layout((4, 2), stride=(1, 16)), 64)",
    "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16",
]


def answer_texts(path):
    for row in map(json.loads, path.read_text("utf-8").splitlines()):
        options = {key: row[key] for key in ("defines", "ranges") if row.get(key)}
        options |= {"shape": row["shape"]} if "bases" in row and "shape" in row else {}
        options |= {"target": row["arch"]} if "arch" in row else {}
        options |= row.get("options", {}) if "text" in row else {}
        yield from ((row[key], options) for key in TEXT_KEYS if isinstance(row.get(key), str))


def other_texts():
    rng = random.Random(3)
    problem = {"Problem::kM": 32, "Problem::kK": 64, "Problem::ADataType": "half_t"}
    names = ("swizzle.spec", "cute_dsl.py", "cute_prints.log", "cute_smem.hpp", "ck_policy.hpp")
    yield (
        "examples",
        [((EXAMPLES / name).read_text("utf-8"), {"defines": problem}) for name in names],
    )
    yield (
        "dumps",
        [(path.read_text(), {}) for path in sorted(TESTS.glob("dialects/triton/data/*.ttgir"))],
    )
    notations = ("tilelang_kernel.py", "tma_call.cu", "xla_memory.log", "iree_matmul.mlir")
    yield "notations", [((EXAMPLES / name).read_text("utf-8"), {}) for name in notations]
    logs = (TESTS / "dialects/uop/data" / name for name in ("three_kernels.log", "print_uops.txt"))
    yield "logs", [(path.read_text("utf-8"), {}) for path in logs]
    yield "loose", [(text, {}) for text in LOOSE]
    classes = (
        "TensorOpMultiplicandCrosswise<16, 32>",
        "cutlass::layout::ColumnMajorInterleaved<4>",
    )
    yield "cutlass", [(name, {"shape": (64, 16)}) for name in classes]
    yield (
        "expressions",
        [(c_expression(rng, 2), {"ranges": dict.fromkeys("abc", 4)}) for _ in range(9)],
    )
    for dialect in ("python", "c", "uop"):
        yield dialect, [(ts.convert(layout_and_rows(rng)[0], dialect), {}) for _ in range(9)]


CORPUS = dict(other_texts()) | {
    f"{path.parts[-3]}-{path.stem}": texts
    for path in sorted(TESTS.glob("dialects/*/data/*.jsonl"))
    if path.parts[-3] != "cutlass"
    if (texts := list(answer_texts(path)))
}


@pytest.mark.parametrize("group", CORPUS)
@pytest.mark.slow
def test_damaged_text_is_read_or_refused(group):
    rng, read, refused = random.Random(group), 0, 0
    for _ in range(ROUNDS // (5 if group == "dumps" else 1)):
        text, options = rng.choice(CORPUS[group])
        text = damaged(rng, text)
        try:
            count = use(rng, ts.read(text, **options))
            read, refused = read + count, refused + (not count)
        except ts.Error as error:
            refused += 1
            assert len(str(error)) > 10 and "\x1b" not in str(error)
        except Exception as error:
            raise AssertionError(f"{error!r} on {text!r} with {options}") from error
    assert refused and (read or group == "ck-rejects")


def saved(save):
    file = io.BytesIO()
    save(file, np.arange(24, dtype=np.int32).reshape(4, 6))
    return file.getvalue()


FILES = {
    "a.npy": saved(np.save),
    "a.npz": saved(np.savez_compressed),
    "a.safetensors": safetensors.numpy.save({"x": np.arange(24, dtype=np.float16).reshape(4, 6)}),
    "a.csv": (EXAMPLES / "got.csv").read_bytes(),
    "a.txt": (EXAMPLES / "offsets.txt").read_bytes(),
    "owners.txt": b"[[T0:0, T0:1, T1:0|T3:0, T1:1|T3:1]\n[T2:0, T2:1, T4:0, T4:1]]",
}


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused(name, cli, tmp_path):
    rng, statuses = random.Random(name), set()
    (whole := tmp_path / f"whole_{name}").write_bytes(FILES[name])
    for _ in range(ROUNDS // 3):
        data = damaged(rng, FILES[name].decode("latin-1")).encode("latin-1", "replace")
        (path := tmp_path / name).write_bytes(data[: rng.choice([None, None, len(data) // 2])])
        statuses.add(cli(*rng.choice([("print", path), ("infer", path), ("diff", path, whole)]))[0])
    assert 2 in statuses and statuses <= {0, 1, 2, 3}
