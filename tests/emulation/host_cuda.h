// What NVRTC has built in, for a C++ compiler on the host. It includes nothing, to keep compiling quick.

struct Triple { unsigned x, y, z; };

extern "C" {
extern Triple threadIdx, blockIdx, blockDim, gridDim;
void host_cuda_barrier(int line);
unsigned long long host_cuda_shuffle(unsigned mask, unsigned long long bits, unsigned offset, int line);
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
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  bits = host_cuda_shuffle(mask, bits, offset, line);
  __builtin_memcpy(&value, &bits, sizeof(T));
  return value;
}

template <typename T> constexpr bool is_writable(T*) { return true; }
template <typename T> constexpr bool is_writable(const T*) { return false; }

// Every access to global memory goes through a `reinterpret_cast`, which is where we check it.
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
#define __launch_bounds__(threads)
