// Runs a CUDA kernel on the host: one block after another, with a fiber for each of its threads.
//
// A warp runs as far ahead of the others as barriers let it, so one that is missing shows in the results. What a GPU
// would punish, or leave undefined, ends the launch with a message.

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

struct Triple { unsigned x, y, z; };
struct Region { unsigned long long start, stop, is_writable; };

extern "C" { Triple threadIdx, blockIdx, blockDim, gridDim; }

namespace {

const unsigned WARP = 32, MOST_THREADS = 1024, STACK_BYTES = 1 << 18;

enum State { READY, AT_SHUFFLE, AT_BARRIER, DONE };

struct Fiber {
  jmp_buf start, position;
  bool exists;
  State state;
  int line;
  unsigned offset;
  unsigned long long given, received;
} fibers[MOST_THREADS], *running;

jmp_buf scheduler, launcher;
void (*kernel)(const long long*);
const long long* arguments;
const Region* regions;
int region_count;
char message[200];

[[noreturn]] void fail(const char* what) {
  snprintf(message, sizeof message, "%s, in thread (%u, %u) of block %u", what, threadIdx.x, threadIdx.y, blockIdx.x);
  _longjmp(launcher, 1);
}

// Switching by `_longjmp` makes no system call, as `swapcontext` would.
void wait(State state, int line) {
  running->state = state, running->line = line;
  if (!_setjmp(running->position)) _longjmp(scheduler, 1);
}

void live() {
  if (!_setjmp(running->start)) _longjmp(scheduler, 1);
  kernel(arguments);
  running->state = DONE;
  _longjmp(scheduler, 1);
}

void create(Fiber* fiber) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = malloc(STACK_BYTES), context.uc_stack.ss_size = STACK_BYTES;
  makecontext(&context, live, 0);
  running = fiber, fiber->exists = true;
  if (!_setjmp(scheduler)) setcontext(&context);
}

void resume(unsigned thread) {
  running = &fibers[thread];
  threadIdx = {thread % blockDim.x, thread / blockDim.x % blockDim.y, thread / blockDim.x / blockDim.y};
  if (!_setjmp(scheduler)) _longjmp(running->state == READY ? running->start : running->position, 1);
}

bool agree(const Fiber* first, unsigned count) {
  for (const Fiber* each = first; each < first + count; ++each) {
    if (each->state != first->state || (first->state != DONE && each->line != first->line)) return false;
  }
  return true;
}

void run_warp(unsigned first, unsigned count) {
  Fiber* lanes = &fibers[first];
  while (true) {
    bool shuffles = false;
    for (unsigned lane = 0; lane < count; ++lane) resume(first + lane), shuffles |= lanes[lane].state == AT_SHUFFLE;
    if (!shuffles) return;
    if (count < WARP || !agree(lanes, WARP)) fail("not all of a warp reach the same shuffle");
    for (unsigned lane = 0; lane < WARP; ++lane) lanes[lane].received = lanes[lane ^ lanes[lane].offset].given;
  }
}

void run_block(unsigned threads, bool is_backwards) {
  const unsigned warps = (threads + WARP - 1) / WARP;
  for (unsigned thread = 0; thread < threads; ++thread) fibers[thread].state = READY;
  do {
    for (unsigned turn = 0; turn < warps; ++turn) {
      const unsigned first = (is_backwards ? warps - 1 - turn : turn) * WARP;
      run_warp(first, threads - first < WARP ? threads - first : WARP);
    }
    if (!agree(fibers, threads)) fail("not all of a block reach the same barrier");
  } while (fibers->state != DONE);
}

}  // namespace

extern "C" {

// Null, or what went wrong.
const char* host_cuda_launch(void (*function)(const long long*), const long long* words, const Triple* sizes,
                             const Region* allowed, int count) {
  kernel = function, arguments = words, gridDim = sizes[0], blockDim = sizes[1], regions = allowed, region_count = count;
  const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
  for (unsigned thread = 0; thread < threads; ++thread) {
    if (!fibers[thread].exists) create(&fibers[thread]);
  }
  if (_setjmp(launcher)) return message;
  for (unsigned long left = 1UL * gridDim.x * gridDim.y * gridDim.z; left-- > 0;) {  // blocks come in no fixed order
    blockIdx = {unsigned(left % gridDim.x), unsigned(left / gridDim.x % gridDim.y), unsigned(left / gridDim.x / gridDim.y)};
    run_block(threads, left % 2);
  }
  return nullptr;
}

void host_cuda_barrier(int line) { wait(AT_BARRIER, line); }

unsigned long long host_cuda_shuffle(unsigned mask, unsigned long long bits, unsigned offset, int line) {
  if (mask != 0xffffffffu || offset >= WARP) fail("only shuffles within a whole warp are emulated");
  running->given = bits, running->offset = offset;
  wait(AT_SHUFFLE, line);
  return running->received;
}

void host_cuda_access(const void* pointer, unsigned long size, unsigned long alignment, bool is_write) {
  const unsigned long long address = (unsigned long long)pointer;
  if (address % alignment) fail("a misaligned access");
  for (const Region* each = regions; each < regions + region_count; ++each) {
    if (each->start <= address && address + size <= each->stop && (each->is_writable || !is_write)) return;
  }
  fail(is_write ? "a write out of bounds" : "a read out of bounds");
}

// What `-fsanitize` calls.
void __ubsan_handle_add_overflow() { fail("a signed addition overflows"); }
void __ubsan_handle_sub_overflow() { fail("a signed subtraction overflows"); }
void __ubsan_handle_mul_overflow() { fail("a signed multiplication overflows"); }
void __ubsan_handle_negate_overflow() { fail("a negation overflows"); }
void __ubsan_handle_divrem_overflow() { fail("a division overflows, or is by zero"); }
void __ubsan_handle_float_cast_overflow() { fail("a float does not fit the integer that it is cast to"); }
void __ubsan_handle_out_of_bounds() { fail("an index into an array is out of bounds"); }

}
