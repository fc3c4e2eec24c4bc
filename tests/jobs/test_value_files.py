"""Values from a file, in Python; and never on a request's word."""

import pytest

import tilescope as ts
from tilescope.workbench.session import routes

TILE = "using Tile = Layout<Shape<Int<width>, _8>>;"
POLICY = """template <typename Problem> constexpr auto MakeDescriptor() {
  constexpr int n = 16 / sizeof(typename Problem::KDataType);
  return make_naive_tensor_descriptor_packed(make_tuple(number<Problem::kM0>{}, number<n>{})); }"""


def test_python_takes_a_file_of_values_and_later_ones_win(tmp_path):
    (path := tmp_path / "values.txt").write_text("Problem::kM0 = 32\nProblem::KDataType = float")
    assert ts.parse(POLICY, defines=path).in_sizes == (32, 4)
    assert ts.read(POLICY, defines=[path, {"Problem::kM0": 16}]).pick().in_sizes == (16, 4)
    assert "32x4" in ts.draw(POLICY, defines=path).text()
    with pytest.raises(ts.Error, match="must map names to values"):
        ts.parse(POLICY, defines=[str(path)])


def test_no_request_names_a_file_of_values(tmp_path):
    (path := tmp_path / "values.txt").write_text("width = 4")
    for defines in (str(path), f"@{path}", [str(path)]):
        reply = routes({})["scene"]({"source": {"text": TILE, "options": {"defines": defines}}})
        assert "must map names to values" in reply["error"]["message"]
