import tilelang.language as T
from tilelang.layout import make_swizzled_layout


def transpose(size, block=64, dtype="float16"):
    def spread(i, j):
        return i // 32 * 64 + j, i % 32

    @T.prim_func
    def main(A: T.Tensor((size, size), dtype), B: T.Tensor((size, size), dtype)):
        with T.Kernel(size // block, size // block, threads=128) as (x, y):
            staged = T.alloc_shared((block, block), dtype)
            held = T.alloc_fragment((block, block), dtype)
            T.annotate_layout(
                {
                    staged: make_swizzled_layout(staged),
                    held: T.Fragment(held.shape, forward_fn=spread),
                }
            )
            T.copy(A[y * block, x * block], staged)
            T.copy(staged, held)
            for i, j in T.Parallel(block, block):
                B[x * block + j, y * block + i] = held[i, j]

    return main
