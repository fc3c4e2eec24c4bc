#include <cuda.h>
#include <cuda_fp16.h>

constexpr int kRows = 128, kDepth = 64;

CUresult describe(CUtensorMap *map, half *matrix, uint64_t rows, uint64_t depth) {
  if (matrix == nullptr) return CUDA_ERROR_INVALID_VALUE;
  cuuint64_t sizes[] = {depth, rows};
  cuuint64_t strides[] = {depth * sizeof(half)};
  cuuint32_t box[] = {kDepth, kRows};
  cuuint32_t steps[] = {1, 1};
  return cuTensorMapEncodeTiled(map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, matrix, sizes, strides,
                                box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                                CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}
