"""The part of an attention's kernel that is the same for all."""

ATTENTION_TEMPLATE = r"""
// Attention. A block is 16 by 16 threads. Each has four queries, and every sixteenth key or column of a tile.

template <int LENGTH, typename Read> DEVICE void fetch_lines(f32* tile, Index first, Read read) {
#pragma unroll 4
  for (int at = threadIdx.x; at < 64 * LENGTH; at += 256) {
    store<1>(tile, at / LENGTH * (LENGTH + 4) + at % LENGTH, {{read(first + at / LENGTH, at % LENGTH)}});
  }
}

template <int DEPTH> DEVICE void multiply_lines(f32 (&totals)[4][4], const f32* queries, const f32* keys) {
#pragma unroll 2
  for (int depth = 0; depth < DEPTH; depth += 4) {
    Pack<f32, 4> x[4], y[4];
#pragma unroll
    for (int line = 0; line < 4; ++line) {
      x[line] = load<4>(queries, line * (DEPTH + 4) + depth);
      y[line] = load<4>(keys, 16 * line * (DEPTH + 4) + depth);
    }
#pragma unroll
    for (int at = 0; at < 64; ++at) {
      f32& total = totals[at / 4 % 4][at % 4];
      total = fmaf(x[at / 4 % 4].at[at / 16], y[at % 4].at[at / 16], total);
    }
  }
}

template <int WIDTH> DEVICE void weigh_lines(f32 (&totals)[4][WIDTH / 16], const f32* weights, const f32* values) {
#pragma unroll 2
  for (int key = 0; key < 64; key += 4) {
    Pack<f32, 4> x[4];
#pragma unroll
    for (int row = 0; row < 4; ++row) x[row] = load<4>(weights, row * 68 + key);
#pragma unroll
    for (int at = 0; at < WIDTH / 4; ++at) {
      const f32 y = load<1>(values, (key + at % 4) * (WIDTH + 4) + at / 4 * 16).at[0];
#pragma unroll
      for (int row = 0; row < 4; ++row) totals[row][at / 4] = fmaf(x[row].at[at % 4], y, totals[row][at / 4]);
    }
  }
}

// A row's base is its largest score so far, but finite, so that a tile which is all masked out adds nothing.
template <int DEPTH, int WIDTH, typename Query, typename Key, typename Value, typename Score, typename Write>
DEVICE void attend(Index top, Index count, Query query, Key key, Value value, Score score, Write write) {
  constexpr f32 LARGEST = 0x1.fffffep127f;
  const auto larger = [](f32 x, f32 y) { return maximum(x, y); };
  const auto add = [](f32 x, f32 y) { return x + y; };
  const int down = threadIdx.x / 16 * 4, across = threadIdx.x % 16;
  f32* const queries = (f32*)dynamic_shared();
  f32* const keys = queries + 64 * (DEPTH + 4);
  f32* const values = keys + 64 * (DEPTH + 4);
  f32* const weights = values + 64 * (WIDTH + 4) + down * 68;
  f32 bases[4] = {-LARGEST, -LARGEST, -LARGEST, -LARGEST}, sums[4] = {}, totals[4][WIDTH / 16] = {};
  fetch_lines<DEPTH>(queries, top, query);
#pragma unroll 1
  for (Index first = 0; first < count; first += 64) {
    fetch_lines<DEPTH>(keys, first, key);
    fetch_lines<WIDTH>(values, first, value);
    __syncthreads();
    f32 scores[4][4] = {}, factors[4], parts[4][WIDTH / 16] = {};
    multiply_lines<DEPTH>(scores, queries + down * (DEPTH + 4), keys + across * (DEPTH + 4));
#pragma unroll
    for (int row = 0; row < 4; ++row) {
      f32 base = bases[row], sum = 0;
#pragma unroll
      for (int at = 0; at < 4; ++at) {
        scores[row][at] = score(top + down + row, first + across + 16 * at, scores[row][at]);
        base = larger(base, scores[row][at]);
      }
      base = minimum(combine<256>(base, 1, 16, larger), LARGEST);
#pragma unroll
      for (int at = 0; at < 4; ++at) {
        const f32 weight = expf(scores[row][at] - base);
        store<1>(weights, row * 68 + across + 16 * at, {{weight}});
        sum += weight;
      }
      factors[row] = expf(bases[row] - base);
      sums[row] = sums[row] * factors[row] + sum;
      bases[row] = base;
    }
    __syncthreads();
    weigh_lines<WIDTH>(parts, weights, values + across);
#pragma unroll
    for (int at = 0; at < WIDTH / 4; ++at) {
      totals[at % 4][at / 4] = fmaf(totals[at % 4][at / 4], factors[at % 4], parts[at % 4][at / 4]);
    }
    __syncthreads();
  }
#pragma unroll
  for (int row = 0; row < 4; ++row) {
    const f32 sum = combine<256>(sums[row], 1, 16, add);
#pragma unroll
    for (int at = 0; at < WIDTH / 16; ++at) write(top + down + row, across + 16 * at, totals[row][at] / sum);
  }
}
"""
