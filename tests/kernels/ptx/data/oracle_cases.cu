#define KERNEL(name) extern "C" __global__ void name(const unsigned* in, unsigned* out, int n)

KERNEL(transpose) {
  __shared__ unsigned tile[16 * 17];
  for (int row = threadIdx.y; row < 16; row += blockDim.y) {
    unsigned v = LOAD(in, row * n + threadIdx.x);
    STORE(tile, row * 17 + threadIdx.x, v);
  }
  __syncthreads();
  for (int row = threadIdx.y; row < 16; row += blockDim.y) {
    unsigned v = LOAD(tile, threadIdx.x * 17 + row);
    STORE(out, row * n + threadIdx.x, v);
  }
}

KERNEL(ring_of_three) {
  __shared__ unsigned ring[3 * 64];
  unsigned t = threadIdx.x, stage = 0, phase = 0, sum = 0;
#pragma unroll 1
  for (int k = 0; k < n; ++k) {
    unsigned v = LOAD(in, t * 1000 + k);
    STORE(ring, stage * 64 + (t ^ phase * 5), v);
    __syncthreads();
    sum += LOAD(ring, stage * 64 + 63 - t);
    if (++stage == 3) stage = 0, phase ^= 1;
  }
  STORE(out, t, sum);
}

KERNEL(one_odd_trip) {
  __shared__ unsigned s[64 * 32];
  unsigned t = threadIdx.x;
#pragma unroll 1
  for (int k = 0; k < n; ++k) {
    STORE(s, k == n - 29 ? t * 32 : t, k);
    __syncthreads();
  }
}

KERNEL(counter_wraps) {
  unsigned char narrow = 200;
  int wide = 0x7fffffff - 5000;
#pragma unroll 1
  for (int k = 0; k < n; ++k, ++narrow, wide = int(unsigned(wide) + 64)) {
    STORE(out, narrow + threadIdx.x, k);
    STORE(out, (1ll * int(unsigned(wide) + threadIdx.x) >> 20) + 4096, k);
  }
}

KERNEL(ragged_loop) {
#pragma unroll 1
  for (int k = threadIdx.x; k < n * 20 + 7; k += blockDim.x)
    STORE(out, k * 3, k);
}

KERNEL(halving) {
  __shared__ unsigned s[128];
  unsigned t = threadIdx.x;
  STORE(s, t, t);
  for (unsigned step = 1; step < blockDim.x; step *= 2) {
    __syncthreads();
    if (t % (2 * step) == 0) {
      unsigned v = LOAD(s, t + step);
      STORE(s, t, v);
    }
  }
}

KERNEL(lanes_talk) {
  unsigned t = threadIdx.x, all = ~0u;
  STORE(out, __shfl_sync(all, t * 3, t * 5 + n, 8), 1);
  STORE(out, __shfl_xor_sync(all, t * t, 9), 1);
  STORE(out, __shfl_up_sync(all, t * 7, 3, 16), 1);
  STORE(out, __shfl_down_sync(all, t * 7, 5, 16), 1);
  STORE(out, __ballot_sync(all, t % 5 == 1) % 1021 + t, 1);
  STORE(out, __match_any_sync(all, t / 3) % 1021, 1);
  STORE(out, __reduce_add_sync(all, t) + t, 1);
}

__constant__ unsigned char order[8] = {3, 1, 4, 1, 5};
__device__ __noinline__ unsigned mirrored(unsigned t, int n) { return t < 40 ? n - t : t * 2; }

KERNEL(indexes_through_memory) {
  __shared__ unsigned s[64];
  unsigned t = threadIdx.x, own[5];
  for (int i = 0; i < 5; ++i) own[i] = i * t;
  STORE(s, t, mirrored(t, n) + order[t % 8] + own[t % 5]);
  __syncthreads();
  unsigned index = LOAD(s, 63 - t);
  STORE(out, index, 1);
}

KERNEL(early_exit) {
  __shared__ unsigned s[3 * 5 * 7];
  unsigned t = (threadIdx.z * 5 + threadIdx.y) * 7 + threadIdx.x;
  if (threadIdx.y == 2) return;
  STORE(s, t, t);
  __syncthreads();
  unsigned v = LOAD(s, t % 7);
  STORE(out, threadIdx.z * n + threadIdx.x, v);
}
