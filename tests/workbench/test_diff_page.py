"""The pages that `diff -o` and `print -o` save."""

import numpy as np
import pytest
from support.browser import EXAMPLES

import tilescope as ts

LAYOUT = EXAMPLES / "accumulator.ttgir"
RINGS = "app.stage.cards[0].panel.rings"


@pytest.fixture
def page_of(bench, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def opened(command, got, want, *flags):
        np.save("got.npy", got)
        np.save("want.npy", want)
        ran = cli(command, "got.npy", "want.npy", "-o", "page.html", *flags)
        assert ran.status < 2, ran.err
        return bench.goto((tmp_path / "page.html").as_uri())

    return opened


def halves(*shape):
    return np.random.default_rng(0).integers(1, 99, shape).astype("f4") + 0.5


def seen_at(bench, *index):
    bench.go(",".join(map(str, index)))
    rows = {name: text for block in bench.readout().values() for name, text in block.items()}
    assert [int(rows[f"dim{axis}"]) for axis in range(len(index))] == list(index)
    return rows


@pytest.mark.parametrize("shape", [(512, 64), (1024, 1024), (3, 1000, 1500)])
def test_one_mismatch_has_its_own_place_values_and_owner(shape, page_of):
    want, at = halves(*shape), (2, 300, 42)[-len(shape) :]
    got = want.copy()
    got[at] = -1
    bench = page_of("diff", got, want, "--layout", LAYOUT)
    rows = seen_at(bench, *at)
    assert (rows["class"], rows["got"], rows["want"]) == ("differs", "-1", str(want[at]))
    tile = ts.parse(LAYOUT.read_text("utf-8"))
    (owner,) = bench.owners()
    assert tile(*(owner.get(name, 0) for name in tile.inputs)) == (300 % 16, 42 % 32)
    assert seen_at(bench, *at[:-1], 43)["class"] == "matches"
    assert bench.page.evaluate(RINGS) == [list(at)]
    assert f"1 of {want.size:,} elements differ" in bench.text("body")


@pytest.mark.parametrize(("most", "last"), [(1 << 22, "differs"), (1 << 19, "in a block with")])
def test_past_the_mismatches_it_can_hold_it_says_no_more_than_it_knows(
    most, last, page_of, monkeypatch
):
    monkeypatch.setattr("tilescope.limits.PAGE_VALUES", most)
    want = halves(1024, 1024)
    bench = page_of("diff", want * np.float32([1, 2] * 512), want)
    assert seen_at(bench, 3, 5)["got"] == f"{want[3, 5] * 2:g}"
    assert seen_at(bench, 3, 4)["class"] == "matches"
    rows = seen_at(bench, 1000, 5)
    assert rows["class"].startswith(last) and "got" not in rows
    assert "times 2" in bench.text("body") and "first 131,072 mismatches" in bench.text("body")


def test_a_stray_nan_among_many_mismatches_is_ringed(page_of):
    want = halves(1024, 1024)
    got = want.T.copy()
    got[900, 17] = np.nan
    bench = page_of("diff", got, want)
    assert bench.page.evaluate(RINGS) == [[900, 17]]
    rows = seen_at(bench, 900, 17)
    assert (rows["class"], rows["want"]) == ("is NaN", str(want[900, 17]))


def test_printed_files_are_named_and_marked(page_of):
    want = halves(4, 8)
    got = want.copy()
    got[2, 5] = 0
    bench = page_of("print", got, want, "--mark")
    assert bench.titles() == ["got.npy", "want.npy", "where they differ"]
    colors = np.array(bench.colors("where they differ"))
    assert np.argwhere(colors != colors[0, 0]).tolist() == [[2, 5]]


@pytest.mark.parametrize(("most", "mild"), [(1 << 22, "is within"), (1 << 19, "matches, or is")])
def test_rounding_neither_hides_a_fault_nor_crowds_out_its_values(most, mild, page_of, monkeypatch):
    monkeypatch.setattr("tilescope.limits.PAGE_VALUES", most)
    want = halves(1024, 1024) / 7
    got = want * np.random.default_rng(1).choice(np.float32([0.9998, 1.0002]), want.shape)
    got[1000, 42] = -1
    bench = page_of("diff", got, want)
    assert bench.page.evaluate(RINGS) == [[1000, 42]]
    rows = seen_at(bench, 1000, 42)
    assert (rows["class"], rows["got"]) == ("differs", "-1")
    assert seen_at(bench, 1000, 43)["class"].startswith(mild)
