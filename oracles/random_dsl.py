"""Seeded pieces of CuTe DSL, one maker for each family of its functions."""

import random
from inspect import cleandoc

HALVES = ("Float16", "BFloat16")
ORDERS = ("LayoutEnum.ROW_MAJOR", "LayoutEnum.COL_MAJOR")
MAJORS = ("OperandMajorMode.K", "OperandMajorMode.MN")


def memory(dtype, shape, order, space="gmem"):
    pointer = f"cute.make_ptr({dtype}, 0, cute.AddressSpace.{space}, assumed_align=1024)"
    return f"cute.make_tensor({pointer}, cute.make_ordered_layout({shape}, {order}))"


def algebra(pick):
    shape = tuple(pick([2, 4, 8, (2, 4)]) for _ in range(4))
    return f"""
        whole = cute.make_ordered_layout({shape}, {pick([(0, 1, 2, 3), (3, 1, 0, 2)])})
        grouped = cute.group_modes(whole, {pick([0, 1, -3])}, {pick([-1, 3, 4])})
        picked = cute.select(whole, mode={pick([[1, 0], [2], [3, 0, 1]])})
        sliced = cute.slice_(whole, (None, 1, None, 0))
        divided = cute.{pick(["flat", "tiled", "zipped"])}_divide(
            picked, {pick(["(2,)", "cute.make_layout(2)"])})
        longer = cute.append(sliced, cute.make_layout(3, stride=4096))
        wider = cute.recast_layout({pick([8, 32])}, 16, whole)
        aligned = cute.make_layout(picked.max_alignment)
        tiler, tv = cute.make_layout_tv(
            cute.make_ordered_layout(({pick([4, 8])}, 16), (1, 0)),
            cute.make_ordered_layout(({pick([1, 2])}, 128 // {pick(HALVES)}.width), (1, 0)))"""


def ampere(pick):
    dtype, k = pick(HALVES), pick([32, 64])
    return f"""
        atom = cute.make_composed_layout(
            cute.make_swizzle({2 + k // 64}, 3, 3), 0, cute.make_layout((8, {k}), stride=({k}, 1)))
        staged = cute.tile_to_shape(atom, (64, {k}, 2), (0, 1, 2))
        g = {memory(dtype, (256, 256), (1, 0))}
        s = cute.make_tensor({memory(dtype, 8, 0, "smem")}.iterator, staged)
        load = cute.make_tiled_copy_tv(
            cute.make_copy_atom(cpasync.CopyG2SOp(), {dtype}, num_bits_per_copy=128),
            cute.make_ordered_layout(({1024 // k}, {k // 8}), (1, 0)), cute.make_layout((1, 8)))
        tile = cute.local_tile(g, (64, {k}), (block, None))
        tAgA = load.get_slice(thread).partition_S(tile)
        step = tAgA[None, None, None, block]
        tAsA = load.get_slice(thread).partition_D(s)
        places = cute.local_tile(cute.make_identity_tensor(g.shape), (64, {k}), (2, 1))
        tAcA = load.get_slice({pick(range(128))}).partition_S(places)
        mma = cute.make_tiled_mma(
            warp.MmaF16BF16Op({dtype}, Float32, (16, 8, 16)), {pick([(2, 2, 1), (4, 1, 1)])},
            permutation_mnk=(64, 32, 16))
        tCcC = mma.get_slice({pick(range(128))}).partition_C(cute.make_identity_tensor((64, 64)))
        acc = mma.make_fragment_C(mma.partition_shape_C((64, 64)))
        fetch = cute.make_tiled_copy_A(
            cute.make_copy_atom(warp.LdMatrix8x8x16bOp(False, {pick([2, 4])}), {dtype}), mma)
        tCrA = mma.make_fragment_A(mma.get_slice(thread).partition_A(s)[None, None, None, 0])
        view = fetch.get_slice(thread).retile(tCrA)
        words = cute.recast_tensor(acc, Int8)"""


def hopper(pick):
    dtype, n, k = pick([*HALVES, "Float8E4M3FN"]), pick([32, 64, 128]), pick([32, 64, 128])
    order = pick([0, 1]) if dtype in HALVES else 0
    return f"""
        g = {memory(dtype, (512, 256, pick([1, 3])), [(1, 0, 2), (0, 1, 2)][order])}
        order = LayoutEnum.from_tensor(g)
        mma = sm90.make_trivial_tiled_mma(
            {dtype}, {dtype}, order.sm90_mma_major_mode(), {MAJORS[0]}, Float32,
            ({pick([1, 2])}, 1, 1), (64, {n}))
        a = sm90.make_smem_layout_a(order, (128, {n}, {k}), {dtype}, 3)
        b = sm90.make_smem_layout_b({ORDERS[0]}, (128, {n}, {k}), {dtype}, 2)
        c = sm90.make_smem_layout_epi(Float16, {pick(ORDERS)}, (64, 32), 4)
        s = cute.make_tensor(
            cute.recast_ptr({memory(dtype, 8, 0, "smem")}.iterator, a.inner), a.outer)
        tCrA = mma.make_fragment_A(mma.get_slice(thread).partition_A(s))
        store = cute.make_tiled_copy_C(
            sm90.sm90_get_smem_store_op({pick(ORDERS)}, Float16, Float32), mma)
        copy, places = cpasync.make_tiled_tma_atom(
            cpasync.CopyBulkTensorTileG2SMulticastOp(), g, a, (128, {k}), 2)
        tiles = cute.local_tile(places, (128, {k}), (1, None, 0))
        rows = cute.local_tile(places, (128, {n}, {k}), (2, 1, None, 0), proj=(1, None, 1))
        tAsA, tAgA = cpasync.tma_partition(
            copy, {pick([0, 1])}, cute.make_layout(2),
            cute.group_modes(s, 0, 2), cute.group_modes(tiles, 0, 2))
        stage = tAsA[None, block]"""


def blackwell(pick):
    dtype, result = pick([*HALVES, "TFloat32", "Float8E5M2"]), pick(["Float16", "Float32"])
    ctas, rows, n, order = pick([1, 2]), pick([64, 128]), pick([64, 128, 192]), pick([0, 1])
    tiler, out = (rows * ctas, n, pick([32, 64, 128])), pick(ORDERS)
    move = pick(["Ld32x32b", "St16x128b", "St16x32bx2"])
    group = f"tcgen05.CtaGroup.{'ONE' if ctas == 1 else 'TWO'}"
    return f"""
        mma = sm100.make_trivial_tiled_mma(
            {dtype}, {dtype}, {MAJORS[order]}, {pick(MAJORS)}, Float32, {group}, {tiler[:2]})
        a = sm100.make_smem_layout_a(mma, {tiler}, {dtype}, 2)
        b = sm100.make_smem_layout_b(mma, {tiler}, {dtype}, 3)
        g = {memory(dtype, (1024, 512, 2), [(1, 0, 2), (0, 1, 2)][order])}
        load = cute.nvgpu.make_tiled_tma_atom_A(
            sm100.cluster_shape_to_tma_atom_A((2, 1), mma.thr_id), g, a, {tiler}, mma)
        tiles = cute.local_tile(load.tma_tensor, {tiler[::2]}, (None, None, None))
        s = cute.make_tensor(
            cute.recast_ptr({memory(dtype, 8, 0, "smem")}.iterator, a.inner), a.outer)
        tAsA, tAgA = cpasync.tma_partition(
            load.atom, 0, cute.make_layout(1), cute.group_modes(s, 0, 3),
            cute.group_modes(mma.get_slice({ctas - 1}).partition_A(tiles), 0, 3))
        acc = mma.make_fragment_C(mma.partition_shape_C({tiler[:2]}))
        whole = cutlass.utils.gemm.sm100.transform_partitioned_tensor_layout(acc)
        tile = sm100.compute_epilogue_tile_shape({rows, *tiler[1:]}, {ctas > 1}, {out}, {result})
        c = sm100.make_smem_layout_epi({result}, {out}, tile, 2)
        parts = cute.flat_divide(acc[(None, None), 0, 0], tile)
        t2r = tcgen05.make_tmem_copy(
            sm100.get_tmem_load_op({rows, *tiler[1:]}, {out}, {result}, Float32, tile, {ctas > 1}),
            parts[None, None, 0, 0])
        tTR = t2r.get_slice(thread).partition_S(parts)
        lanes, bits, repeats, _ = tcgen05.get_tmem_copy_properties(cute.make_copy_atom(
            tcgen05.{move}Op(tcgen05.Repetition(4)), Float32))
        form = cute.make_layout((lanes, bits, repeats), loc=None, ip=None)
        r2s = cute.make_tiled_copy_D(sm100.get_smem_store_op({out}, {result}, Float32, t2r), t2r)"""


def scaled(pick):
    dtype, scale, vector = pick(
        [("Float4E2M1FN", "Float8E4M3FN", 16), ("Float8E4M3FN", "Float8E8M0FNU", 32)]
    )
    tiler = (128, pick([128, 256]), 256 if vector == 16 else 128)
    return f"""
        mma = sm100.make_blockscaled_trivial_tiled_mma(
            {dtype}, {dtype}, {MAJORS[0]}, {MAJORS[0]}, {scale}, {vector},
            tcgen05.CtaGroup.ONE, {tiler[:2]})
        g = scales.tile_atom_to_shape_SF(({pick([128, 384])}, 512, 2), {vector})
        a = scales.make_smem_layout_sfa(mma, {tiler}, {vector}, 2)
        b = scales.make_smem_layout_sfb(mma, {tiler}, {vector}, 3)
        t = scales.make_tmem_layout_sfb(
            mma, {tiler}, {vector}, cute.slice_(b, (None, None, None, 0)))"""


def geforce(pick):
    warps, side = pick([(4, 2, 1), (2, 2, 1)]), pick("AB")
    return f"""
        mma = cute.make_tiled_mma(
            warp.MmaMXF4NVF4Op(Float4E2M1FN, Float32, Float8E4M3FN), {warps},
            permutation_mnk=sm100.get_permutation_mnk((128, 128, 128), 16, False))
        layout = scales.sm120_make_smem_layout_sf{side.lower()}(
            mma, (128, 128, {pick([128, 256])}), 16, 2)
        s = cute.make_tensor({memory("Float8E4M3FN", 8, 0, "smem")}.iterator, layout)
        tv = sm100.get_layoutSF{side}_TV(mma)
        held = sm100.partition_fragment_SF{side}(s[None, None, 0], mma.get_slice(thread), thread)"""


MAKERS = (algebra, ampere, hopper, blackwell, scaled, geforce)


def cases(seed, count):
    pick = random.Random(seed).choice
    return [cleandoc(maker(pick)) for maker in MAKERS for _ in range(count)]
