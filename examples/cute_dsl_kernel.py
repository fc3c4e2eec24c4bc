import cutlass
import cutlass.cute as cute
from cutlass.cute.nvgpu import cpasync, warp


class TileLoader:
    def __init__(self, rows: int = 64, swizzled: bool = False):
        self.rows, self.swizzled, self.stages = rows, swizzled, 2

    @cute.jit
    def __call__(self, mA: cute.Tensor):
        dtype = mA.element_type
        atom = cute.make_ordered_layout((8, 64), order=(1, 0))
        if cutlass.const_expr(self.swizzled):
            atom = cute.make_composed_layout(cute.make_swizzle(3, 3, 3), 0, atom)
        staged = cute.tile_to_shape(atom, (self.rows, 64, self.stages), (0, 1, 2))
        vector = 128 // dtype.width
        load = cute.make_tiled_copy_tv(
            cute.make_copy_atom(cpasync.CopyG2SOp(), dtype, num_bits_per_copy=128),
            cute.make_ordered_layout((2 * vector, 64 // vector), order=(1, 0)),
            cute.make_layout((1, vector)),
        )
        mma = cute.make_tiled_mma(warp.MmaF16BF16Op(dtype, cutlass.Float32, (16, 8, 16)), (4, 1, 1))
        self.kernel(mA, staged, load, mma).launch(grid=[mA.shape[0] // self.rows], block=[128])

    @cute.kernel
    def kernel(self, mA, staged, load, mma):
        thread, _, _ = cute.arch.thread_idx()
        block, _, _ = cute.arch.block_idx()
        sA = cutlass.utils.SmemAllocator().allocate_tensor(mA.element_type, staged, 16)
        gA = cute.local_tile(mA, (self.rows, 64), (block, None))
        tAgA = load.get_slice(thread).partition_S(gA)
        tAsA = load.get_slice(thread).partition_D(sA)
        ldmatrix = cute.make_copy_atom(warp.LdMatrix8x8x16bOp(False, 4), mA.element_type)
        tXsA = cute.make_tiled_copy_A(ldmatrix, mma).get_slice(thread).partition_S(sA)
        tXrA = cute.make_fragment_like(tXsA[None, None, None, 0])
        for step in cutlass.range(cute.size(gA, mode=[2])):
            tAgA_step = tAgA[None, None, None, step]
            cute.copy(load, tAgA_step, tAsA[None, None, None, step % self.stages])
            cute.arch.cp_async_commit_group()
            cute.arch.cp_async_wait_group(0)
            cute.arch.sync_threads()
            cute.copy(ldmatrix, tXsA[None, None, None, step % self.stages], tXrA)
