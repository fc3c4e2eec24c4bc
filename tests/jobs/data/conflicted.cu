// Kernels with bank conflicts, each of another kind. Every one writes a float for each thread.
#define T threadIdx.x
#define SIDE 32
#define QUAD(x) (*reinterpret_cast<float4*>(&(x)))

__global__ void __launch_bounds__(32) by_column(const float* in, float* out) {
  __shared__ float tile[32][32];
  for (int r = 0; r < 32; ++r) tile[r][T] = in[r * 32 + T];
  __syncthreads();
  out[T] = tile[T][5];
}

__global__ void __launch_bounds__(128) macro_extents(const float* in, float* out) {
  __shared__ float tile[SIDE][SIDE];
  int x = T % 32, y = T / 32;
  for (int j = 0; j < SIDE; j += 4) tile[x][y + j] = in[j * 32 + T];
  __syncthreads();
  out[T] = tile[y][x] + tile[y +
                             4][x];
}

__global__ void __launch_bounds__(32) doubles(const float* in, float* out) {
  __shared__ double tile[32][16];
  for (int r = 0; r < 32; r += 2) tile[r + T / 16][T % 16] = in[r * 16 + T];
  __syncthreads();
  out[T] = tile[T][3];
}

__global__ void __launch_bounds__(64) shorts(const float* in, float* out) {
  __shared__ short tile[64][64];
  for (int r = 0; r < 64; ++r) tile[r][T] = in[r * 64 + T];
  __syncthreads();
  out[T] = tile[T][7];
}

__global__ void __launch_bounds__(64) vectors(const float* in, float* out) {
  __shared__ __align__(16) float tile[64][32];
  for (int r = 0; r < 64; r += 8)
    QUAD(tile[r + T / 8][T % 8 * 4]) = reinterpret_cast<const float4*>(in)[r * 8 + T];
  __syncthreads();
  float4 v = QUAD(tile[T][8]);
  out[T] = v.x + v.y * v.z + v.w;
}

__global__ void __launch_bounds__(32) odd_rows(const float* in, float* out) {
  __shared__ float tile[32][48];
  for (int r = 0; r < 32; ++r) tile[r][T] = in[r * 32 + T];
  __syncthreads();
  out[T] = tile[T][9];
}

__global__ void __launch_bounds__(32) stages(const float* in, float* out) {
  __shared__ float tile[2][32][32];
  float sum = 0;
#pragma unroll 1
  for (int s = 0; s < 6; ++s) {
    for (int r = 0; r < 32; ++r) tile[s % 2][r][T] = in[(s * 32 + r) * 32 + T];
    __syncthreads();
    sum += tile[s % 2][T][s];
  }
  out[T] = sum;
}

__global__ void __launch_bounds__(32) strided(const float* in, float* out) {
  __shared__ float pool[256];
  for (int i = T; i < 256; i += 32) pool[i] = in[i];
  __syncthreads();
  out[T] = pool[T << 3];
}

__global__ void __launch_bounds__(256) flat_rows(const float* in, float* out) {
  constexpr int ROWS = 64, DEPTH = 4;
  __shared__ float lhs[DEPTH * ROWS];
  lhs[(T % DEPTH) * ROWS + T / DEPTH] = in[T];
  __syncthreads();
  out[T] = lhs[T];
}

__global__ void __launch_bounds__(32) merged_row(const float* in, float* out) {
  __shared__ float tile[32][32];
  for (int r = 0; r < 32; ++r) tile[r][T] = in[r * 32 + T];
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < 32; ++k) sum += tile[T][k] * k;
  out[T] = sum;
}

__global__ void __launch_bounds__(32) two_arrays(const float* in, float* out) {
  __shared__ float a[32][32], b[32][64];
  for (int r = 0; r < 32; ++r) a[r][T] = b[r][T] = in[r * 32 + T];
  __syncthreads();
  out[T] = a[T][1] * b[T][2];
}

__global__ void __launch_bounds__(32) of_float2(const float* in, float* out) {
  __shared__ float2 pairs[32][16];
  for (int r = 0; r < 32; r += 2)
    pairs[r + T / 16][T % 16] = reinterpret_cast<const float2*>(in)[r * 16 + T];
  __syncthreads();
  float2 v = pairs[T][1];
  out[T] = v.x * v.y;
}

__global__ void __launch_bounds__(32) matrices(const float* in, float* out) {
  __shared__ __align__(16) short tile[16][64];
  for (int r = 0; r < 16; r += 4)
    QUAD(tile[r + T / 8][T % 8 * 8]) = reinterpret_cast<const float4*>(in)[r * 8 + T];
  __syncthreads();
  unsigned a, b, c, d, row = __cvta_generic_to_shared(&tile[T % 16][T / 16 * 8]);
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(row));
  out[T] = a + b + c + d;
}

__global__ void __launch_bounds__(32) within_a_row(const float* in, float* out) {
  __shared__ __align__(16) float tile[4][256];
  for (int i = T; i < 256; i += 32)
    QUAD(tile[i / 64][i % 64 * 4]) = reinterpret_cast<const float4*>(in)[i];
  __syncthreads();
  float4 v = QUAD(tile[2][T * 8]);
  out[T] = v.x + v.y * v.z + v.w;
}
