import io
import json
import pickle

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import tilescope as ts
from tilescope.tensors.files.grids import read_grid

VALUES = np.array([[1.5, -2, 3], [-4, 5, 6e3]], np.float32)
PRINTED = ts.format_tensors(VALUES)
GRIDS = {
    "csv": "1.5,-2,3\n-4,5,6e3\n",
    "quoted, trailing commas": '"1.5","-2","3",\n"-4","5","6000",\n',
    "heading": "a,b,c\n1.5,-2,3\n-4,5,6000",
    "title, empty rows": "My tile\n,,\na,b,c\n1.5,-2,3\n,,\n-4,5,6000",
    "pandas, named": ",a,b,c\n0,1.5,-2,3\n1,-4,5,6000",
    "pandas": ",0,1,2\n0,1.5,-2,3\n1,-4,5,6000",
    "decimal commas": "sep=;\n1,5;-2;3\n-4;5;6000",
    "tabs": "1.5\t-2\t3\n-4\t5\t6000",
    "printf": "# tile\n  +1.5  -2.0   3.0\n\n  -4.0   5.0 6000.0  // last\n",
    "signs first": "+1.5 -2 3\n-4 5 6000",
    "labelled rows": "row 0: 1.5 -2 3\nrow 1: -4 5 6000",
    "numpy, wrapped": "[[ 1.5e+00 -2.0e+00\n   3.0e+00]\n [-4.0e+00  5.0e+00  6.0e+03]]",
    "torch": "tensor([[1.5, -2., 3.],\n        [-4., 5., 6000.]], device='cuda:0')",
    "c": "{{1.5, -2, 3}, {-4, 5, 6000}};",
    "markdown": "| a | b | c |\n|---|---|---|\n| 1.5 | -2 | 3 |\n| -4 | 5 | 6000 |",
    "our own": PRINTED,
    "log": "[rank0]: 1.5 -2 3\r\n[rank0]: -4 5 6000\r\n",
}


@pytest.mark.parametrize("name", GRIDS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_grids(name, encoding, cli, tmp_path):
    (tmp_path / "x.csv").write_bytes(GRIDS[name].encode(encoding))
    assert cli("print", tmp_path / "x.csv")[:2] == (0, PRINTED)


@pytest.mark.parametrize(
    "text",
    [
        "1,2\n3",
        ",1,2\n3,4,5",
        "1,,3\n4,5,6",
        "1;2,000\n3;4",
        '"1,000.5",2',
        "[1 2 ... 9]",
        "[[1 2]\n[3 4]",
        "1 2\n3 x",
        "#",
    ],
)
def test_a_grid_that_is_cut_or_ambiguous_is_refused(text):
    with pytest.raises(ts.Error):
        read_grid(text)


def test_large_integers_in_text_stay_exact():
    assert read_grid(f"{2**64 - 1} 1").values.tolist() == [2**64 - 1, 1]
    assert read_grid(f"{2**62 + 1} -1").values.tolist() == [2**62 + 1, -1]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", VALUES)
    np.save("fortran.npy", np.asfortranarray(VALUES))
    np.savez_compressed("x.npz", a=VALUES, b=VALUES * 2, only=VALUES)
    safetensors.numpy.save_file({"a": VALUES, "b": VALUES}, "x.safetensors")
    VALUES.tofile("x.bin")
    VALUES.T.ravel().tofile("columns.bin")
    return tmp_path


@pytest.mark.parametrize(
    "arguments",
    [
        ["x.npy"],
        ["fortran.npy"],
        ["x.npz:a"],
        ["x.safetensors:b"],
        ["x.bin", "--dtype", "f32", "--shape", "2x3"],
        ["columns.bin", "--dtype", "f32", "--layout", "(2,3):(1,2)"],
    ],
)
def test_binary_formats(arguments, cli, folder):
    assert cli("print", *arguments) == (0, PRINTED, "")


def test_bfloat16_in_safetensors_and_npy(cli, folder):
    values = np.array([1.5, -2], ml_dtypes.bfloat16)
    safetensors.numpy.save_file({"x": values}, "b.safetensors")
    np.save("b.npy", values)
    assert cli("print", "b.safetensors").out.split()[-2:] == ["1.500", "-2.000"]
    assert cli("diff", "b.npy", "b.safetensors", "--dtype", "bf16").status == 0
    assert "--dtype" in cli("print", "b.npy").err


def test_pickles_are_never_opened(cli, folder):
    (folder / "x.pt").write_bytes(pickle.dumps([1]))
    np.save("objects.npy", np.array([{}], object))
    for name in ("x.pt", "objects.npy"):
        status, _, message = cli("print", name)
        assert status == 2 and "save_file" in message


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.safetensors"])
def test_a_cut_file_gets_a_message(name, cli, folder):
    data = (folder / name).read_bytes()
    for length in (0, 7, 40, len(data) - 5):
        (folder / name).write_bytes(data[:length])
        status, _, message = cli("print", name)
        assert status == 2 and name in message


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["y.npy"], "no such file"),
        (["x.npz:onyl"], "'only'"),
        (["x.bin"], "--dtype"),
        (["x.bin", "--dtype", "f32", "--shape", "2x2"], "holds 6 f32 elements"),
        (["x.npy", "--shape", "3x2"], "3x2"),
        (["x.npy", "x.npz"], "pick one"),
    ],
)
def test_refusals_say_what_to_do(arguments, words, cli, folder):
    status, _, message = cli("print", *arguments)
    assert status == 2 and words in message


def test_archives_are_compared_key_by_key(cli, folder):
    status, out, _ = cli("diff", "x.npz", "x.safetensors", "--json")
    found = json.loads(out)["tensors"]
    assert (status, found["a"]["mismatches"], found["b"]["mismatches"]) == (1, 0, 6)
    assert found["only"] == {"problem": "Only got has this key."}


@pytest.mark.parametrize("suffix", ["svg", "png", "html"])
def test_the_map_and_the_values_are_saved(suffix, cli, folder):
    assert cli("diff", "x.npz:b", "x.npy", "-o", f"map.{suffix}").status == 1
    assert cli("print", "x.npy", "-o", f"values.{suffix}").status == 0
    marks = {"svg": b"<svg", "png": b"PNG", "html": b"<script"}
    assert all(marks[suffix] in path.read_bytes() for path in folder.glob(f"*.{suffix}"))
    assert len(list(folder.glob(f"*.{suffix}"))) == 2


def test_a_mapped_file_is_read_in_pieces_in_any_order(cli, folder, monkeypatch):
    monkeypatch.setattr("tilescope.tensors.buffer._RESIDENT_BYTES", 1 << 16)
    want = np.random.default_rng(0).standard_normal((1024, 1024)).astype("f4")
    np.save("want.npy", want)
    np.save("got.npy", np.ascontiguousarray(want.T))
    status, out, _ = cli("diff", "got.npy", "want.npy")
    assert status == 1 and "it is transposed" in out


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.safetensors"])
def test_a_binary_file_from_a_pipe(name, cli, folder, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO((folder / name).read_bytes())))
    assert cli("diff", "-", name).status == 0


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        (ml_dtypes.float8_e5m2, []),
        (ml_dtypes.float8_e4m3fn, ["--dtype", "f8e4m3"]),
        (ml_dtypes.float4_e2m1fn, ["--dtype", "f4"]),
        (ml_dtypes.int4, ["--dtype", "i4"]),
    ],
)
def test_narrow_types_in_npy_have_one_value_to_a_byte(kind, flags, cli, folder):
    np.save("narrow.npy", np.array([1, -2, 3]).astype(kind))
    last_line = cli("print", "narrow.npy", *flags).out.splitlines()[-1]
    assert list(map(float, last_line.split()[2:])) == [1, -2, 3]


def test_a_second_array_in_a_npy_is_not_passed_over(cli, folder):
    with (folder / "x.npy").open("ab") as file:
        np.save(file, VALUES)
    assert "more bytes follow" in cli("diff", "x.npy", "fortran.npy").err


@pytest.mark.parametrize(
    "flags", [["--hex"], ["--precision", "2"], ["--select", "0,."], ["--mark"]]
)
def test_a_picture_refuses_what_it_cannot_honour(flags, cli, folder):
    status, _, message = cli("print", "x.npy", "-o", "x.svg", *flags)
    assert status == 2 and flags[0] in message
