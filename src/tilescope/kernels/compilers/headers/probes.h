// What the probes of inputs/source/launches.py are made of. They are compiled and never run.
#define TILESCOPE_JOIN_(a, b) a##b
#define TILESCOPE_JOIN(a, b) TILESCOPE_JOIN_(a, b)
#define TILESCOPE_PROBE TILESCOPE_JOIN(tilescope_probe_, __LINE__)
#define TILESCOPE_SIZES                                                          \
  long long tilescope_kernel = 0, tilescope_bytes = tilescope_unknown();         \
  tilescope_sizes tilescope_grid{tilescope_unknown()}, tilescope_block{tilescope_unknown()}

#ifdef __HIP__
#define TILESCOPE_DEVICE __attribute__((device, always_inline)) inline
#define TILESCOPE_COMMENT ";"
// In a function, so that the optimizer answers and not the parser.
TILESCOPE_DEVICE long long tilescope_constant(long long value) {
  return __builtin_constant_p(value) ? value : -0x7fffffffffffffffLL;
}
#define TILESCOPE_VALUE(v) "n"(tilescope_constant(v))
// Device code may not name a kernel, but host code within it may.
#define TILESCOPE_KERNEL(...) (void)[]() __attribute__((host)) { return &__VA_ARGS__; }
#define tilescope_unknown() ((long long)__builtin_readcyclecounter())
#define tilescope_unknown_int() ((int)tilescope_unknown())
#else
#define TILESCOPE_DEVICE __device__ __forceinline__
#define TILESCOPE_COMMENT "//"
#define TILESCOPE_VALUE(v) "l"((long long)(v))
#define TILESCOPE_KERNEL(...) tilescope_kernel = (long long)(void*)__VA_ARGS__
#define tilescope_unknown() clock64()
// Not cut from 64 bits, which would hide that `case 32:` tells its value.
TILESCOPE_DEVICE int tilescope_unknown_int() {
  int value;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(value));
  return value;
}
#endif

struct tilescope_sizes {
  long long x, y = x, z = x;
  TILESCOPE_DEVICE void operator=(long long n) { x = (unsigned)n, y = z = 1; }
  template <class D, class = decltype(D::z)>
  TILESCOPE_DEVICE void operator=(const D& d) { x = d.x, y = d.y, z = d.z; }
};

// The sizes of a shared array, its rows and its elements, in a table named after the function.
#define TILESCOPE_SHAPE(name, ...) \
  static __attribute__((device, used)) const unsigned tilescope_shape_##name[] = {__VA_ARGS__};
