"""What a kernel's header may add to CuTe, for the tests and for the compiler that judges them."""

import tilescope as ts

DEFINITIONS = """
using namespace cute;
half_t memory[1024];
struct OwnMma {};
struct DerivedMma {};
template <class S, class D = S> struct OwnCopy {};
struct OwnUmma {};
template <int M> struct OwnStationary {};
namespace cute {
template <int M> struct MMA_Traits<OwnStationary<M>> {
  using ValTypeD = float; using ValTypeA = half_t; using ValTypeB = half_t; using ValTypeC = float;
  using FrgTypeA = UMMA::smem_desc<UMMA::Major::K>;
  using FrgTypeB = UMMA::smem_desc<UMMA::Major::K>;
  using FrgTypeC = UMMA::tmem_frg_ws_1sm<float>;
  using Shape_MNK = Shape<Int<M>,_64,_16>;
  using ThrID = Layout<_1>;
  using ALayout = Layout<Shape<_1,Shape<Int<M>,_16>>,Stride<_0,Stride<_1,Int<M>>>>;
  using BLayout = Layout<Shape<_1,Shape<_64,_16>>,Stride<_0,Stride<_1,_64>>>;
  using CLayout = Layout<Shape<_1,Shape<Int<M>,_64>>,Stride<_0,Stride<_1,Int<M>>>>;
};
template <> struct MMA_Traits<OwnUmma> {
  using ValTypeD = float; using ValTypeA = half_t; using ValTypeB = half_t; using ValTypeC = float;
  using FrgTypeA = UMMA::tmem_frg_1sm<half_t, half_t, UMMA::TmemAllocMode::NonInterleaved>;
  using FrgTypeB = UMMA::smem_desc<UMMA::Major::K>;
  using FrgTypeC = UMMA::tmem_frg_1sm<float, int32_t, UMMA::TmemAllocMode::NonInterleaved>;
  using Shape_MNK = Shape<_64,_16,_16>;
  using ThrID = Layout<_1>;
  using ALayout = Layout<Shape<_1,Shape<_64,_16>>,Stride<_0,Stride<_1,_64>>>;
  using BLayout = Layout<Shape<_1,Shape<_16,_16>>,Stride<_0,Stride<_1,_16>>>;
  using CLayout = ALayout;
};
template <> struct MMA_Traits<OwnMma> {
  using ValTypeD = float; using ValTypeA = half_t; using ValTypeB = half_t; using ValTypeC = float;
  using Shape_MNK = Shape<_8,_8,_4>;
  using ThrID = Layout<_32>;
  using ALayout = SM80_8x4;
  using BLayout = SM80_8x4;
  using CLayout = Layout<Shape<Shape<_8,_4>,_2>,Stride<Stride<_1,_8>,_32>>;
};
template <> struct MMA_Traits<DerivedMma> : MMA_Traits<SM80_16x8x8_F16F16F16F16_TN> {
  using ValTypeC = float;
};
template <class S, class D> struct Copy_Traits<OwnCopy<S, D>> {
  using ThrID = Layout<_1>;
  using SrcLayout = Layout<Shape<_1,Int<sizeof_bits<S>::value>>>;
  using DstLayout = Layout<Shape<_1,Int<sizeof_bits<D>::value>>>;
  using RefLayout = SrcLayout;
};
template <int... Is, int B, int M, int S, class Offset, class Inner>
auto select(ComposedLayout<Swizzle<B,M,S>,Offset,Inner> const& c) {
  return composition(c.layout_a(), c.offset(), select<Is...>(c.layout_b()));
}
}
template <size_t... Is> auto doubled(index_sequence<Is...>) {
  return make_shape(Int<2 * Is + 2>{}..., (Is + 1)...);
}
template <int M, int N, class D> auto swapped(Layout<Shape<Int<M>,Int<N>>,D>) {
  return Shape<Int<N>,Int<M>>{};
}
template <class S> auto with_items_set(S shape) {
  S before = shape;
  get<0>(shape) = _8{};
  get<1,1>(shape) *= 2;
  for (int i = 0; i < 3; ++i) get<1>(get<1>(shape)) += i;
  return make_shape(shape, before);
}
template <class T> auto forwarded(T&& x) { return static_cast<T&&>(x); }
"""


def read_as_printed(source):
    try:
        return str(ts.read(f"{DEFINITIONS} auto t = {source};").layouts["t"].origin.form)
    except ts.Error as error:
        return error.message
