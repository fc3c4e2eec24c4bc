#include "tiles.cuh"

void run(const float4* in, float* out) {
  constexpr int rows = 96, depth = 8;
  stage<rows, depth><<<1, rows * depth / 4, rows * sizeof(float)>>>(in, out);
}
