// What NVRTC has built in, for a C++ compiler on the host. It includes nothing, to keep compiling quick.

struct Triple { unsigned x, y, z; };

extern "C" {
extern Triple threadIdx, blockIdx, blockDim, gridDim;
void host_cuda_barrier(int line);
void host_cuda_shared(char* start, char* stop, char* dynamic, unsigned long most);
const char* host_cuda_exchange(unsigned mask, const void* given, unsigned size, int line);
void host_cuda_copy(void* target, const void* source, unsigned size, unsigned count);
void host_cuda_commit();
void host_cuda_wait(unsigned pending);
void host_cuda_ldmatrix(unsigned* registers, const void* row, bool is_transposed);
void host_cuda_mma(char type, void* totals, const unsigned* left, unsigned right0, unsigned right1);
__attribute__((visibility("hidden"))) extern char __bss_start[], _end[];
void host_cuda_access(const void* address, unsigned long size, unsigned long alignment, bool is_write);

#define UNARY(name) double name(double); float name##f(float);
#define BINARY(name) double name(double, double); float name##f(float, float);
UNARY(exp) UNARY(expm1) UNARY(log) UNARY(log1p) UNARY(tanh) UNARY(erf) UNARY(sin) UNARY(cos) UNARY(tan) UNARY(atan)
UNARY(sqrt) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(rint) UNARY(fabs)
BINARY(pow) BINARY(atan2) BINARY(fmod) BINARY(copysign)
double fma(double, double, double);
float fmaf(float, float, float);
}

inline float fabs(float x) { return fabsf(x); }
inline float floor(float x) { return floorf(x); }
inline float fmod(float x, float y) { return fmodf(x, y); }
inline float copysign(float x, float y) { return copysignf(x, y); }

inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }

inline int atomicCAS(int* address, int expected, int value) {
  host_cuda_access(address, sizeof(int), alignof(int), true);
  const int old = *address;
  if (old == expected) *address = value;
  return old;
}

template <typename T> T shuffled(unsigned mask, T value, unsigned offset, int line) {
  static_assert(sizeof(T) >= 4, "CUDA shuffles nothing narrower than an int");
  const unsigned lane = (threadIdx.y * blockDim.x + threadIdx.x) % 32;
  __builtin_memcpy(&value, host_cuda_exchange(mask, &value, sizeof(T), line) + 32 * (lane ^ offset), sizeof(T));
  return value;
}

inline unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
  const unsigned long long bytes = (unsigned long long)y << 32 | x;
  unsigned result = 0;
  for (int at = 0; at < 4; ++at) result |= (bytes >> 8 * (selector >> 4 * at & 7) & 0xff) << 8 * at;
  return result;
}

// The PTX instructions that the template for products wraps.
alignas(128) static char dynamic_bytes[1 << 18];
inline void declare_shared_memory() { host_cuda_shared(__bss_start, _end, dynamic_bytes, sizeof dynamic_bytes); }
inline unsigned char* dynamic_shared() { return (unsigned char*)dynamic_bytes; }
template <int BYTES> void cp_async(void* to, const void* from, unsigned count) { host_cuda_copy(to, from, BYTES, count); }
inline void cp_async_commit() { host_cuda_commit(); }
template <int PENDING> void cp_async_wait() { host_cuda_wait(PENDING); }
template <bool IS_TRANSPOSED> void ldmatrix(unsigned* x, const void* row) { host_cuda_ldmatrix(x, row, IS_TRANSPOSED); }

struct f16;
struct bf16;
#define MMA(Stored, letter) \
  inline void mma(const Stored&, void* c, const unsigned* a, unsigned b0, unsigned b1) { host_cuda_mma(letter, c, a, b0, b1); }
MMA(f16, 'h') MMA(bf16, 'b') MMA(signed char, 's') MMA(unsigned char, 'u')

template <typename T> constexpr bool is_writable(T*) { return true; }
template <typename T> constexpr bool is_writable(const T*) { return false; }

// Every access to global or shared memory goes through a `reinterpret_cast`, which is where we check it.
template <typename Pointer, typename T> Pointer checked_cast(T* address) {
  const Pointer cast = (Pointer)address;
  host_cuda_access(cast, sizeof(*cast), __alignof__(*cast), is_writable(cast));
  return cast;
}

#define reinterpret_cast checked_cast
#define __syncthreads() host_cuda_barrier(__LINE__)
#define __shfl_xor_sync(mask, value, offset) shuffled(mask, value, offset, __LINE__)
#define __shared__ static
#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
