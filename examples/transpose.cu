// Transposes a square matrix through shared memory. The second loop reads the tile by columns.
__global__ void transpose(const float* in, float* out, int n) {
  __shared__ float tile[32][32];
  int x = threadIdx.x, y = threadIdx.y;
  for (int j = 0; j < 32; j += 8)
    tile[y + j][x] = in[(blockIdx.y * 32 + y + j) * n + blockIdx.x * 32 + x];
  __syncthreads();
  for (int j = 0; j < 32; j += 8) {
    float v = tile[x][y + j];
    out[(blockIdx.x * 32 + y + j) * n + blockIdx.y * 32 + x] = v;
  }
}

void run(const float* in, float* out) {
  transpose<<<dim3(32, 32), dim3(32, 8)>>>(in, out, 1024);
}
