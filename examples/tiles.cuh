#pragma once

constexpr int kPad = 0;

template <int kRows, int kDepth>
__global__ void stage(const float4* in, float* out) {
  __shared__ float panel[kDepth][kRows + kPad];
  extern __shared__ float sums[];

  const int k = threadIdx.x % (kDepth / 4);
  const int m = threadIdx.x / (kDepth / 4);
  const float4 four = in[threadIdx.x];
  panel[k * 4][m] = four.x;
  panel[k * 4 + 1][m] = four.y;
  panel[k * 4 + 2][m] = four.z;
  panel[k * 4 + 3][m] = four.w;
  __syncthreads();

  if (threadIdx.x < kRows) {
    sums[threadIdx.x] = panel[0][threadIdx.x] + panel[1][threadIdx.x];
    out[threadIdx.x] = sums[threadIdx.x];
  }
}
