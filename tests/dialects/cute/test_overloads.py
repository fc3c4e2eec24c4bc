"""Overloads that differ in an MMA's type. The layouts and choices are those that nvcc gives."""

import pytest

import tilescope as ts
from tilescope.dialects.cute.algebra.layout import domain_of
from tilescope.errors import Error

TO_REGISTERS = """
template <template <GMMA::Major, GMMA::Major, GMMA::ScaleIn, GMMA::ScaleIn> class Op,
          GMMA::Major X, GMMA::Major Y, GMMA::ScaleIn P, GMMA::ScaleIn Q>
auto moved(MMA_Atom<Op<X, Y, P, Q>> const&) {
  using Old = MMA_Atom<Op<X, Y, P, Q>>;
  return MMA_Atom<decltype(GMMA::rs_op_selector<typename Old::ValTypeA, typename Old::ValTypeB,
      float, typename Old::Shape_MNK, GMMA::Major::K, Y>())>{};
}
template <template <GMMA::ScaleIn, GMMA::ScaleIn> class Op, GMMA::ScaleIn P, GMMA::ScaleIn Q>
auto moved(MMA_Atom<Op<P, Q>> const&) { return MMA_Atom<SM90_64x16x32_F32E4M3E4M3_RS_TN<P, Q>>{}; }
template <class One, class... Rest>
auto moved(TiledMMA<One, Rest...> const&) { return TiledMMA<decltype(moved(One{})), Rest...>{}; }
"""
TO_TMEM = "".join(
    f"""
template <class A, class B, class C, int M, int N, UMMA::Major X, UMMA::Major Y,
          UMMA::ScaleIn P, UMMA::ScaleIn Q, class... More, class... Rest>
auto moved(TiledMMA<MMA_Atom<SM100_MMA_{kind}_SS<A, B, C, M, N, X, Y, P, Q>, More...>, Rest...>) {{
  using Op = SM100_MMA_{kind}_TS<A, B, C, M, N, UMMA::Major::K, Y, P, Q>;
  return TiledMMA<MMA_Atom<Op, More...>, Rest...>{{}};
}}"""
    for kind in ("F8F6F4", "F16BF16", "F16BF16_2x1SM")
)
WGMMA = "SM90_64x32x16_F32F16F16_SS<GMMA::Major::K, GMMA::Major::MN>"
UMMA = "SM100_MMA_{}_SS<{t}, {t}, float, {}, UMMA::Major::K, UMMA::Major::MN>"
HALVES = UMMA.format("F16BF16", "128, 64", t="half_t")
BUILT = """cutlass::gemm::collective::CollectiveBuilder<cutlass::arch::Sm{},
    cutlass::arch::OpClassTensorOp, half_t, cutlass::layout::RowMajor, 8, half_t,
    cutlass::layout::RowMajor, 8, float, Shape<_128,_96,_64>, Shape<_1,_1,_1>,
    cutlass::gemm::collective::StageCount<2>, cutlass::gemm::KernelTmaWarpSpecialized{}
    >::CollectiveOp::TiledMma{{}}"""
USES = """
auto mma = moved({});
auto a = mma.get_layoutA_TV();
auto b = mma.get_layoutB_TV();
auto c = mma.get_layoutC_TV();
auto fragment = mma.make_fragment_A(partition_shape_A(mma, Shape<_256,_64>{{}}));
"""
SOURCES = {
    "two groups": (
        TO_REGISTERS,
        f"make_tiled_mma({WGMMA}{{}}, Layout<Shape<_2,_1>>{{}}, Tile<_128,_64>{{}})",
    ),
    "two scales": (TO_REGISTERS, "make_tiled_mma(SM90_64x32x32_F32E4M3E4M3_SS_TN<>{})"),
    "built for sm_90": (TO_REGISTERS, BUILT.format(90, "Cooperative")),
    "bytes": (TO_TMEM, f"make_tiled_mma({UMMA.format('F8F6F4', '128, 32', t='float_e4m3_t')}{{}})"),
    "pair": (TO_TMEM, f"make_tiled_mma({UMMA.format('F16BF16_2x1SM', '256, 64', t='half_t')}{{}})"),
    "built for sm_100": (TO_TMEM, BUILT.format(100, "1SmSm100")),
}
LAYOUTS = {
    "two groups": [
        "((_4,_8,_8),((_2,_2,_2),(_1,_1))):((_256,_1,_16),((_128,_8,_1024),(_0,_0)))",
        "(_256,((_32,_16),(_2,_1))):(_0,((_1,_64),(_32,_0)))",
        "((_4,_8,_8),((_2,_2,_4),(_1,_2))):((_256,_1,_16),((_128,_8,_1024),(_0,_4096)))",
        "((_2,_2,_2),_2,_4):((_1,_2,_4),_8,_16)",
    ],
    "two scales": [
        "((_4,_8,_4),((_4,_2,_2),(_1,_1))):((_256,_1,_16),((_64,_8,_1024),(_0,_0)))",
        "(_128,((_16,_32),(_1,_1))):(_0,((_1,_16),(_0,_0)))",
        "((_4,_8,_4),((_2,_2,_2),(_1,_1))):((_128,_1,_16),((_64,_8,_512),(_0,_0)))",
        "((_4,_2,_2),_4,_2):((_1,_4,_8),_16,_64)",
    ],
    "built for sm_90": [
        "((_4,_8,_8),((_2,_2,_2),(_1,_1))):((_256,_1,_16),((_128,_8,_1024),(_0,_0)))",
        "(_256,((_96,_16),(_1,_1))):(_0,((_1,_96),(_0,_0)))",
        "((_4,_8,_8),((_2,_2,_12),(_1,_1))):((_256,_1,_16),((_128,_8,_1024),(_0,_0)))",
        "((_2,_2,_2),_2,_4):((_1,_2,_4),_8,_16)",
    ],
    "bytes": [
        "(_1,((_128,_32),(_1,_1))):(_0,((_1,_128),(_0,_0)))",
        "(_1,((_32,_32),(_1,_1))):(_0,((_1,_32),(_0,_0)))",
        "(_1,((_128,_32),(_1,_1))):(_0,((_1,_128),(_0,_0)))",
        "((_128,_32),_2,_2):((_262144,_1),_32,_64)",
    ],
    "pair": [
        "(_2,((_128,_16),(_1,_1))):(_128,((_1,_256),(_0,_0)))",
        "(_2,((_32,_16),(_1,_1))):(_32,((_1,_64),(_0,_0)))",
        "(_2,((_128,_64),(_1,_1))):(_128,((_1,_256),(_0,_0)))",
        "((_128,_16),_1,_4):((_131072,_1),_0,_16)",
    ],
    "built for sm_100": [
        "(_1,((_128,_16),(_1,_1))):(_0,((_1,_128),(_0,_0)))",
        "(_1,((_96,_16),(_1,_1))):(_0,((_1,_96),(_0,_0)))",
        "(_1,((_128,_96),(_1,_1))):(_0,((_1,_128),(_0,_0)))",
        "((_128,_16),_2,_4):((_131072,_1),_16,_32)",
    ],
}


def printed(text, *names):
    layouts = ts.read(text, dialect="cute").layouts
    return [domain_of(layouts[name].origin.form).text() for name in names]


@pytest.mark.parametrize("case", SOURCES)
def test_a_text_s_own_overloads_move_an_operand(case):
    overloads, source = SOURCES[case]
    assert printed(overloads + USES.format(source), "a", "b", "c", "fragment") == LAYOUTS[case]


def choice(overloads, argument):
    """A text in which the size of `t` counts which overload is called, from 1."""
    functions = (
        f"{head} {{ return Layout<_{at}>{{}}; }}\n" for at, head in enumerate(overloads, 1)
    )
    return f"{''.join(functions)}auto t = f({argument});"


ANY = "template <class T> auto f(T const&)"
ATOM = "template <class Op> auto f(MMA_Atom<Op> const&)"
TILING = "template <class... Parts> auto f(TiledMMA<Parts...> const&)"
MAJOR = """template <class T, int M, int N, UMMA::Major X, UMMA::ScaleIn P, UMMA::ScaleIn Q>
auto f(MMA_Atom<SM100_MMA_F16BF16_SS<T, half_t, float, M, N, X, UMMA::Major::{}, P, Q>>)"""
ALIAS = """template <GMMA::Major X, GMMA::Major Y>
auto f(SM90::GMMA::MMA_64x{}x16_F32F16F16_SS<X, Y>)"""
INNER = """template <class Op> auto g(MMA_Atom<Op> const&) { return Layout<_7>{}; }
template <class... Parts> auto g(TiledMMA<Parts...> const&) { return Layout<_8>{}; }
template <class Op> auto f(MMA_Atom<Op> const& atom) { return g(atom); }
"""
TILED = f"make_tiled_mma({HALVES}{{}})"
CHOICES = [
    (choice([ATOM, TILING], TILED), 2),
    (choice([ATOM, TILING], f"MMA_Atom<{HALVES}>{{}}"), 1),
    (choice([ATOM, TILING], f"decltype({TILED})::Atom{{}}"), 1),
    (choice([ANY, ATOM], f"MMA_Atom<{HALVES}>{{}}"), 2),
    (choice([ANY, ATOM], f"{HALVES}{{}}"), 1),
    (choice([ANY, ATOM], TILED), 1),
    (choice([ANY, ATOM, TILING], TILED), 3),
    (choice([MAJOR.format("K"), MAJOR.format("MN")], TILED), 2),
    (choice([MAJOR.format("K"), MAJOR.format("MN")], BUILT.format(100, "1SmSm100")), 2),
    (choice([ALIAS.format(32), ALIAS.format(64)], f"{WGMMA}{{}}"), 1),
    (f"{INNER}auto mma = {TILED}; auto t = f(mma);", 7),
]


@pytest.mark.parametrize(("text", "size"), CHOICES)
def test_the_overload_is_the_one_that_cpp_picks(text, size):
    assert printed(text, "t") == [f"_{size}:_{int(size > 1)}"]


@pytest.mark.parametrize(
    "rival",
    [
        "template <class T> auto f(T&&)",
        "template <class A, class S, class D, class P> auto f(TiledMMA<A, Layout<S, D>, P>)",
        "template <class... Ts> using Own = TiledMMA<Ts...>; template <class A> auto f(Own<A>)",
        "template <class T> auto f(Elsewhere<T> const&)",
    ],
)
def test_an_overload_that_may_be_better_is_not_passed_over(rival):
    with pytest.raises(Error, match="overloads that this call could mean"):
        printed(choice([TILING, rival], TILED) + "auto u = coalesce(t);", "u")
