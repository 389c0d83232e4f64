"""The part of a product's kernel that is the same for all: the pipeline of copies, and the two kinds of core."""

TEMPLATE = r"""
// Instructions that C has no name for. A compiler for another machine than a GPU must bring its own.

#ifdef __CUDA_ARCH__
DEVICE u8* dynamic_shared() {
  extern __shared__ Pack<u8, 16> shared_packs[];
  return shared_packs->at;
}

DEVICE u32 shared_address(const void* pointer) { return (u32)__cvta_generic_to_shared(pointer); }

// Reads `count` bytes, and fills the rest with zeros.
template <int BYTES> DEVICE void cp_async(void* target, const void* source, u32 count) {
  const u32 address = shared_address(target);
  if constexpr (BYTES == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(source), "r"(count));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(address), "l"(source), "n"(BYTES), "r"(count));
  }
}

DEVICE void cp_async_commit() { asm volatile("cp.async.commit_group;"); }
template <int PENDING> DEVICE void cp_async_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

template <bool IS_TRANSPOSED> DEVICE void ldmatrix(u32 (&x)[4], const void* row) {
#define LDMATRIX(kind) \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" kind ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3]) : "r"(shared_address(row)))
  if constexpr (IS_TRANSPOSED) LDMATRIX(".trans"); else LDMATRIX("");
}

#define MMA(Stored, Total, letter, kind) \
  DEVICE void mma(Stored, Total (&c)[4], const u32 (&a)[4], u32 b0, u32 b1) { \
    asm("mma.sync.aligned." kind " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : "+" letter(c[0]), "+" letter(c[1]), "+" letter(c[2]), "+" letter(c[3]) \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1)); \
  }
MMA(f16, f32, "f", "m16n8k16.row.col.f32.f16.f16.f32")
MMA(bf16, f32, "f", "m16n8k16.row.col.f32.bf16.bf16.f32")
MMA(i8, i32, "r", "m16n8k32.row.col.s32.s8.s8.s32")
MMA(u8, i32, "r", "m16n8k32.row.col.s32.u8.u8.s32")
#endif

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
constexpr bool HAS_ASYNC_COPIES = false;
#else
constexpr bool HAS_ASYNC_COPIES = true;
#endif

// Panels

// From global memory to shared. What is not `is_inside` its operand is not read, and arrives as zeros.
template <int N, typename T> DEVICE void start_copy(T* target, const T* buffer, Index offset, bool is_inside) {
  if constexpr (HAS_ASYNC_COPIES && sizeof(T) * N >= 4) {
    cp_async<sizeof(T) * N>(target, buffer + (is_inside ? offset : 0), is_inside ? sizeof(T) * N : 0);
  } else {
    Pack<T, N> pack = {};
    if (is_inside) pack = load<N>(buffer, offset);
    store<N>(target, 0, pack);
  }
}

// A run is contiguous, as it was in global memory. It lies along the depth, or across the lines.
template <typename T, int RUNS, int PITCH, bool ALONG_DEPTH> struct Panel {
  typedef T Stored;
  static constexpr int SIZE = RUNS * PITCH;
  static constexpr bool IS_ALONG_DEPTH = ALONG_DEPTH;
  static DEVICE int offset(int line, int depth) { return ALONG_DEPTH ? line * PITCH + depth : depth * PITCH + line; }
};

// Cores. Each holds one warp's ROWS by COLUMNS totals, adds panels of a DEPTH to them, and at last stores them.

template <typename T> DEVICE T widen(T x) { return x; }
template <typename T> DEVICE T multiply_add(T x, T y, T total) { return (T)((u64)x * (u64)y + (u64)total); }
DEVICE f32 multiply_add(f32 x, f32 y, f32 total) { return fmaf(x, y, total); }
DEVICE f64 multiply_add(f64 x, f64 y, f64 total) { return fma(x, y, total); }

// A warp is 4 lanes down by 8 across.
template <typename Total, typename Left, typename Right, int ROWS, int COLUMNS, int DEPTH> struct PlainCores {
  typedef typename Left::Stored Stored;
  static constexpr int PACK = sizeof(Stored) == 8 ? 2 : 4, DOWN = ROWS / 4, ACROSS = COLUMNS / 8;
  Total totals[DOWN][ACROSS] = {};

  // Lanes take lines in turn, or packs of lines where those are contiguous. Either way they read different banks.
  template <typename Side, int LANES> static DEVICE int line(int lane, int number) {
    return Side::IS_ALONG_DEPTH ? number * LANES + lane : (number / PACK * LANES + lane) * PACK + number % PACK;
  }

  template <typename Side, int LANES, int COUNT>
  static DEVICE void read(Total (&x)[COUNT][PACK], const Stored* panel, int lane, int depth) {
#pragma unroll
    for (int number = 0; number < COUNT; ++number) {
      const int first = Side::IS_ALONG_DEPTH ? number : number / PACK * PACK, deeper = number - first;
      const auto pack = load<PACK>(panel, Side::offset(line<Side, LANES>(lane, first), depth + deeper));
#pragma unroll
      for (int at = 0; at < PACK; ++at) {
        (Side::IS_ALONG_DEPTH ? x[number][at] : x[first + at][deeper]) = (Total)widen(pack.at[at]);
      }
    }
  }

  DEVICE void add(const Stored* left, const Stored* right, int lane) {
#pragma unroll
    for (int depth = 0; depth < DEPTH; depth += PACK) {
      Total x[DOWN][PACK], y[ACROSS][PACK];
      read<Left, 4>(x, left, lane / 8, depth);
      read<Right, 8>(y, right, lane % 8, depth);
#pragma unroll
      for (int at = 0; at < PACK; ++at) {
#pragma unroll
        for (int row = 0; row < DOWN; ++row) {
#pragma unroll
          for (int column = 0; column < ACROSS; ++column) {
            totals[row][column] = multiply_add(x[row][at], y[column][at], totals[row][column]);
          }
        }
      }
    }
  }

  DEVICE void store_totals(Total* tile, int pitch, int lane) {
    constexpr int RUN = Right::IS_ALONG_DEPTH ? 1 : PACK;
#pragma unroll
    for (int row = 0; row < DOWN; ++row) {
#pragma unroll
      for (int column = 0; column < ACROSS; column += RUN) {
        Pack<Total, RUN> pack;
#pragma unroll
        for (int at = 0; at < RUN; ++at) pack.at[at] = totals[row][column + at];
        store<RUN>(tile, line<Left, 4>(lane / 8, row) * pitch + line<Right, 8>(lane % 8, column), pack);
      }
    }
  }
};

// A fragment is 16 lines by 32 bytes of depth, in four registers: two halves of its lines, by two of its depth.
template <typename Total, typename Left, typename Right, int ROWS, int COLUMNS, int DEPTH> struct TensorCores {
  typedef typename Left::Stored Stored;
  static constexpr int HALF_DEPTH = 16 / sizeof(Stored), DOWN = ROWS / 16, ACROSS = COLUMNS / 16;
  Total totals[DOWN][ACROSS][2][4] = {};

  // `ldmatrix` transposes pairs of bytes, so where bytes must be transposed the halves are the even and the odd lines.
  template <typename Side> static constexpr bool IS_INTERLEAVED = sizeof(Stored) == 1 && !Side::IS_ALONG_DEPTH;

  template <typename Side> static DEVICE int line(int half, int number) {
    return IS_INTERLEAVED<Side> ? 2 * number + half : 8 * half + number;
  }

  // `mma` wants the half of the lines to change faster in its left operand, and that of the depth in its right.
  template <typename Side, bool IS_LEFT> static DEVICE void read(u32 (&x)[4], const Stored* corner, int lane) {
    const int row = lane % 8, fast = lane / 8 % 2, slow = lane / 16;
    const int line = 8 * (IS_LEFT ? fast : slow), depth = HALF_DEPTH * (IS_LEFT ? slow : fast);
    if constexpr (Side::IS_ALONG_DEPTH) {
      ldmatrix<false>(x, corner + Side::offset(line + row, depth));
    } else if constexpr (!IS_INTERLEAVED<Side>) {
      ldmatrix<true>(x, corner + Side::offset(line, depth + row));
    } else {
      u32 pairs[4];
      ldmatrix<true>(pairs, corner + Side::offset(0, HALF_DEPTH * slow + 2 * fast + row / 2 * 4 + row % 2));
#pragma unroll
      for (int deep = 0; deep < 2; ++deep) {
        x[IS_LEFT ? 2 * deep : deep] = __byte_perm(pairs[2 * deep], pairs[2 * deep + 1], 0x6420);
        x[IS_LEFT ? 2 * deep + 1 : deep + 2] = __byte_perm(pairs[2 * deep], pairs[2 * deep + 1], 0x7531);
      }
    }
  }

  DEVICE void add(const Stored* left, const Stored* right, int lane) {
#pragma unroll
    for (int depth = 0; depth < DEPTH; depth += 2 * HALF_DEPTH) {
      u32 x[DOWN][4], y[ACROSS][4];
#pragma unroll
      for (int row = 0; row < DOWN; ++row) read<Left, true>(x[row], left + Left::offset(16 * row, depth), lane);
#pragma unroll
      for (int column = 0; column < ACROSS; ++column) {
        read<Right, false>(y[column], right + Right::offset(16 * column, depth), lane);
      }
#pragma unroll
      for (int row = 0; row < DOWN; ++row) {
#pragma unroll
        for (int column = 0; column < ACROSS; ++column) {
          mma(Stored(), totals[row][column][0], x[row], y[column][0], y[column][1]);
          mma(Stored(), totals[row][column][1], x[row], y[column][2], y[column][3]);
        }
      }
    }
  }

  DEVICE void store_totals(Total* tile, int pitch, int lane) {
#pragma unroll
    for (int row = 0; row < 2 * DOWN; ++row) {
#pragma unroll
      for (int column = 0; column < 2 * ACROSS; ++column) {
        const Total* pair = totals[row / 2][column / 2][column % 2] + row % 2 * 2;
        const int down = row / 2 * 16 + line<Left>(row % 2, lane / 4);
        const int first = down * pitch + column / 2 * 16 + line<Right>(column % 2, lane % 4 * 2);
        if constexpr (IS_INTERLEAVED<Right>) {
          store<1>(tile, first, {{pair[0]}});
          store<1>(tile, first + 2, {{pair[1]}});
        } else {
          store<2>(tile, first, {{pair[0], pair[1]}});
        }
      }
    }
  }
};

// A block's whole product, from step `first` to `stop`. `fetch(step, left, right)` starts the copies of a step's
// panels, STAGES - 1 steps before they are used. Returns the totals in shared memory: a tile for each of the DEEP warps
// that share the depth.
template <template <typename, typename, typename, int, int, int> class Cores, typename Total, typename Left,
          typename Right, int ROWS, int COLUMNS, int DEPTH, int DOWN, int ACROSS, int DEEP, int STAGES, int PITCH,
          typename Fetch>
DEVICE const Total* multiply_tile(Index first, Index stop, Fetch fetch) {
  typedef typename Left::Stored Stored;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, share = warp / (DOWN * ACROSS) % DEEP;
  const int row = warp / ACROSS % DOWN * (ROWS / DOWN), column = warp % ACROSS * (COLUMNS / ACROSS);
  Stored* const lefts = (Stored*)dynamic_shared();
  Stored* const rights = lefts + STAGES * Left::SIZE;
  const auto start = [&](Index step, int stage) {
    if (step < stop) fetch(step, lefts + stage * Left::SIZE, rights + stage * Right::SIZE);
    if constexpr (HAS_ASYNC_COPIES) cp_async_commit();
  };
#pragma unroll 1
  for (int stage = 0; stage < STAGES - 1; ++stage) start(first + stage, stage);
  Cores<Total, Left, Right, ROWS / DOWN, COLUMNS / ACROSS, DEPTH / DEEP> cores;
  int stage = 0;
#pragma unroll 1
  for (Index step = first; step < stop; ++step) {
    if constexpr (HAS_ASYNC_COPIES) cp_async_wait<STAGES - 2>();
    __syncthreads();  // this step's panels have arrived, and those of the last are free
    start(step + (STAGES - 1), stage == 0 ? STAGES - 1 : stage - 1);
    cores.add(lefts + stage * Left::SIZE + Left::offset(row, share * (DEPTH / DEEP)),
              rights + stage * Right::SIZE + Right::offset(column, share * (DEPTH / DEEP)), lane);
    stage = stage == STAGES - 1 ? 0 : stage + 1;
  }
  __syncthreads();
  Total* const tiles = (Total*)dynamic_shared();
  cores.store_totals(tiles + (share * ROWS + row) * PITCH + column, PITCH, lane);
  __syncthreads();
  return tiles;
}
"""
