import pytest

import tilescope as ts


@pytest.mark.parametrize(
    ("head", "rows"),
    [
        ("from sizes import N", 8),
        ("from sizes import N\nN = 4", 4),
        ("from sizes import N\nif True:\n    N = 4", 4),
        ("N = 4\nfrom sizes import N", 8),
        ("try:\n    from sizes import N\nexcept ImportError:\n    N = 4", 8),
        ("import sizes\nsizes.N = 4\nN = sizes.N", 4),
    ],
)
def test_an_import_assigns_where_it_stands(head, rows, tmp_path):
    (tmp_path / "sizes.py").write_text("N = 8\n")
    kernel = "@cute.jit\ndef f():\n    a = cute.make_layout((N, 2))\n"
    (path := tmp_path / "kernel.py").write_text(f"import cutlass.cute as cute\n{head}\n{kernel}")
    assert list(ts.read(path).pick("a").inputs.values()) == [rows, 2]
