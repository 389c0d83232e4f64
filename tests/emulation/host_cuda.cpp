// Runs a CUDA kernel on the host: one block after another, with a fiber for each of its threads.
//
// A warp runs as far ahead of the others as barriers let it, so one that is missing shows in the results. What a GPU
// would punish, or leave undefined, ends the launch with a message: an access out of bounds, a race in shared memory,
// a barrier that only some threads reach.

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include <vector>

struct Triple { unsigned x, y, z; };
struct Region { unsigned long long start, stop, is_writable; };

extern "C" { Triple threadIdx, blockIdx, blockDim, gridDim; }

namespace {

const unsigned WARP = 32, MOST_THREADS = 1024, STACK_BYTES = 1 << 18, EXCHANGED_BYTES = 32;

enum State { READY, AT_EXCHANGE, AT_BARRIER, DONE };

struct Copy { char *target, bytes[16]; unsigned size, group; };

struct Fiber {
  jmp_buf start, position;
  bool exists;
  State state;
  int line;
  char given[EXCHANGED_BYTES];
  std::vector<Copy> copies;  // asynchronous ones that it has not waited for
  unsigned groups;           // of those, that it has committed
} fibers[MOST_THREADS], *running;

char exchanged[WARP][EXCHANGED_BYTES];

// The last uses of a byte of shared memory. An epoch ends at each barrier.
struct Uses { unsigned long write_epoch, read_epoch; const Fiber *writer, *reader; bool is_arriving; };
std::vector<Uses> uses;
char *shared_start, *shared_stop, *dynamic_limit, *dynamic_stop;
unsigned long epoch, first_epoch, dynamic_bytes;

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
    bool exchanges = false;
    for (unsigned lane = 0; lane < count; ++lane) resume(first + lane), exchanges |= lanes[lane].state == AT_EXCHANGE;
    if (!exchanges) return;
    if (count < WARP || !agree(lanes, WARP)) fail("not all of a warp reach the same shuffle or matrix instruction");
    for (unsigned lane = 0; lane < WARP; ++lane) memcpy(exchanged[lane], lanes[lane].given, EXCHANGED_BYTES);
  }
}

bool is_shared(const void* pointer) { return shared_start <= pointer && pointer < shared_stop; }

void use_shared(const void* pointer, unsigned long size, bool is_write) {
  const char* start = (const char*)pointer;
  if (!is_shared(start) || (start + size > dynamic_limit && start < dynamic_stop)) fail("shared memory is out of bounds");
  for (Uses* byte = &uses[start - shared_start]; size--; ++byte) {
    if (byte->is_arriving && byte->write_epoch >= first_epoch) fail("a race with a copy that may not have arrived");
    if (byte->write_epoch == epoch && byte->writer != running) fail("a race with another thread's write");
    if (is_write) {
      if (byte->read_epoch == epoch && byte->reader != running) fail("a race with another thread's read");
      byte->write_epoch = epoch, byte->writer = running, byte->is_arriving = false;
    } else {
      if (byte->write_epoch < first_epoch) fail("a read of shared memory that nothing wrote");
      byte->reader = byte->read_epoch == epoch && byte->reader != running ? nullptr : running, byte->read_epoch = epoch;
    }
  }
}

void mark_arriving(const Copy& copy, bool is_arriving) {
  for (unsigned at = 0; at < copy.size; ++at) {
    Uses& byte = uses[copy.target + at - shared_start];
    byte.is_arriving = is_arriving, byte.write_epoch = epoch;
  }
}

void run_block(unsigned threads, bool is_backwards) {
  const unsigned warps = (threads + WARP - 1) / WARP;
  for (Fiber* each = fibers; each < fibers + threads; ++each) each->state = READY, each->copies.clear();
  first_epoch = epoch + 1;
  do {
    ++epoch;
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
                             const Region* allowed, int count, int shared_bytes) {
  dynamic_bytes = shared_bytes;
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

// A kernel's static variables are its shared memory. The last is the part of which a launch says how much it needs.
void host_cuda_shared(char* start, char* stop, char* dynamic, unsigned long most) {
  shared_start = start, shared_stop = stop, dynamic_limit = dynamic + dynamic_bytes, dynamic_stop = dynamic + most;
  if (uses.size() < unsigned(stop - start)) uses.resize(stop - start);
}

// What each lane of the warp gave, `EXCHANGED_BYTES` apart.
const char* host_cuda_exchange(unsigned mask, const void* given, unsigned size, int line) {
  if (mask != 0xffffffffu) fail("only exchanges within a whole warp are emulated");
  memcpy(running->given, given, size);
  wait(AT_EXCHANGE, line);
  return exchanged[0];
}

void host_cuda_access(const void* pointer, unsigned long size, unsigned long alignment, bool is_write) {
  const unsigned long long address = (unsigned long long)pointer;
  if (address % alignment) fail("a misaligned access");
  if (is_shared(pointer)) return use_shared(pointer, size, is_write);
  for (const Region* each = regions; each < regions + region_count; ++each) {
    if (each->start <= address && address + size <= each->stop && (each->is_writable || !is_write)) return;
  }
  fail(is_write ? "a write out of bounds" : "a read out of bounds");
}

// `cp.async`. A copy arrives as late as it may, and until then its target is not to be touched.
void host_cuda_copy(void* target, const void* source, unsigned size, unsigned count) {
  if (!is_shared(target) || is_shared(source)) fail("an asynchronous copy goes from global memory to shared");
  host_cuda_access(target, size, size, true);
  host_cuda_access(source, count, size, false);
  Copy copy = {(char*)target, {}, size, running->groups};
  memcpy(copy.bytes, source, count);
  mark_arriving(copy, true);
  running->copies.push_back(copy);
}

void host_cuda_commit() { ++running->groups; }

void host_cuda_wait(unsigned pending) {
  auto copy = running->copies.begin();
  for (; copy != running->copies.end() && copy->group + pending < running->groups; ++copy) {
    memcpy(copy->target, copy->bytes, copy->size);
    mark_arriving(*copy, false);
  }
  running->copies.erase(running->copies.begin(), copy);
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
