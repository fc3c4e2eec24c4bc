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


@pytest.mark.parametrize("patch", ["math.gcd = min", "setattr(math, 'gcd', min)"])
def test_a_patched_attribute_is_refused_and_the_others_are_not(patch):
    text = f"import math\n{patch}\ndef f(i): return i * math.%s\n"
    assert ts.parse(text % "prod([2, 3])", ranges={"i": 4})(1) == (6,)
    with pytest.raises(ts.Error, match="gcd is patched here"):
        ts.parse(text % "gcd(2, 3)", ranges={"i": 4})
