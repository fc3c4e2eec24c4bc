"""Every command spells a position in the same way."""

import pytest

LAYOUT = "(32,32):(32,1)"
ASKS = {
    "where": lambda at: ("where", LAYOUT, f"{at},3"),
    "explain": lambda at: ("explain", LAYOUT, "--index", f"{at},3"),
    "highlight": lambda at: ("show", LAYOUT, "--highlight", f"{at},3"),
    "named": lambda at: ("show", LAYOUT, "--highlight", f"offset = {at}"),
    "window": lambda at: ("show", LAYOUT, "--window", f"0:{at},0-{at}"),
    "select": lambda at: ("print", "grid.csv", "--select", f"[{at}, :{at}]"),
}


@pytest.mark.parametrize("ask", ASKS)
def test_hexadecimal_is_taken_wherever_decimal_is(ask, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = (",".join(str(100 * row + column) for column in range(20)) for row in range(20))
    (tmp_path / "grid.csv").write_text("\n".join(rows))
    decimal = cli(*ASKS[ask]("16"))
    assert decimal.status == 0
    assert cli(*ASKS[ask]("0x10")) == decimal != cli(*ASKS[ask]("10"))
