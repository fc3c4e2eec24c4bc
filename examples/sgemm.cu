// C = A * B for square row-major matrices whose side is a multiple of 64, in three steps.

// One thread for each element of C.
__global__ void naive(const float* A, const float* B, float* C, int n) {
  int row = blockIdx.x * 32 + threadIdx.x, col = blockIdx.y * 32 + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < n; ++k) {
    float a = A[row * n + k];
    sum += a * B[k * n + col];
  }
  C[row * n + col] = sum;
}

// A block of 16x16 threads makes a 64x64 tile of C. It keeps its slice of A transposed.
__global__ void tiled(const float* A, const float* B, float* C, int n) {
  __shared__ float As[16][64], Bs[16][64];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 64, col = blockIdx.x * 64;
  float sum[4][4] = {};
  for (int k0 = 0; k0 < n; k0 += 16) {
    for (int i = 0; i < 64; i += 16)
      As[x][y + i] = A[(row + y + i) * n + k0 + x];
    for (int j = 0; j < 64; j += 16)
      Bs[y][x + j] = B[(k0 + y) * n + col + x + j];
    __syncthreads();
    for (int k = 0; k < 16; ++k)
      for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 4; ++j)
          sum[i][j] += As[k][y + 16 * i] * Bs[k][x + 16 * j];
    __syncthreads();
  }
  for (int i = 0; i < 4; ++i)
    for (int j = 0; j < 4; ++j) C[(row + y + 16 * i) * n + col + x + 16 * j] = sum[i][j];
}

// The same, with the paddings that `tilescope fix` gives.
__global__ void padded(const float* A, const float* B, float* C, int n) {
  __shared__ float As[16][66], Bs[16][80];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 64, col = blockIdx.x * 64;
  float sum[4][4] = {};
  for (int k0 = 0; k0 < n; k0 += 16) {
    for (int i = 0; i < 64; i += 16)
      As[x][y + i] = A[(row + y + i) * n + k0 + x];
    for (int j = 0; j < 64; j += 16)
      Bs[y][x + j] = B[(k0 + y) * n + col + x + j];
    __syncthreads();
    for (int k = 0; k < 16; ++k)
      for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 4; ++j)
          sum[i][j] += As[k][y + 16 * i] * Bs[k][x + 16 * j];
    __syncthreads();
  }
  for (int i = 0; i < 4; ++i)
    for (int j = 0; j < 4; ++j) C[(row + y + 16 * i) * n + col + x + 16 * j] = sum[i][j];
}

void run(const float* A, const float* B, float* C) {
  naive<<<dim3(32, 32), dim3(32, 32)>>>(A, B, C, 1024);
  tiled<<<dim3(16, 16), dim3(16, 16)>>>(A, B, C, 1024);
  padded<<<dim3(16, 16), dim3(16, 16)>>>(A, B, C, 1024);
}
