// Stands in for <hip/hip_runtime.h> where ROCm is not installed.
#pragma once
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(n) __attribute__((aligned(n)))
#define __launch_bounds__(most, ...) __attribute__((amdgpu_flat_work_group_size(1, most)))
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define TILESCOPE_INLINE __device__ __forceinline__

typedef __SIZE_TYPE__ size_t;
typedef __INT8_TYPE__ int8_t;
typedef __INT16_TYPE__ int16_t;
typedef __INT32_TYPE__ int32_t;
typedef __INT64_TYPE__ int64_t;
typedef __UINT8_TYPE__ uint8_t;
typedef __UINT16_TYPE__ uint16_t, ushort;
typedef __UINT32_TYPE__ uint32_t, uint;
typedef __UINT64_TYPE__ uint64_t;
typedef _Float16 half, __half;
typedef __bf16 __hip_bfloat16, hip_bfloat16;

#define TILESCOPE_VECTORS(name, T)                                                     \
  typedef T name##2 __attribute__((ext_vector_type(2)));                               \
  typedef T name##4 __attribute__((ext_vector_type(4)));                               \
  struct name##3 { T x, y, z; };                                                       \
  TILESCOPE_INLINE name##2 make_##name##2(T x, T y) { return {x, y}; }                 \
  TILESCOPE_INLINE name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }         \
  TILESCOPE_INLINE name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
TILESCOPE_VECTORS(char, signed char)
TILESCOPE_VECTORS(uchar, unsigned char)
TILESCOPE_VECTORS(short, short)
TILESCOPE_VECTORS(ushort, unsigned short)
TILESCOPE_VECTORS(int, int)
TILESCOPE_VECTORS(uint, unsigned)
TILESCOPE_VECTORS(half, half)
TILESCOPE_VECTORS(float, float)
TILESCOPE_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

// Properties, and not macros, since host code calls its own variables blockDim and gridDim.
#define TILESCOPE_AXIS(axis, value)                                     \
  static TILESCOPE_INLINE unsigned read_##axis() { return value; }      \
  __declspec(property(get = read_##axis)) unsigned axis;
#define TILESCOPE_INDEX(name, X, Y, Z)                                                       \
  struct tilescope_##name { TILESCOPE_AXIS(x, X) TILESCOPE_AXIS(y, Y) TILESCOPE_AXIS(z, Z) }; \
  extern const __device__ __attribute__((weak)) tilescope_##name name;
#define TILESCOPE_BUILT_IN(name, f) TILESCOPE_INDEX(name, f##_x(), f##_y(), f##_z())
#define TILESCOPE_BLOCKS(axis) \
  ((const __attribute__((address_space(4))) unsigned*)__builtin_amdgcn_implicitarg_ptr())[axis]
TILESCOPE_BUILT_IN(threadIdx, __builtin_amdgcn_workitem_id)
TILESCOPE_BUILT_IN(blockIdx, __builtin_amdgcn_workgroup_id)
TILESCOPE_BUILT_IN(blockDim, __builtin_amdgcn_workgroup_size)
TILESCOPE_INDEX(gridDim, TILESCOPE_BLOCKS(0), TILESCOPE_BLOCKS(1), TILESCOPE_BLOCKS(2))
#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

#ifdef __GFX9__
constexpr int warpSize = 64;
#else
constexpr int warpSize = 32;
#endif

TILESCOPE_INLINE void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
TILESCOPE_INLINE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
TILESCOPE_INLINE int __lane_id() {
  return __builtin_amdgcn_mbcnt_hi(-1, __builtin_amdgcn_mbcnt_lo(-1, 0));
}

template <class T> TILESCOPE_INLINE T __shfl(T value, int lane, int width = warpSize) {
  int words[(sizeof(T) + 3) / 4] = {}, from = __lane_id() / width * width + (lane & (width - 1));
  __builtin_memcpy(words, &value, sizeof(T));
  for (int& word : words) word = __builtin_amdgcn_ds_bpermute(4 * from, word);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}
#define TILESCOPE_SHUFFLE(name, op)                                                    \
  template <class T> TILESCOPE_INLINE T name(T value, int by, int width = warpSize) {  \
    int own = __lane_id() & (width - 1), other = own op by;                            \
    return __shfl(value, other >= 0 && other < width ? other : own, width);            \
  }
TILESCOPE_SHUFFLE(__shfl_up, -)
TILESCOPE_SHUFFLE(__shfl_down, +)
TILESCOPE_SHUFFLE(__shfl_xor, ^)

#define TILESCOPE_ATOMIC(name, op)                                     \
  template <class T, class U> TILESCOPE_INLINE T name(T* p, U value) { \
    return __atomic_fetch_##op(p, T(value), __ATOMIC_RELAXED);         \
  }
TILESCOPE_ATOMIC(atomicAdd, add)
TILESCOPE_ATOMIC(atomicSub, sub)
TILESCOPE_ATOMIC(atomicMin, min)
TILESCOPE_ATOMIC(atomicMax, max)
TILESCOPE_ATOMIC(atomicAnd, and)
TILESCOPE_ATOMIC(atomicOr, or)

template <class T, class U> TILESCOPE_INLINE auto min(T a, U b) { return a < b ? a : b; }
template <class T, class U> TILESCOPE_INLINE auto max(T a, U b) { return a > b ? a : b; }
TILESCOPE_INLINE int __popc(unsigned x) { return __builtin_popcount(x); }
TILESCOPE_INLINE float __half2float(half x) { return x; }
TILESCOPE_INLINE half __float2half(float x) { return x; }
TILESCOPE_INLINE float __bfloat162float(__bf16 x) { return x; }
TILESCOPE_INLINE __bf16 __float2bfloat16(float x) { return x; }
TILESCOPE_INLINE float __low2float(half2 x) { return x.x; }
TILESCOPE_INLINE float __high2float(half2 x) { return x.y; }
TILESCOPE_INLINE float2 __half22float2(half2 x) { return {x.x, x.y}; }
TILESCOPE_INLINE half2 __float22half2_rn(float2 x) { return {half(x.x), half(x.y)}; }
template <class T> TILESCOPE_INLINE T __ldg(const T* p) { return *p; }
#define TILESCOPE_HALVES(name, op)                                 \
  TILESCOPE_INLINE half name(half a, half b) { return a op b; }    \
  TILESCOPE_INLINE half2 name##2(half2 a, half2 b) { return a op b; }
TILESCOPE_HALVES(__hadd, +)
TILESCOPE_HALVES(__hsub, -)
TILESCOPE_HALVES(__hmul, *)
TILESCOPE_INLINE half __hfma(half a, half b, half c) { return a * b + c; }
TILESCOPE_INLINE half2 __hfma2(half2 a, half2 b, half2 c) { return a * b + c; }
TILESCOPE_INLINE float __fdividef(float a, float b) { return a / b; }
TILESCOPE_INLINE float rsqrtf(float x) { return 1 / __builtin_sqrtf(x); }
TILESCOPE_INLINE float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
TILESCOPE_INLINE float fmaxf(float a, float b) { return __builtin_fmaxf(a, b); }
TILESCOPE_INLINE float fminf(float a, float b) { return __builtin_fminf(a, b); }
#define TILESCOPE_MATH(name, f) TILESCOPE_INLINE float name(float x) { return __builtin_##f(x); }
TILESCOPE_MATH(__expf, expf)
TILESCOPE_MATH(expf, expf)
TILESCOPE_MATH(exp2f, exp2f)
TILESCOPE_MATH(logf, logf)
TILESCOPE_MATH(sqrtf, sqrtf)
TILESCOPE_MATH(fabsf, fabsf)
TILESCOPE_MATH(floorf, floorf)
TILESCOPE_MATH(ceilf, ceilf)
TILESCOPE_INLINE float tanhf(float x) { return 1 - 2 / (expf(2 * x) + 1); }
