# All of the syntax of format version 1. This file and those beside it are never changed.
format 1
program {
  %x = pd_op.data() {name = "图 \"x\"\n\u00e9", shape = [n, 4]} : f32[n, 4]
  %pairs = pd_op.data() {name = "pairs", shape = [2*n, max], dtype = "int32"} : i32[2*n, max] from "pd_op.data at net.py:7"
  %flag = data() {name = "flag", shape = [], dtype = "bool"}

  # A weight of each element type, one with no axes and one with no elements.
  %w = builtin.parameter() {name = "w", shape = [4, 2], dtype = "float32"} : f32[4, 2]
  %bool = builtin.parameter() {name = "bool", shape = [2], dtype = "bool"} : bool[2]
  %u8 = builtin.parameter() {name = "u8", shape = [2], dtype = "uint8"} : u8[2]
  %i8 = builtin.parameter() {name = "i8", shape = [2], dtype = "int8"} : i8[2]
  %i16 = builtin.parameter() {name = "i16", shape = [2], dtype = "int16"} : i16[2]
  %i32 = builtin.parameter() {name = "__metadata__", shape = [2], dtype = "int32"} : i32[2]
  %i64 = builtin.parameter() {name = "flag@feed", shape = [2], dtype = "int64"} : i64[2]
  %f16 = builtin.parameter() {name = "f16", shape = [2], dtype = "float16"} : f16[2]
  %bf16 = builtin.parameter() {name = "bf16", shape = [2], dtype = "bfloat16"} : bf16[2]
  %f64 = builtin.parameter() {name = "f64", shape = [], dtype = "float64"} : f64[]
  %empty = builtin.parameter() {name = "empty", shape = [0, 4], dtype = "float32"} : f32[0, 4]
  %0 = pd_op.cast(%bool) {dtype = "float64"}
  %1 = pd_op.cast(%u8) {dtype = "float64"}
  %2 = pd_op.cast(%i8) {dtype = "float64"}
  %3 = pd_op.cast(%i16) {dtype = "float64"}
  %4 = pd_op.cast(%i32) {dtype = "float64"}
  %5 = pd_op.cast(%i64) {dtype = "float64"}
  %6 = pd_op.cast(%f16) {dtype = "float64"}
  %7 = pd_op.cast(%bf16) {dtype = "float64"}
  %8 = cinn_op.broadcast(%f64) {shape = [2]}
  %weights = pd_op.concat([%0, %1, %2, %3, %4, %5, %6, %7, %8]) {axis = 0} : f64[18]
  pd_op.fetch(%weights) {name = "weights"}

  # Numbers and dims.
  %numbers = pd_op.assign_value() {shape = [9], dtype = "float64", values = [1, -2.5, 1e-320, 1.5e+22, -0.0, inf, -inf, nan, true]}
  pd_op.fetch(%numbers) {name = "numbers"}
  %dims = pd_op.full_int_array() {value = [n*max - 1, -n + 10, ((n + 2) // 2), min(n, 2), max(n, max, 4), broadcast(n, 1), select(n - 4, 7, 9), 9223372036854775807]}
  pd_op.fetch(%dims) {name = "dims"}

  # Defaults, an absent operand, a list of results, a place.
  %product = pd_op.matmul(%x, %w) {transpose_y = false} : f32[n, 2]
  %kept = pd_op.dropout(%product, none)
  %left, %right = pd_op.split(%kept) {sections = [1, -1], axis = 1} : f32[n, 1], f32[n, 1]
  %ten = pd_op.full() {shape = [], value = 10, place = "cpu"} : f32[]
  %scaled = pd_op.multiply(%left, %ten)
  %sum = pd_op.add(%scaled, %right)
  %largest = cinn_op.reduce_max(%sum) {axis = [1]} : f32[n]
  pd_op.fetch(%largest) {name = "product"}

  # Dims that a run reveals.
  %total = pd_op.sum(%pairs) {dtype = "int64"}
  %read = builtin.read_dims(%total) binds($count) : i64[]
  %counted = pd_op.arange() {start = 0, end = $count} : i64[max($count, 0)]
  pd_op.fetch(%counted) {name = "counted"}
  %chosen = pd_op.if(%flag) binds(rows) : f32[rows, 4] region() {
    cf.yield([%x])
  } region() {
    cf.yield([%empty])
  }
  pd_op.fetch(%chosen) {name = "chosen"}

  # A loop that grows a tensor, and writes a tensor array.
  %array = pd_op.create_array() : array<>
  %first = pd_op.full() {shape = [1], value = 0, dtype = "int64"}
  %grown, %history = pd_op.while(%flag, [%largest, %array]) binds(length) : f32[length], array<f32[?]> region(%now: f32[length], %before: array<f32[?]>) {
    %next = pd_op.concat([%now, %now]) {axis = 0} : f32[2*length]
    %end = pd_op.array_length(%before)
    %after = pd_op.array_write(%before, %next, %end)
    %again = pd_op.equal(%end, %first)
    cf.yield([%again, %next, %after])
  }
  %earliest = pd_op.array_read(%history, %first) binds(earliest) : f32[earliest]
  pd_op.fetch(%grown) {name = "grown"}
  pd_op.fetch(%earliest) {name = "earliest"}

  # State, and a draw that follows from the recorded seed.
  builtin.set_variable(%ten) {name = "state"}
  %state = builtin.get_variable() {name = "state", shape = []} : f32[]
  pd_op.fetch(%state) {name = "state"}
  %drawn = pd_op.randint() {shape = [4], low = 0, high = 1000000} : i64[4]
  pd_op.fetch(%drawn) {name = "drawn"}
}
