"""What ONNX's node tests leave out: dynamic sizes, older opsets, functions, and the corners of control flow."""

import ml_dtypes
import numpy as np
import piragua as pg
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_files import parsed, written
from support import kernels, library_calls, random


@pytest.fixture
def load(tmp_path):
    return lambda *arguments, **weights: pg.load(written(tmp_path, parsed(*arguments, **weights)))


def run(program, *arrays):
    return pg.Executor(program, use_cinn=False).run(dict(zip(program.feed_names, arrays, strict=True)))


def test_shape_arithmetic_becomes_dims_and_the_rest_fuses(load):
    """The way in which PyTorch exports a view into heads, and an `expand` with a -1."""
    graph = """(float[n, t, 8] x, float[n, 1, 1, 1] mask) => (y) {
        s = Shape(x)
        width = Gather(s, last)
        each = Div(width, two)
        tail = Unsqueeze(each, zero)
        lead = Slice(s, zero, pair)
        shape = Concat <axis = 0> (lead, pair, tail)
        heads = Reshape(x, shape)
        wanted = Concat <axis = 0> (lead, minus, minus)
        rank = Shape(wanted)
        ones = ConstantOfShape <value = int64[1] {1}> (rank)
        marks = Mul(ones, minus)
        is_kept = Equal(wanted, marks)
        target = Where(is_kept, ones, wanted)
        wide = Expand(mask, target)
        total = Add(heads, wide)
        y = Softmax(total)
    }"""
    program = load(graph, last=-1, two=2, zero=[0], pair=[2], minus=[-1])
    executor, x = pg.Executor(program), random(3, 5, 8)
    assert str(program.fetches[0].input.type) == "f32[n, t, 2, 4]"
    assert (len(kernels(executor)), library_calls(executor)) == (1, [])
    weights = np.exp(x.reshape(3, 5, 2, 4))
    (y,) = executor.run({"x": x, "mask": random(3, 1, 1, 1)})
    np.testing.assert_allclose(y, weights / weights.sum(-1, keepdims=True), 1e-5)


@pytest.mark.parametrize(
    ("steps", "factor", "size"),
    [
        ("r = Div(f, k) w = Identity(r)", 2, "(n // 2)"),
        ("r = Div(f, k) w = Ceil(r)", 2, "((n + 1) // 2)"),
        ("r = Mul(f, k) w = Floor(r)", 0.25, "(n // 4)"),
        ("r = Mul(f, k) w = Floor(r)", 3, "3*n"),
        ("r = Mul(f, k) w = Floor(r)", 0.7, None),
    ],
)
def test_sizes_that_pass_through_floats(load, steps, factor, size):
    body = f"s = Shape(x) f = Cast <to = 1> (s) {steps} i = Cast <to = 7> (w) y = ConstantOfShape(i)"
    program = load(f"(float[n] x) => (y) {{ {body} }}", k=np.float32(factor))
    assert bool(program.ops_named("builtin.read_dims")) == (size is None)
    assert size in (None, str(program.fetches[0].input.shape[0]))
    reference = ReferenceEvaluator(parsed(f"(float[n] x) => (y) {{ {body} }}", k=np.float32(factor)))
    for x in map(random, (0, 7, 10, 90)):
        assert run(program, x)[0].shape == reference.run(None, {"x": x})[0].shape


def test_a_squeeze_of_every_axis_fails_where_a_dynamic_size_is_one(load):
    program = load("(float[n, 1, 2] x) => (s) { y = Squeeze(x) z = Neg(y) s = Identity(z) }")
    assert run(program, random(3, 1, 2))[0].shape == (3, 2)
    with pytest.raises(pg.Error, match=r"onnx\.Squeeze"):
        run(program, random(1, 1, 2))


def test_an_op_means_what_it_did_at_the_opset(load):
    x, softmax = random(2, 3, 4), "(float[2, 3, 4] x) => (y) { y = Softmax <axis = 1> (x) }"
    np.testing.assert_allclose(run(load(softmax, 11), x)[0], np.exp(x) / np.exp(x).sum((1, 2), keepdims=True), 1e-5)
    np.testing.assert_allclose(run(load(softmax, 13), x)[0], np.exp(x) / np.exp(x).sum(1, keepdims=True), 1e-5)
    old = """(float[1, 4] x) => (y) {
        a = Slice <starts = [1], ends = [9], axes = [1]> (x)
        b = Pad <pads = [0, 1, 0, 0], value = 9.0> (a)
        c = Clip <max = 3.0> (b)
        d = Upsample <scales = [1.0, 2.0]> (c)
        y = Squeeze <axes = [0]> (d)
    }"""
    assert run(load(old, 7), np.float32([[0, 1, 2, 5]]))[0].tolist() == [3, 3, 1, 1, 2, 2, 3, 3]
    grouped = "(float[1, 4, 1] x) => (y) { y = GroupNormalization <num_groups = 2, epsilon = 0.0> (x, s, s) }"
    (y,) = run(load(grouped, 18, s=np.float32([1, 10])), np.float32([[[0], [2], [0], [2]]]))
    assert y.ravel().tolist() == [0, 2, 0, 20]


def test_a_backward_slice_that_starts_before_the_axis_takes_its_first_element(load):
    program = load("(float[n] x) => (y) { y = Slice(x, s, e, a, k) }", s=[-9], e=[-(2**63)], a=[0], k=[-1])
    assert run(program, np.float32([4, 5]))[0].tolist() == [4]


def test_functions_take_attributes_and_defaults_and_have_their_own_opset(load):
    functions = """
        <domain: "own", opset_import: ["": 11]>
        leak <slope: float = 0.5> (x, low) => (y) { t = LeakyRelu <alpha: float = @slope> (x) y = Clip(t, low) }
        <domain: "own", opset_import: ["own": 1]>
        outer <rate> (x) => (y) { y = own.leak <slope: float = @rate> (x) }
    """
    graph = "(float x) => (a, b, c) { a = own.outer <rate = 0.25> (x) b = own.outer(x) c = own.leak(x, w) }"
    assert run(load(graph, functions=functions, w=np.float32(-1)), np.float32(-8)) == [-2, -4, -1]


def test_a_branch_on_a_fixed_size_is_chosen_while_reading(load):
    graph = """(float[n, 1] x) => (y) {
        s = Shape <start = 1> (x)
        c = Equal(s, one)
        y = If(c) <then_branch = t () => (r) { r = Squeeze(x, one) }, else_branch = e () => (r) { r = Identity(x) }>
    }"""
    program = load(graph, one=[1])
    assert (program.ops_named("pd_op.if"), program.fetches[0].input.rank) == ([], 1)


DOUBLING = """(int64 trips, bool go, float[n] x) => (last, every) {
    last, every = Loop(trips, CONDITION, x) <body = b (int64 i, bool c, float[] v) => (more, next, seen) {
        next = Add(v, v)
        seen = Identity(v)
        top = ReduceMax <keepdims = 0> (next)
        more = Less(top, limit)
    }>
}"""


@pytest.mark.parametrize(
    ("condition", "trips", "go", "count"),
    [("go", 9, True, 3), ("go", 2, True, 2), ("go", 9, False, 0), ('""', 5, False, 5)],
)
def test_a_loop_ends_by_its_count_or_its_condition(load, condition, trips, go, count):
    program, x = load(DOUBLING.replace("CONDITION", condition), limit=np.float32(10)), np.float32([1, 2])
    last, every = run(program, trips, go, x)
    np.testing.assert_array_equal(last, x * 2**count)
    np.testing.assert_array_equal(every, x * 2 ** np.arange(count, dtype=np.float32)[:, None], strict=True)


def test_a_sequence_grows_in_a_loop_that_a_run_counts(load, tmp_path):
    graph = """(int64 trips, float[2] x) => (y, n, z) {
        none = SequenceEmpty()
        all = Loop(trips, "", none) <body = b (int64 i, bool c, seq(float[]) s) => (c, longer) {
            f = Cast <to = 1> (i)
            v = Mul(x, f)
            longer = SequenceInsert(s, v)
        }>
        fewer = SequenceErase(all, first)
        y = ConcatFromSequence <axis = 0> (fewer)
        n = SequenceLength(fewer)
        z = SequenceAt(all, n)
    }"""
    pg.save(load(graph, first=0), tmp_path / "saved.piragua")
    y, n, z = pg.Executor(pg.load(tmp_path / "saved.piragua")).run({"trips": 3, "x": np.float32([1, 3])})
    assert (y.tolist(), n, z.tolist()) == ([1, 3, 2, 6], 2, [2, 6])


def test_a_scan_along_other_axes_and_backwards(load):
    graph = """(float[2] s, float[2, t] x) => (last, sums) {
        last, sums = Scan <num_scan_inputs = 1, scan_input_axes = [-1], scan_input_directions = [1],
            scan_output_axes = [1], scan_output_directions = [1],
            body = b (float[2] a, float[2] e) => (n, n) { n = Add(a, e) }> (s, x)
    }"""
    program = load(graph)
    last, sums = run(program, np.float32([0, 10]), np.float32([[1, 2, 3], [4, 5, 6]]))
    assert (last.tolist(), sums.tolist()) == ([6, 25], [[6, 5, 3], [25, 21, 16]])
    assert run(program, np.float32([0, 10]), random(2, 0))[1].shape == (2, 0)


@pytest.mark.parametrize(
    ("op", "gates", "more"), [("LSTM", 4, ""), ("GRU", 3, ", linear_before_reset = 1"), ("RNN", 1, "")]
)
def test_a_recurrent_layer_is_the_same_by_the_library_and_by_a_loop(load, op, gates, more):
    """A clip that is never reached sends the layer through the loop."""
    weights = {"w": random(2, 3 * gates, 5), "r": random(2, 3 * gates, 3), "b": random(2, 6 * gates)}
    node = f'y, h = {op} <direction = "bidirectional"{more} CLIP> (x, w, r, b, k)'
    graph = f"(float[t, n, 5] x, int32[n] k) => (y, h) {{ {node} }}"
    whole, stepped = (load(graph.replace("CLIP", clip), **weights) for clip in ("", ", clip = 1000.0"))
    assert (len(whole.ops_named("pd_op.rnn")), len(stepped.ops_named("pd_op.while"))) == (2, 2)
    for pair in zip(*(run(each, random(4, 2, 5), np.int32([4, 2])) for each in (whole, stepped)), strict=True):
        np.testing.assert_allclose(*pair, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    "node",
    [
        "y, i = MaxPool <kernel_shape = [2, 3], strides = [2, 2], pads = [1, 0, 0, 1]> (x)",
        "y, i = MaxPool <kernel_shape = [2, 2], dilations = [2, 1], storage_order = 1> (x)",
        "y = MaxPool <kernel_shape = [3, 2], strides = [2, 2], ceil_mode = 1> (x) i = Identity(y)",
        'y = AveragePool <kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_LOWER"> (x) i = Identity(y)',
        "y = LpPool <kernel_shape = [2, 2], strides = [2, 1], p = 3> (x) i = Identity(y)",
        'y = Conv <strides = [2, 3], auto_pad = "SAME_UPPER"> (x, w) i = Identity(y)',
        'y = Resize <mode = "linear"> (x, "", scales) i = Identity(y)',
    ],
)
def test_windows_over_images_of_any_size(load, node):
    graph, weights = (
        f"(float[1, 1, h, v] x) => (y, i) {{ {node} }}",
        {"w": random(2, 1, 3, 3), "scales": np.float32([1, 1, 1.3, 0.5])},
    )
    program, reference = load(graph, **weights), ReferenceEvaluator(parsed(graph, **weights))
    for x in (random(1, 1, 6, 7), random(1, 1, 9, 4)):
        for pair in zip(run(program, x), reference.run(None, {"x": x}), strict=True):
            np.testing.assert_allclose(*pair, 1e-4, 1e-5, strict=True)


def test_weights_of_four_bits_in_blocks(load):
    steps, scales = np.arange(-8, 8).reshape(8, 2), np.float32([[1, 2], [3, 4]])
    graph = """(float[n, 2] x) => (y) {
        t = Transpose(q)
        w = DequantizeLinear <axis = 1, block_size = 4> (t, s)
        y = MatMul(x, w)
    }"""
    (y,) = run(load(graph, q=steps.astype(ml_dtypes.int4), s=scales), np.eye(2, dtype=np.float32))
    np.testing.assert_array_equal(y, steps.T * scales.repeat(4, 1))


def test_a_sum_of_integer_products_is_exact_beyond_float32(load):
    x, y = np.full((1, 4099), 255, np.uint8), np.full((4099, 1), 127, np.int8)
    graph = """(uint8[1, 4099] x) => (p, c) {
        p = MatMulInteger(x, y, one)
        image = Reshape(x, shape)
        filter = Reshape(y, shape)
        c = ConvInteger(image, filter, one)
    }"""
    program = load(graph, y=y, one=np.uint8(2), shape=[1, -1, 1, 1])
    assert [each.item() for each in pg.Executor(program).run({"x": x})] == [253 * 127 * 4099] * 2


def test_random_ops_have_their_distributions_and_a_seed_repeats_them(load):
    graph = """(float[n] p) => (coins, normal, uniform, classes, seeded) {
        coins = Bernoulli(p)
        normal = RandomNormalLike <mean = 3.0, scale = 2.0> (p)
        uniform = RandomUniform <shape = [20000], low = 1.0, high = 2.0> ()
        classes = Multinomial <sample_size = 20000> (logits)
        seeded = RandomUniformLike <seed = 0.0> (p)
    }"""
    executor = pg.Executor(load(graph, logits=np.log(np.float32([[1, 3]]))), use_cinn=False, seed=1)
    first, second = (executor.run({"p": np.full(20000, 0.2, np.float32)}) for _ in range(2))
    np.testing.assert_allclose([*map(np.mean, first), first[1].std()], [0.2, 3, 1.5, 0.75, 0.5, 2], 0.05)
    assert [np.array_equal(*pair) for pair in zip(first, second, strict=True)] == [False] * 4 + [True]


def test_a_loop_that_could_never_end_is_refused(load):
    with pytest.raises(pg.Error, match="never ends"):
        load(DOUBLING.replace("Loop(trips, CONDITION", 'Loop("", ""'), limit=np.float32(10))


def test_a_softmax_of_more_halves_than_a_half_can_count(load):
    (y,) = run(load("(float16[n] x) => (y) { y = Softmax(x) }"), np.zeros(2**17, np.float16))
    assert set(y.tolist()) == {2.0**-17}


def test_boxes_are_pooled_in_their_own_images_whatever_their_order(load):
    program = load("(float[2, 1, 3, 3] x, float[n, 5] r) => (y) { y = MaxRoiPool <pooled_shape = [1, 1]> (x, r) }")
    boxes = np.float32([[1, 0, 0, 1, 0], [0, 0, 0, 0, 2], [1, 1, 1, 2, 2]])
    assert run(program, np.arange(18, dtype=np.float32).reshape(2, 1, 3, 3), boxes)[0].ravel().tolist() == [10, 6, 17]


def test_the_faint_lines_of_a_steady_signal_do_not_cancel_to_zero(load):
    """A vocoder takes `atan(imaginary / real)` of them in each pause, and one 0 / 0 would spoil all its sound."""
    window = np.hanning(21)[:-1].astype(np.float32)
    program = load("(float[n, 20] x) => (y) { y = STFT(x, hop, window) }", hop=5, window=window)
    x = np.repeat(random(3000, 1), 20, 1)
    (spectrum,) = run(program, x)
    exact = np.fft.rfft(x.astype(np.float64) * window)
    np.testing.assert_allclose(spectrum[:, 0, :, 0], exact.real, 1e-5)
    assert spectrum.any(-1).all()


def test_nodes_that_are_saved_before_those_that_they_read(load):
    graph = """(float[2] x, bool c) => (y) {
        y = Add(picked, doubled)
        picked = If(c) <then_branch = a() => (r) { r = Neg(less) }, else_branch = b() => (s) { s = Identity(x) }>
        less = Sub(doubled, x)
        doubled = Add(x, x)
    }"""
    program = load(graph)
    assert [run(program, np.float32([1, 2]), np.array(c))[0].tolist() for c in (True, False)] == [[1, 2], [3, 6]]
