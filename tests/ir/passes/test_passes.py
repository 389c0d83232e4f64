import numpy as np
import piragua as pg
import pytest
from piragua.ir.dialects.pd_op.maths import exp
from piragua.ir.errors import CompilerError
from piragua.ir.passes.canonicalize.cleanup import drop_dead_ops, merge_duplicates
from piragua.ir.passes.canonicalize.simplification import simplify
from piragua.ir.rewriting import RuleSet
from support import assert_matches_eager, build, feed_of, kernels, library_calls, random


def program_of(body):
    return pg.ir.parse(f'program {{ %x = pd_op.data() {{name = "x", shape = [n, 3, 4]}} {body} }}')


def assert_rewrites(before, after, *passes):
    program = program_of(before)
    for apply in passes:
        apply(program)
    assert str(program) == str(program_of(after))


def test_adjacent_transposes_merge():
    before = """%a = pd_op.transpose(%x) {perm = [1, 0, 2]}
                %b = pd_op.transpose(%a) {perm = [0, 2, 1]}
                pd_op.fetch(%b) {name = "out"}"""
    after = """%b = pd_op.transpose(%x) {perm = [1, 2, 0]}
               pd_op.fetch(%b) {name = "out"}"""
    assert_rewrites(before, after, simplify, drop_dead_ops)


def test_duplicates_merge_but_zeros_of_two_signs_and_prints_do_not():
    kept = """%zero = pd_op.full() {shape = [], value = 0.0}
              %minus_zero = pd_op.full() {shape = [], value = -0.0}
              %p = pd_op.print(%x)
              %q = pd_op.print(%x)
              %a = pd_op.exp(%x)"""
    before, after = f"{kept} %b = pd_op.exp(%x) %c = pd_op.add(%a, %b)", f"{kept} %c = pd_op.add(%a, %a)"
    assert_rewrites(before, after, merge_duplicates)


def test_rules_that_never_settle_are_named():
    endless = RuleSet("endless")

    @endless.rule(exp)
    def again(op, b):
        return b.exp(op.input)

    with pytest.raises(CompilerError, match=r"do not settle on pd_op\.exp.*: again"):
        endless(program_of("%a = pd_op.exp(%x)"))


@pytest.mark.parametrize("use_cinn", [False, True])
def test_shape_arithmetic_runs_no_kernel(use_cinn):
    def function(b, x):
        rows, columns = (b.slice(b.shape64(x), axis, axis + 1, axes=0, decrease_axis=0) for axis in (0, 1))
        return b.reshape(x, b.stack([columns // 2, rows * 2]))

    executor = pg.Executor(build(function, [None, None]), use_cinn=use_cinn)
    assert (kernels(executor), len(library_calls(executor))) == ([], 1)
    assert executor.run(feed_of(random(3, 10)))[0].shape == (5, 6)


def test_parameters_fold_and_a_full_is_never_expanded():
    program = build(lambda b, x: x * b.exp(b.constant(random(1000))) + b.full([1000, 1000], 2), [1000, 1000])
    executor = assert_matches_eager(program, feed_of(random(1000, 1000)))
    assert [weight.shape for weight in executor.kernel_program.weights.values()] == [(1000,)]
    assert not executor.kernel_program.ops_named("pd_op.exp")


@pytest.mark.parametrize(("rows", "columns", "stored"), [(64, 8, [(64, 8)]), (256, 256, [(4, 256), (256,)])])
def test_a_lookup_in_a_parameter_folds_unless_it_grows_very_large(rows, columns, stored):
    def function(b, x):
        return x + b.gather(b.constant(random(4, columns)), b.constant(np.arange(rows) % 4))

    executor = assert_matches_eager(build(function, [rows, columns]), feed_of(random(rows, columns)))
    assert sorted(weight.shape for weight in executor.kernel_program.weights.values()) == stored


def conv(b, x, outputs, taps=3):
    filter = b.constant(random(outputs, x.shape[1], taps, taps) / 10)
    return b.conv2d(x, filter, paddings=[taps // 2] * 2)


FUSIONS = {
    "softmax on a middle axis": (1, lambda b, x: b.softmax(x, 1)),
    "two statistics of one tensor": (1, lambda b, x: [b.mean(x, 0), b.mean(x * x, 0)]),
    "a row's statistic is a result too": (1, lambda b, x: [x - (mean := b.mean(x, -1, keepdim=True)), mean]),
    "views and a concat": (1, lambda b, x: b.exp(b.concat([b.flip(b.transpose(x, [0, 1, 3, 2]), 1), -x], 2))),
    "a reduction of a reshaped transpose": (1, lambda b, x: b.sum(b.flatten(b.transpose(x, [2, 0, 3, 1]), 1, 2), 1)),
    "a whole-tensor reduction and its use": (1, lambda b, x: x / b.sum(x * x)),
    "reductions that need two orders of loops": (2, lambda b, x: x - b.max(x, 2, True) - b.max(x, 3, True)),
    "a matmul with its epilogue": (1, lambda b, x: b.gelu(b.matmul(x, b.constant(random(12, 12))) + 1) + x),
    "a matmul's operand is computed before it": (2, lambda b, x: b.matmul(b.exp(x), b.constant(random(12, 20)))),
    "a convolution writes into the next one's padding": (2, lambda b, x: conv(b, b.relu(conv(b, x, 16, 1)), 8)),
    "convolutions write into a concat": (1, lambda b, x: b.concat([conv(b, x, 16, 1), b.relu(conv(b, x, 8, 1))], 1)),
}


@pytest.mark.parametrize("name", FUSIONS)
def test_fusion(name):
    count, function = FUSIONS[name]
    executor = assert_matches_eager(build(function, [None, 8, 12, 12]), feed_of(random(3, 8, 12, 12)), 1e-4, 1e-4)
    assert (len(kernels(executor)), library_calls(executor)) == (count, [])


def test_feeds_of_unrelated_sizes_still_share_a_kernel():
    program = build(lambda b, x, y, z: [moment := x + y, moment * z], [None], [None], [None])
    executor = pg.Executor(program)
    for sizes in [(50, 50, 50), (1, 1, 50), (50, 1, 1), (1, 50, 50), (1, 0, 1)]:
        assert_matches_eager(
            program, feed_of(*(random(size, seed=n) for n, size in enumerate(sizes))), executor=executor
        )
    assert len(kernels(executor)) == 1


def test_sizes_that_cannot_all_be_equal():
    def function(b, x, y):
        return b.sum(x + b.full([2], 1)) + b.sum(y + b.full([3], 1)) + b.sum(x + y)

    assert_matches_eager(build(function, [None], [None]), feed_of(random(1), random(3)))


def test_tensors_between_convolutions_have_their_channels_last():
    executor = pg.Executor(build(lambda b, x: conv(b, conv(b, conv(b, x, 16, 1), 32, 1), 8, 1), [1, 3, 10, 11]))
    assert [kernel.result.shape[-3:] for kernel in kernels(executor)] == [(10, 11, 16), (10, 11, 32), (8, 10, 11)]


def test_a_widened_half_is_never_stored():
    def function(b, x, bias):
        return b.sum(x, 1), b.sum(x * b.abs(x), 0), x + bias

    executor = pg.Executor(build(function, ([None, 64], "float16"), ([64], "float16")))
    assert {result.dtype.name for kernel in kernels(executor) for result in kernel.results} == {"float16"}
