// Runs one warp instruction many times for each address pattern on standard input.
//
// A pattern is a line: kind, bytes a lane, and 32 byte addresses, where -1 is an idle lane; a copy
// has 32 more, in global memory. It is launched twice, with kRounds and with twice as many rounds,
// so that the difference between the launches holds nothing but the instruction. Each pattern prints
// its cycles an instruction.

#include <cstdio>
#include <cstdlib>
#include <cstring>

constexpr int kWarps = 16, kRounds = 32, kUnrolled = 8, kSharedBytes = 32768;
constexpr int kGlobalBytes = 1 << 22;

enum Kind {
  Load, Store, Atomic, Ldmatrix, LdmatrixTrans, Stmatrix, StmatrixTrans,
  Global, GlobalStore, CachedCopy, BypassingCopy
};

struct Pattern {
  int addresses[32], sources[32];
};

#define CHECK(call)                                                    \
  if (cudaError_t error = (call); error != cudaSuccess) {              \
    std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error)); \
    std::exit(2);                                                      \
  }

// `n` is the number of 32-bit registers that a lane moves.
#define MOVE_IN(op, one, two, four, constraint, at)                                             \
  if constexpr (n == 1) asm volatile(op one " {%0}, [%1];" : "=r"(v.x) : constraint(at));       \
  if constexpr (n == 2)                                                                         \
    asm volatile(op two " {%0, %1}, [%2];" : "=r"(v.x), "=r"(v.y) : constraint(at));            \
  if constexpr (n == 4)                                                                         \
    asm volatile(op four " {%0, %1, %2, %3}, [%4];"                                             \
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : constraint(at));

#define MOVE_OUT(op, one, two, four, constraint, at)                                            \
  if constexpr (n == 1) asm volatile(op one " [%0], {%1};" ::constraint(at), "r"(v.x));         \
  if constexpr (n == 2)                                                                         \
    asm volatile(op two " [%0], {%1, %2};" ::constraint(at), "r"(v.x), "r"(v.y));               \
  if constexpr (n == 4)                                                                         \
    asm volatile(op four " [%0], {%1, %2, %3, %4};" ::constraint(at), "r"(v.x), "r"(v.y),       \
                 "r"(v.z), "r"(v.w));

// A matrix instruction moves `bytes` / 4 matrices.
template <Kind kind, int bytes>
__device__ __forceinline__ unsigned instruction(unsigned shared, char* global) {
  constexpr int n = bytes / 4;
  uint4 v = {shared, shared, shared, shared};
  if constexpr (kind == Load) {
    if constexpr (bytes == 1) asm volatile("ld.volatile.shared.u8 %0, [%1];" : "=r"(v.x) : "r"(shared));
    if constexpr (bytes == 2) asm volatile("ld.volatile.shared.u16 %0, [%1];" : "=r"(v.x) : "r"(shared));
    MOVE_IN("ld.volatile.shared", ".b32", ".v2.b32", ".v4.b32", "r", shared)
  } else if constexpr (kind == Store) {
    if constexpr (bytes == 1) asm volatile("st.volatile.shared.u8 [%0], %0;" ::"r"(shared));
    if constexpr (bytes == 2) asm volatile("st.volatile.shared.u16 [%0], %0;" ::"r"(shared));
    MOVE_OUT("st.volatile.shared", ".b32", ".v2.b32", ".v4.b32", "r", shared)
  } else if constexpr (kind == Atomic) {
    asm volatile("atom.shared.add.u32 %0, [%1], %1;" : "=r"(v.x) : "r"(shared));
  } else if constexpr (kind == Global) {
    MOVE_IN("ld.global.ca", ".b32", ".v2.b32", ".v4.b32", "l", global)
  } else if constexpr (kind == GlobalStore) {
    MOVE_OUT("st.volatile.global", ".b32", ".v2.b32", ".v4.b32", "l", global)
#if __CUDA_ARCH__ >= 750
  } else if constexpr (kind == Ldmatrix) {
    MOVE_IN("ldmatrix.sync.aligned.m8n8.shared.b16", ".x1", ".x2", ".x4", "r", shared)
  } else if constexpr (kind == LdmatrixTrans) {
    MOVE_IN("ldmatrix.sync.aligned.m8n8.trans.shared.b16", ".x1", ".x2", ".x4", "r", shared)
#endif
#if __CUDA_ARCH__ >= 800
  } else if constexpr (kind == CachedCopy && n > 0) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared), "l"(global), "n"(bytes));
  } else if constexpr (kind == BypassingCopy) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared), "l"(global));
#endif
#if __CUDA_ARCH__ >= 900
  } else if constexpr (kind == Stmatrix) {
    MOVE_OUT("stmatrix.sync.aligned.m8n8.shared.b16", ".x1", ".x2", ".x4", "r", shared)
  } else if constexpr (kind == StmatrixTrans) {
    MOVE_OUT("stmatrix.sync.aligned.m8n8.trans.shared.b16", ".x1", ".x2", ".x4", "r", shared)
#endif
  }
  return v.x ^ v.y ^ v.z ^ v.w;
}

// `step` is 0, but the compiler cannot know it, and so cannot merge the repeated instructions.
template <Kind kind, int bytes>
__global__ void probe(Pattern pattern, int rounds, int step, char* buffer, long long* out) {
  __shared__ __align__(1024) char tile[kSharedBytes];
  constexpr bool whole_warp = kind >= Ldmatrix && kind <= StmatrixTrans;
  const int address = pattern.addresses[threadIdx.x % 32];
  const unsigned base = static_cast<unsigned>(__cvta_generic_to_shared(tile));
  unsigned offset = max(address, 0), seen = 0;
  if constexpr (kind >= CachedCopy) buffer += pattern.sources[threadIdx.x % 32] - address;
  __syncthreads();
  const long long start = clock64();
  if (whole_warp || address >= 0) {
#pragma unroll 1
    for (int round = 0; round < rounds; ++round) {
#pragma unroll
      for (int i = 0; i < kUnrolled; ++i, offset += step) {
        seen ^= instruction<kind, bytes>(base + offset, buffer + offset);
      }
#if __CUDA_ARCH__ >= 800
      if constexpr (kind >= CachedCopy) asm volatile("cp.async.wait_all;");
#endif
    }
  }
  if (seen == 0x5eed5eed) out[1] = seen;
  __syncthreads();
  if (threadIdx.x == 0) out[0] = clock64() - start;
}

using Kernel = void (*)(Pattern, int, int, char*, long long*);

template <Kind kind>
Kernel sized(int bytes) {
  if constexpr (kind == Load || kind == Store) {
    if (bytes < 4) return bytes == 1 ? probe<kind, 1> : probe<kind, 2>;
  }
  return bytes == 4 ? probe<kind, 4> : bytes == 8 ? probe<kind, 8> : probe<kind, 16>;
}

Kernel kernel_for(const char* kind, int bytes, const Pattern& pattern) {
  int rows = 0;
  for (int address : pattern.addresses) rows += address >= 0;
  if (!std::strcmp(kind, "load")) return sized<Load>(bytes);
  if (!std::strcmp(kind, "store")) return sized<Store>(bytes);
  if (!std::strcmp(kind, "atomic")) return probe<Atomic, 4>;
  if (!std::strcmp(kind, "global")) return sized<Global>(bytes);
  if (!std::strcmp(kind, "global.store")) return sized<GlobalStore>(bytes);
  if (!std::strcmp(kind, "cp.async.ca")) return sized<CachedCopy>(bytes);
  if (!std::strcmp(kind, "cp.async.cg")) return probe<BypassingCopy, 16>;
  if (!std::strcmp(kind, "ldmatrix")) return sized<Ldmatrix>(rows / 2);
  if (!std::strcmp(kind, "ldmatrix.trans")) return sized<LdmatrixTrans>(rows / 2);
  if (!std::strcmp(kind, "stmatrix")) return sized<Stmatrix>(rows / 2);
  if (!std::strcmp(kind, "stmatrix.trans")) return sized<StmatrixTrans>(rows / 2);
  std::fprintf(stderr, "unknown kind of pattern: %s\n", kind);
  std::exit(2);
}

int main() {
  cudaDeviceProp device;
  CHECK(cudaGetDeviceProperties(&device, 0));
  const int instructions = kWarps * kRounds * kUnrolled;
  std::printf("device sm_%d%d %d %s\n", device.major, device.minor, instructions, device.name);
  char* buffer;
  long long* out;
  CHECK(cudaMalloc(&buffer, kGlobalBytes));
  CHECK(cudaMalloc(&out, 2 * sizeof(long long)));
  char kind[32];
  int bytes;
  while (std::scanf("%31s %d", kind, &bytes) == 2) {
    Pattern pattern = {};
    for (int& address : pattern.addresses) {
      const int room = std::strncmp(kind, "global", 6) ? kSharedBytes : kGlobalBytes;
      if (std::scanf("%d", &address) != 1 || address + 16 > room) return 2;
    }
    for (int lane = 0; lane < 32 && !std::strncmp(kind, "cp.async", 8); ++lane) {
      int& source = pattern.sources[lane];
      if (std::scanf("%d", &source) != 1 || source < 0 || source + 16 > kGlobalBytes) return 2;
    }
    const Kernel kernel = kernel_for(kind, bytes, pattern);
    long long cycles[2];
    for (int launch = 0; launch < 2; ++launch) {
      kernel<<<1, 32 * kWarps>>>(pattern, kRounds << launch, 0, buffer, out);
      CHECK(cudaGetLastError());
      CHECK(cudaMemcpy(&cycles[launch], out, sizeof(long long), cudaMemcpyDeviceToHost));
    }
    std::printf("cycles %.3f\n", static_cast<double>(cycles[1] - cycles[0]) / instructions);
  }
}
