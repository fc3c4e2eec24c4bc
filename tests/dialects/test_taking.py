"""`--likely`: values that suit are taken in one run, and everything that rests on them says so."""

import json
import pickle
import shlex
from pathlib import Path

import pytest

import tilescope as ts
from tilescope.dialects import searching, taking
from tilescope.errors import CannotTell, Missing

POLICY = Path(__file__).parents[2] / "examples/ck_policy.hpp"
SWIZZLED = (POLICY, "--name", "MakeSwizzledDescriptor")
SAID = "rests on likely values"


def maker(body, lengths, template="typename Problem", name="MakeDescriptor"):
    return f"""template <{template}> static constexpr auto {name}() {{ {body}
        return make_naive_tensor_descriptor_packed(make_tuple({lengths})); }}\n"""


def taken(text, name=None, **options):
    layout = ts.read(text, likely=True, **options).pick(name)
    return {name: offer.value for name, offer in layout.likely.items()}


def test_the_flags_that_are_printed_give_the_same_answer_with_no_warning(cli):
    done = cli("convert", *SWIZZLED, "--to", "c", "--likely", "-D", "Problem::kM=16")
    flags = shlex.split(done.err.splitlines()[1])
    assert flags == ["-D", "Problem::kK=32", "-D", "sizeof(Problem::ADataType)=2"]
    again = cli("convert", *SWIZZLED, "--to", "c", "--likely", "-D", "Problem::kM=16", *flags)
    assert (again.out, SAID in again.err) == (done.out, False)


def test_the_error_offers_what_would_be_taken():
    with pytest.raises(Missing, match="--likely takes them") as raised:
        ts.read(POLICY).pick("MakeLoadDistribution")
    layout = ts.read(POLICY, likely=True).pick("MakeLoadDistribution")
    assert raised.value.completed.likely == layout.likely != {}
    assert pickle.loads(pickle.dumps(layout.notes))[-1].values == layout.likely


@pytest.mark.parametrize(
    ("text", "name", "sizes"),
    [
        ("using Tile = Layout<Shape<Int<kBlockM>, _8>>;", None, (128, 8)),
        ("__global__ void k() { __shared__ float tile[BM][33]; }", None, (128, 33)),
        ("import cutlass.cute as cute\ntile = cute.make_layout((tile_m, 8))", None, (128, 8)),
        ("gl.BlockedLayout([1], [32], [num_warps], [0])", None, (1, 32, 4, 1)),
        ("torch.empty(BLOCK_M, 8).T", None, (8, 128)),
    ],
)
def test_every_dialect_that_asks_takes_them(text, name, sizes):
    layout = ts.read(text, likely=True, shape=128 if "gl." in text else None).pick(name)
    assert (layout.in_sizes, len(layout.likely)) == (sizes, 1)


def test_an_mma_is_listed_by_its_operands_once_it_has_values():
    text = """using Mma = TiledMMA<MMA_Atom<SM80_16x8x16_F32F16F16F32_TN>,
        Layout<Shape<Int<kNWarps>, _1, _1>>>;"""
    document = ts.read(text, likely=True)
    assert (document.matmul, document.pick("A").out_sizes) == (True, (64, 16))
    assert all(list(document.pick(name).likely) == ["kNWarps"] for name in "ABC")


@pytest.mark.parametrize(
    ("body", "lengths", "values"),
    [
        ("static_assert(Problem::kM * 2 < 40);", "Problem::kM", ["16"]),
        ("", "Problem::kK / 256", ["256"]),
        ("", "3 * Problem::kM / 256 + 1", ["256"]),
        ("constexpr int n = 512 / Problem::odd; static_assert(n == 4);", "n", ["128"]),
        (
            "static_assert(Problem::kM < 16); static_assert(Problem::kK > 100);",
            "Problem::kM, Problem::kK",
            ["8", "128"],
        ),
    ],
)
def test_values_satisfy_assertions_leave_no_length_0_and_divide(body, lengths, values):
    assert list(taken(maker(body, lengths)).values()) == values


def test_a_search_that_fails_ends_and_says_why(cli, monkeypatch):
    monkeypatch.setattr(searching, "MOST_READINGS", 3)
    done = cli("show", maker("static_assert(Problem::kM * 2 < 4);", "Problem::kM"), "--likely")
    assert (done.status, done.out) == (2, "")
    assert "do not suit: an assertion fails" in done.err


def test_an_unknown_function_gets_no_value(cli):
    assert (
        "-D 'size()=?'\n  --likely needs a value"
        in cli("show", maker("", "size()"), "--likely").err
    )


def test_what_is_lacking_besides_values_is_asked_for_as_ever():
    with pytest.raises(Missing) as raised:
        ts.parse("gl.BlockedLayout([1], [32], [num_warps], [0])", likely=True)
    assert raised.value.option == "shape"


def test_a_header_that_may_have_them_is_named(tmp_path):
    (path := tmp_path / "k.cu").write_text('#include "sizes.h"\nLayout<Int<kM>> tile;')
    assert "sizes.h was not found" in ts.parse(path, likely=True).warnings[0]


def test_an_element_has_the_size_of_the_dtype():
    assert taken(maker("", "sizeof(typename Problem::T)"), dtype="f64") == {
        "sizeof(Problem::T)": "8"
    }


GEMM = "struct Wide { static constexpr int m = 4, n = 16; }; "


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (
            "template <class Derived> struct Base {"
            + maker("using D = Derived; constexpr int m = D::template Get<2>();", "m, D::n", "")
            + "}; struct Mine : Base<Mine> { static constexpr int n = 2;"
            + " template <int k> static constexpr int Get() { return 3 * k; } };",
            {"Derived": "Mine"},
        ),
        (
            GEMM
            + "template <class P> constexpr auto GetBlockGemm() { return Wide{}; }"
            + maker("", "BlockGemm::m, BlockGemm::n", "class P, class BlockGemm"),
            {"BlockGemm": "decltype(GetBlockGemm<P>())"},
        ),
        (
            "struct IdlePolicy {\n};\n" + GEMM.replace("Wide", "WidePolicy")
            + maker("", "Policy::m, Policy::n", "class Policy"),
            {"Policy": "WidePolicy"},
        ),
    ],
)  # fmt: skip
def test_a_policy_is_one_type(text, values):
    assert taken(text, "MakeDescriptor") == values


def test_a_policy_that_no_header_offers_is_still_asked_for_whole():
    body = "constexpr auto c = Policy::template Get<int>(); constexpr int m = c.template at<0>();"
    with pytest.raises(Missing, match=r"-D Policy=\?\n.* its members: m, "):
        ts.parse(maker(body, "m, c.template at<1>()", "class Policy"))


def test_no_verdict_on_them_is_clean(cli):
    rows = (*SWIZZLED, "--dtype", "f16", "--load", "tid / 32, tid % 32", "--range", "tid=64")
    given = ("-D", "Problem::kM=128", "-D", "Problem::kK=32", "-D", "Problem::ADataType=half_t")
    load = (POLICY, POLICY, "--name", "MakeLoadDistribution")
    for command in (("check", *rows), ("fix", *rows), ("equal", *load), ("check", *load)):
        assert cli(*command, *given, "--likely").status == 0
        done = cli(*command, "--likely")
        assert (done.status, "likely values" in done.out) == (3, True)
        assert json.loads(cli(*command, "--likely", "--json").out)["likely"]["Problem::kK"] == {
            "value": "32",
            "reason": "a usual value",
        }


def test_python_cannot_tell_either_even_of_a_layout_made_from_one():
    tile = ts.parse("Layout<Shape<Int<kBlockM>, _8>>", likely=True)
    for layout in (tile, ts.storage(tile), ts.inverse(ts.inverse(tile)), tile.then("1024:1")):
        with pytest.raises(CannotTell, match="likely values"):
            bool(ts.equal(layout, "(128,8):(1,128)"))


def test_the_layouts_of_one_question_take_the_same_values(cli, tmp_path):
    text = maker("static_assert(Problem::kM < 64);", "Problem::kM", name="MakeADescriptor")
    text += maker("", "Problem::kM", name="MakeBDescriptor")
    names = ("--name", "MakeADescriptor", "--name-b", "MakeBDescriptor")
    assert cli("equal", text, text, *names, "--likely").out.startswith("cannot tell at shape 32:")
    (path := tmp_path / "policy.hpp").write_text(text)
    listed = json.loads(cli("list", path, "--likely", "--json").out)["layouts"]
    assert [row["likely"]["Problem::kM"]["value"] for row in listed] == ["32", "128"]


@pytest.mark.parametrize(
    "command",
    [
        ("show", *SWIZZLED),
        ("check", *SWIZZLED, "--dtype", "f16"),
        ("fix", *SWIZZLED, "--dtype", "f16"),
        ("equal", POLICY, *SWIZZLED, "--name-b", "MakePaddedDescriptor"),
    ],
)
def test_pictures_say_so(cli, tmp_path, command):
    cli(*command, "--likely", "-o", path := tmp_path / "picture.svg")
    assert SAID in path.read_text()


TRAITS = """
template <int kBlockM_, int kHeadDim_>
struct Forward {
    static constexpr int kBlockM = kBlockM_;
    using SmemLayoutQ = Layout<Shape<Int<kBlockM>, Int<kHeadDim_>>>;
    using SmemLayoutO = SmemLayoutQ;
};
struct Backward {
    using SmemLayoutQ = Layout<Shape<_4, _4>>;
    using SmemLayoutdQ = SmemLayoutQ;
};
"""
KERNEL = """#include <cute/tensor.hpp>
template <class Traits> void attend(half_t* p) {
    Tensor sQ = make_tensor(make_smem_ptr(p), typename Traits::SmemLayoutQ{});
    Tensor sO = make_tensor(make_smem_ptr(p), typename Traits::SmemLayoutO{});
    Tensor sRows = make_tensor(make_smem_ptr(p), Shape<Int<Traits::kBlockM>, _2>{});
}
"""


@pytest.mark.parametrize("is_included", [True, False])
def test_a_traits_type_is_the_struct_that_has_most_of_its_members(tmp_path, is_included):
    (tmp_path / "traits.h").write_text(TRAITS)
    (tmp_path / "kernel.h").write_text('#include "traits.h"\n' * is_included + KERNEL)
    assert taken(tmp_path / "kernel.h", "sQ") == {
        "Traits": "Forward",
        "kBlockM_": "128",
        "kHeadDim_": "128",
    }


def test_a_size_of_a_traits_type_comes_with_it_unless_it_takes_types(tmp_path):
    (kernel := tmp_path / "kernel.h").write_text(f'#include "traits.h"\n{KERNEL}')
    (tmp_path / "traits.h").write_text(TRAITS)
    assert taken(kernel, "sRows") == {"Traits": "Forward", "kBlockM_": "128"}
    (tmp_path / "traits.h").write_text(TRAITS.replace("<int kBlockM_", "<class T, int kBlockM_"))
    assert taken(kernel, "sRows") == {"Traits::kBlockM": "128"}


@pytest.mark.parametrize(
    "text",
    [KERNEL, "template <class L> void f(half_t* p, L form) { Tensor sQ = make_tensor(p, form); }"],
)
def test_no_number_is_taken_for_a_layout(text):
    with pytest.raises(Missing, match="no value"):
        taken(text, "sQ")


def test_an_assertion_in_another_file_says_nothing_of_an_alias(tmp_path):
    (tmp_path / "traits.h").write_text(TRAITS)
    other = "template <int kBlockM> void combine() { static_assert(kBlockM == 4); }"
    (tmp_path / "kernel.h").write_text(f'#include "traits.h"\n{KERNEL}{other}')
    assert taken(tmp_path / "kernel.h", "sQ")["kBlockM_"] == "128"


def test_a_listing_stops_searching_and_says_so(monkeypatch, cli, tmp_path):
    monkeypatch.setattr(taking, "MOST_WORK_FOR_A_TEXT", 0)
    text = """using A = Layout<Shape<Int<kBlockM>, _8>>; using B = Layout<Shape<Int<kBlockN>, _8>>;
              using C = Layout<Shape<Int<kBlockM>, _4>>;"""
    (file := tmp_path / "tiles.h").write_text(text)
    rows = [line.split(None, 1) for line in cli("list", file, "--likely").out.splitlines()[1:]]
    assert dict(rows) == {
        "A": "128x8; 1,024 offsets; likely values",
        "B": "needs kBlockN; for likely ones, give --name",
        "C": "128x4; 512 offsets; likely values",
    }
    assert taken(text, "B") == {"kBlockN": "128"}
