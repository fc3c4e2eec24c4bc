// Runs CUDA source on the host: each thread of block 0 is a coroutine, and LOAD and STORE log
// what they touch. Nothing here knows of PTX.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ucontext.h>
#include <vector>

#define __global__
#define __device__
#define __constant__ const
#define __noinline__
#define __shared__ static
#define LOAD(array, index) (*touch(array, index, #array, __LINE__, 0))
#define STORE(array, index, value) (*touch(array, index, #array, __LINE__, 1) = (value))

using std::max;
using std::min;
struct Sizes { unsigned x, y, z; };
static Sizes threadIdx, blockDim, blockIdx{0, 0, 0}, gridDim{1, 1, 1};

enum Waits { RUNNING, FOR_WARP, FOR_BLOCK, DONE };
struct Thread { ucontext_t context; std::vector<char> stack; Waits waits; long barriers; unsigned offer; };
static std::vector<Thread> threads;
static ucontext_t scheduler;
static unsigned current;
static void (*body)();

static void wait(Waits what) {
  threads[current].waits = what;
  swapcontext(&threads[current].context, &scheduler);
}

template <class T> T* touch(T* array, long index, const char* name, long line, long stores) {
  long record[] = {line, stores, name[0], current, threads[current].barriers, index * long(sizeof(T))};
  fwrite(record, sizeof record, 1, stdout);
  return array + index;
}

static void __syncthreads() { threads[current].barriers++, wait(FOR_BLOCK); }

template <class Pick> unsigned exchange(unsigned value, Pick pick) {
  threads[current].offer = value;
  wait(FOR_WARP);
  unsigned result = pick(&threads[current & ~31u], current & 31);
  wait(FOR_WARP);
  return result;
}
static unsigned __shfl_sync(unsigned, unsigned v, unsigned from, unsigned width = 32) {
  return exchange(v, [=](Thread* w, unsigned l) { return w[l / width * width + from % width].offer; });
}
static unsigned __shfl_xor_sync(unsigned, unsigned v, unsigned bits) {
  return exchange(v, [=](Thread* w, unsigned l) { return w[l ^ bits].offer; });
}
static unsigned __shfl_up_sync(unsigned, unsigned v, unsigned by, unsigned width = 32) {
  return exchange(v, [=](Thread* w, unsigned l) { return w[l % width < by ? l : l - by].offer; });
}
static unsigned __shfl_down_sync(unsigned, unsigned v, unsigned by, unsigned width = 32) {
  return exchange(v, [=](Thread* w, unsigned l) { return w[l % width + by < width ? l + by : l].offer; });
}
static unsigned __match_any_sync(unsigned, unsigned v) {
  return exchange(v, [=](Thread* w, unsigned) {
    unsigned alike = 0;
    for (int l = 0; l < 32; ++l) alike |= unsigned(w[l].offer == v) << l;
    return alike;
  });
}
static unsigned __ballot_sync(unsigned all, bool v) { return __match_any_sync(all, v) ^ (v ? 0 : ~0u); }
static unsigned __reduce_add_sync(unsigned, unsigned v) {
  return exchange(v, [=](Thread* w, unsigned) {
    unsigned sum = 0;
    for (int l = 0; l < 32; ++l) sum += w[l].offer;
    return sum;
  });
}

static unsigned __popc(unsigned v) { return __builtin_popcount(v); }
static unsigned __clz(unsigned v) { return v ? __builtin_clz(v) : 32; }
static unsigned __ffs(unsigned v) { return __builtin_ffs(v); }
static unsigned __umulhi(unsigned a, unsigned b) { return 1ull * a * b >> 32; }
static int __mulhi(int a, int b) { return 1ll * a * b >> 32; }
static unsigned __funnelshift_l(unsigned a, unsigned b, unsigned n) { return (1ull * b << 32 | a) << n % 32 >> 32; }
static unsigned __brev(unsigned v) {
  unsigned result = 0;
  for (int i = 0; i < 32; ++i) result |= (v >> i & 1) << (31 - i);
  return result;
}
static unsigned __byte_perm(unsigned a, unsigned b, unsigned choice) {
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= ((1ull * b << 32 | a) >> 8 * (choice >> 4 * i & 7) & 255) << 8 * i;
  return result;
}

static unsigned data[1 << 22], results[1 << 22];

static void run_block(Sizes block, void (*kernel)()) {
  blockDim = block, body = kernel;
  threads.assign(block.x * block.y * block.z, {});
  for (Thread& thread : threads) {
    thread.stack.resize(1 << 16);
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack.data(), 0, thread.stack.size()};
    makecontext(&thread.context, [] { body(), wait(DONE); }, 0);
  }
  for (;;) {
    Waits next = DONE;
    for (current = 0; current < threads.size(); ++current) {
      threadIdx = {current % block.x, current / block.x % block.y, current / block.x / block.y};
      if (threads[current].waits == RUNNING) swapcontext(&scheduler, &threads[current].context);
      next = min(next, threads[current].waits);
    }
    if (next == DONE) return;
    for (Thread& thread : threads)
      if (thread.waits == next) thread.waits = RUNNING;
  }
}
