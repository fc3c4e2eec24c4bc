"""One error asks for every value, with likely ones; and values come from a file."""

import pickle
import shlex

import pytest

import tilescope as ts
from tilescope.cli.main import main
from tilescope.errors import Missing

TILE = "using Tile = Layout<Shape<Int<width>, _8>>;\n"


def asked(text, name=None, **options):
    with pytest.raises(Missing) as raised:
        ts.read(text, **options).pick(name)
    return raised.value


@pytest.mark.parametrize(
    ("clue", "reason"),
    [
        ("static_assert(width == 24 || width == 48);", "asserted on line 2"),
        ("template <int width = 24> struct Other {};", "the default on line 2"),
        ("template <int width> struct Other {}; using Used = Other<24>;", "passed on line 2"),
        ("void f() { constexpr int width = 24; }", "set on line 2"),
        ("void f() { if (24 == width) g(); }", "tested on line 2"),
    ],
)
def test_the_file_suggests_a_value_which_is_not_assumed(clue, reason):
    error = asked(TILE + clue)
    assert error.completed.likely == {"width": ("24", reason)}
    assert f"  -D width=24\n  width: {reason}" in str(error)
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_a_name_with_no_clue_is_asked_for_plainly():
    assert str(asked(TILE)).endswith("hint: give it one: -D width=?\n  or let --likely try some")


def test_a_name_that_only_a_value_reveals_is_asked_for_at_once():
    text = """
        int f() { int n = 0; for (int i = 0; i < kBlockSize; i += 128) n += deep; return n; }
        using Tile = Layout<Shape<Int<f()>, _8>>;"""
    error = asked(text)
    assert error.names == ("kBlockSize",)
    assert error.completed.names == ("kBlockSize", "deep")
    assert "-D kBlockSize=256 -D deep=8\n  deep: only found by trial" in str(error)


POLICY = """template <typename Problem> constexpr auto MakeDescriptor() {
  static_assert(Problem::kM0 < 100);
  constexpr int n = 16 / sizeof(typename Problem::KDataType);
  return make_naive_tensor_descriptor_packed(make_tuple(number<Problem::kM0>{}, number<n>{})); }"""


def test_the_line_can_be_pasted_and_suits_the_assertions(capsys):
    assert main(["show", POLICY]) == 2
    line = next(line for line in capsys.readouterr().err.split("\n") if line.startswith("  -D"))
    assert main(["show", POLICY, *shlex.split(line)]) == 0
    assert "64x8" in capsys.readouterr().out


def test_values_that_do_not_suit_are_said_not_to():
    assert "do not suit: an assertion fails" in str(asked(POLICY.replace("< 100", "< 0")))


@pytest.mark.parametrize(
    "content",
    [
        "# mine\nProblem::kM0 = 32;  // rows\n\nsizeof(Problem::KDataType)=4\n",
        "  -D Problem::kM0=32 \\\r\n  -D'sizeof(Problem::KDataType)=4'",
        "#define rows 32\nProblem::kM0 = rows\nProblem::KDataType = float",
    ],
)
def test_values_come_from_a_file_and_flags_win(content, tmp_path, capsys):
    (path := tmp_path / "values.txt").write_bytes(content.encode("utf-8-sig"))
    assert main(["show", POLICY, "-D", f"@{path}"]) == 0
    assert "32x4" in capsys.readouterr().out
    assert main(["show", POLICY, "-D", "Problem::kM0=16", "-D", f"@{path}"]) == 0
    assert "16x4" in capsys.readouterr().out


@pytest.mark.parametrize("line", ["rows", "rows=?", "-D 'rows=4", "= 4"])
def test_a_bad_line_of_the_file_is_named(line, tmp_path, capsys):
    (path := tmp_path / "values.txt").write_text(f"a = 1\n{line}")
    assert main(["show", POLICY, "-D", f"@{path}"]) == 2
    assert "values.txt, line 2" in capsys.readouterr().err


def test_a_sequence_is_offered_whole_and_not_by_the_locals_that_take_its_items():
    text = """
        constexpr int rows = Shape::WarpTile::at(number<0>{}), k = Shape::WarpTile::at(I2);
        return make_naive_tensor_descriptor_packed(make_tuple(rows, k));"""
    assert "  -D 'Shape::WarpTile=sequence<32,32,16>'\n" in str(asked(text))
    assert ts.parse(text, defines={"rows": 4, "k": 2}).inputs == {"dim0": 4, "dim1": 2}


PACK = """template <class P> constexpr int pack() {
  if constexpr (std::is_same_v<typename P::T, half_t>) return 8;
  else if constexpr (std::is_same_v<typename P::T, float>) return 4; }
"""


def test_a_branch_that_would_fail_does_not_hide_what_decides_it():
    assert asked(PACK + "using Tile = Layout<Int<pack<P>()>>;").names == ("P::T",)


def test_the_value_of_a_define_may_itself_need_values():
    assert asked(PACK + TILE, defines={"width": "pack<P>()"}).names == ("P::T",)


def test_a_zero_that_is_later_replaced_is_not_offered():
    clue = "void f(int m) { int width = 0; if (m) width = 24; }"
    assert "-D width=24" in str(asked(TILE + clue))


def test_likely_values_suit_a_copy_that_is_then_listed_by_its_sides():
    text = """using Copy = decltype(make_tiled_copy(Copy_Atom<DefaultCopy, float>{},
        Layout<Shape<Int<kNThreads>, _1>>{}));"""
    assert "--likely takes them" in str(asked(text, "Copy"))
