// The A operand of a GEMM: from global to shared memory, and from there to registers.
auto rows = Layout<Shape<_32, _64, _2>, Stride<_64, _1, _2048>>{};
Tensor sA = make_tensor(make_smem_ptr<half_t>(smem), rows);

auto g2s = make_tiled_copy(Copy_Atom<SM80_CP_ASYNC_CACHEGLOBAL<uint128_t>, half_t>{},
                           Layout<Shape<_16, _8>, Stride<_8, _1>>{}, Layout<Shape<_1, _8>>{});
Tensor tAsA = g2s.get_slice(threadIdx.x).partition_D(sA);

auto mma = make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN{}, Layout<Shape<_2, _2>>{},
                          Tile<_32, _32, _16>{});
Tensor tCrA = mma.get_slice(threadIdx.x).partition_fragment_A(sA(_, _, 0));

auto s2r = make_tiled_copy_A(Copy_Atom<SM75_U32x4_LDSM_N, half_t>{}, mma);
Tensor tXsA = s2r.get_slice(threadIdx.x).partition_S(sA);
Tensor tXrA = s2r.get_slice(threadIdx.x).retile_D(tCrA);
