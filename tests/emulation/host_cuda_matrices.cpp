// A warp's matrix instructions, with the layouts of fragments that the PTX manual gives. Follows host_cuda.cpp.

namespace {

unsigned lane_of_thread() { return (running - fibers) % WARP; }

double element(char type, unsigned bits, int position) {
  if (type == 's') return (signed char)(bits >> 8 * position);
  if (type == 'u') return (unsigned char)(bits >> 8 * position);
  const unsigned short half = bits >> 16 * position;
  return type == 'h' ? (float)__builtin_bit_cast(_Float16, half) : __builtin_bit_cast(float, (unsigned)half << 16);
}

}  // namespace

// Lanes 8i to 8i + 7 point to the rows of matrix i. Of each matrix a lane gets two 16-bit elements of row lane / 4, or if
// it is transposed, of that column.
extern "C" void host_cuda_ldmatrix(unsigned* registers, const void* row, bool is_transposed) {
  const auto rows = (const unsigned short* const(*)[EXCHANGED_BYTES / 8])host_cuda_exchange(~0u, &row, sizeof row, -1);
  if (!is_shared(row)) fail("ldmatrix reads shared memory only");
  host_cuda_access(row, 16, 16, false);
  const unsigned group = lane_of_thread() / 4, first = lane_of_thread() % 4 * 2;
  for (int matrix = 0; matrix < 4; ++matrix) {
    const auto at = [&](int place) { return is_transposed ? rows[8 * matrix + place][0][group] : rows[8 * matrix + group][0][place]; };
    registers[matrix] = at(first) | (unsigned)at(first + 1) << 16;
  }
}

// m16n8k16 of halves or m16n8k32 of bytes. Lane 4g + t holds, in a register, the t-th quarter of a half of the depth: of
// rows g and g + 8 on the left, and of column g on the right. Its totals are of those rows, and columns 2t and 2t + 1.
extern "C" void host_cuda_mma(char type, void* totals, const unsigned* left, unsigned right0, unsigned right1) {
  const unsigned own[6] = {left[0], left[1], left[2], left[3], right0, right1};
  const auto lanes = (const unsigned(*)[EXCHANGED_BYTES / 4])host_cuda_exchange(~0u, own, sizeof own, -2);
  const bool is_whole = type == 's' || type == 'u';
  for (int number = 0; number < 4; ++number) {
    const unsigned row = lane_of_thread() / 4, column = lane_of_thread() % 4 * 2 + number % 2;
    double sum = 0;
    for (int eighth = 0; eighth < 8; ++eighth) {
      const unsigned x = lanes[4 * row + eighth % 4][eighth / 4 * 2 + number / 2];
      const unsigned y = lanes[4 * column + eighth % 4][4 + eighth / 4];
      for (int at = 0; at < (is_whole ? 4 : 2); ++at) sum += element(type, x, at) * element(type, y, at);
    }
    if (is_whole) ((unsigned*)totals)[number] += (int)sum; else ((float*)totals)[number] += sum;
  }
}
