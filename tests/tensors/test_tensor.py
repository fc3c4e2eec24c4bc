import ctypes
import json
import sys
import types
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tilescope as ts

TABLES = [json.loads(line) for line in (Path(__file__).parent / "data/tables.jsonl").open()]


@pytest.mark.parametrize("case", TABLES, ids=lambda case: case["id"])
def test_tables_are_those_of_the_original_printer(case):
    def tensor(given):
        dtype = {"f32": np.float32, "i32": np.int32, "bool": bool}[given["dtype"]]
        data = np.array([float(x) if isinstance(x, str) else x for x in given["data"]], dtype)
        return ts.Tensor(data, f"strided({tuple(given['shape'])}, {tuple(given['strides'])}, 0)")

    def entry(given):
        if isinstance(given, list):
            return slice(given[0], given[1] + 1)
        return slice(None) if given is None else given

    def text():
        select = case["filter"] and tuple(map(entry, case["filter"]))
        return ts.format_tensors(*map(tensor, case["tensors"]), select=select)

    if "stdout" in case:
        assert text() == case["stdout"]
    else:
        with pytest.raises(ts.Error):
            text()


def test_a_swizzled_dump_reads_in_logical_order():
    row, col = np.indices((8, 64))
    logical, dump = row * 100 + col, np.zeros(512, int)
    dump[row * 64 + (col ^ row * 8)] = logical
    tensor = ts.Tensor(dump, "Sw<3,3,3> o (8,64):(64,1)")
    assert np.array_equal(tensor, logical)
    assert (tensor[3, 9], tensor[-1, -1], tensor.get(3, 9), tensor.get((3, 9))) == (
        309,
        763,
        309,
        309,
    )
    assert np.array_equal(tensor[1:6:2, ::-5], logical[1:6:2, ::-5])
    assert np.array_equal(tensor[..., 4], logical[:, 4])
    assert [tensor.get(8, 0), tensor.get(-1, 0), tensor.get(1)] == [None] * 3
    assert list(tensor) == [(index, logical[index]) for index in np.ndindex(8, 64)]
    with pytest.raises(IndexError):
        tensor[8, 0]


def test_a_short_buffer_is_refused_at_once():
    with pytest.raises(ts.Error, match="offset 6, but the buffer has only 6"):
        ts.Tensor(np.arange(6), "(2,3):(4,1)")


def test_padding_has_no_value():
    tensor = ts.Tensor([5, 6], "tensor(2).pad(((1, 0),))")
    assert (tensor.get(0), np.asarray(tensor).tolist()) == (None, [0, 5, 6])
    assert ts.format_tensors(tensor).splitlines()[-1] == "  0 |  .  5  6"


BASE = np.arange(60).reshape(3, 4, 5)
VIEWS = [BASE, BASE.T, BASE[::-1, 1:, ::2], BASE[1, 2, 3], np.broadcast_to(BASE[0, 0], (2, 5))]


@pytest.mark.parametrize("view", [*VIEWS, BASE[:0], BASE.astype(">i4"), BASE > 7])
def test_an_array_keeps_its_values(view):
    assert np.array_equal(ts.Tensor(view), view)


def test_dlpack_alone_is_enough():
    class Foreign:
        __dlpack__, __dlpack_device__ = BASE.T.__dlpack__, BASE.T.__dlpack_device__

    assert np.array_equal(ts.Tensor(Foreign()), BASE.T)


@pytest.mark.parametrize("version", [None, (1, 0)])
def test_bfloat16_through_dlpack(version):
    bits = np.uint16([[0x3F80, 0x4000], [0xC040, 0]]).T
    name, offset = (b"dltensor_versioned", 32) if version else (b"dltensor", 0)
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )

    class Foreign:
        __dlpack_device__ = bits.__dlpack_device__

        def __dlpack__(self, **_):
            capsule = bits.__dlpack__(**({"max_version": version} if version else {}))
            code = ctypes.c_uint8.from_address(pointer_in(capsule, name) + offset + 20)
            assert code.value == 1  # kDLUInt becomes kDLBfloat.
            code.value = 4
            return capsule

    tensor = ts.Tensor(Foreign())
    assert (tensor.dtype.name, np.asarray(tensor).tolist()) == ("bf16", [[1, -3], [2, 0]])


def test_a_torch_tensor_is_copied_with_its_padding(monkeypatch):
    """Against a stand-in with the few methods that we call: torch is too large a dependency."""

    class Fake:
        dtype = "torch.bfloat16"

        def __init__(self, memory, shape, strides, start):
            self.memory, self.shape, self.strides, self.start = memory, shape, strides, start

        detach = resolve_conj = resolve_neg = cpu = lambda self: self
        stride = lambda self: self.strides  # noqa: E731
        storage_offset = lambda self: self.start  # noqa: E731

        def as_strided(self, shape, strides, start):
            return Fake(self.memory[start : start + shape[0]], shape, strides, 0)

        def view(self, dtype):
            return types.SimpleNamespace(numpy=lambda: self.memory.view(dtype))

    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(uint8=np.uint8))
    tensor = ts.Tensor(Fake(np.arange(12).astype(ml_dtypes.bfloat16), (2, 3), (4, 1), 1))
    assert (np.asarray(tensor).tolist(), tensor.layout(1, 0)) == ([[1, 2, 3], [5, 6, 7]], (4,))


@pytest.mark.parametrize(
    ("dtype", "bits", "values"),
    [
        ("bf16", np.uint16([0x3FC0, 0xC000]), [1.5, -2]),
        ("f16", np.uint16([0x3E00, 0xC000]), [1.5, -2]),
        ("f8e4m3", np.uint8([0x3C, 0x7E]), [1.5, 448]),
        ("f8e5m2", np.uint8([0x3E, 0x7B]), [1.5, 57344]),
        ("f8e4m3fnuz", np.uint8([0x44, 0x7F]), [1.5, 240]),
        ("f4", np.uint8([0xF3]), [1.5, -6]),
        ("i4", np.uint8([0x87]), [7, -8]),
    ],
)
def test_raw_bits_decode_as_their_formats_define(dtype, bits, values):
    tensor = ts.Tensor(bits, dtype=dtype)
    assert np.asarray(tensor).tolist() == values
    assert np.asarray(ts.Tensor(bits.tobytes(), dtype=dtype)).tolist() == values
    shown = ts.format_tensors(tensor, hex=True).split()[-1]
    assert int(shown, 16) == (bits[-1] >> 4 if dtype.endswith("4") else bits[-1])


def test_both_filter_spellings_keep_the_labels():
    want = "[2, *, *]:\n    |  1  2  3\n----+---------\n  3 | 56 57 58\n"
    for select in ("[2, 3, 1:4]", "2,3,1-3", "[-1, -1, 1:-1]", (2, 3, slice(1, 4))):
        assert ts.format_tensors(BASE, select=select) == want
    assert ts.format_tensors(BASE, select="[2]") == ts.format_tensors(BASE, select="2,.,.")


@pytest.mark.parametrize("select", ["[3]", "0,3-1,.", "[0, 9:]", "0,x,0", "0,0", "[::0]"])
def test_a_filter_that_selects_nothing_or_is_garbled_is_refused(select):
    with pytest.raises(ts.Error):
        ts.format_tensors(BASE, select=select)


def test_cells_that_round_alike_are_still_marked():
    pair = np.float32([1.0001, 2, np.nan]), np.float32([1.0002, 2, np.nan])
    assert ts.format_tensors(*pair, mark=True).split()[-3:] == [
        "*1.000/1.000",
        "2.000/2.000",
        "NaN/NaN",
    ]
    assert ts.format_tensors(*pair, mark=True, color=True).count("\x1b[1;31m") == 1
    assert "1.0001/1.0002" in ts.format_tensors(*pair, precision=4)


def test_elision_fits_the_screen_and_shows_both_ends():
    big = np.broadcast_to(np.arange(5000.0), (70, 3000, 5000))
    lines = ts.format_tensors(big, width=80, height=40).splitlines()
    assert max(map(len, lines)) <= 80 and len(lines) <= 44
    assert lines[-1].startswith("2999 |") and lines[-1].endswith("4999.000")
    assert "[69, *, *]:" in lines
    with pytest.raises(ts.TooLarge):
        ts.format_tensors(big)


def test_rank_zero_prints_its_value():
    assert ts.format_tensors(np.float32(2.5), np.int8(3)) == "2.500/3\n"
