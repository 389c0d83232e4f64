# The memory-bound parts of a transformer layer: a residual layer norm, a gated activation and a softmax.
program {
  %x = pd_op.data() {name = "x", shape = [rows, 768]}
  %residual = pd_op.data() {name = "residual", shape = [rows, 768]}
  %gain = pd_op.data() {name = "gain", shape = [768]}
  %bias = pd_op.data() {name = "bias", shape = [768]}

  %sum = pd_op.add(%x, %residual)
  %normal = pd_op.layer_norm(%sum, %gain, %bias) {begin_norm_axis = 1}
  pd_op.fetch(%normal) {name = "hidden"}

  %gate = pd_op.slice(%normal) {starts = [0], ends = [384], axes = [1]}
  %signal = pd_op.slice(%normal) {starts = [384], ends = [768], axes = [1]}
  %opened = pd_op.silu(%gate)
  %scores = pd_op.multiply(%opened, %signal)
  %weights = pd_op.softmax(%scores) {axis = -1}
  pd_op.fetch(%weights) {name = "weights"}
}
