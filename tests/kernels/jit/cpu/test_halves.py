"""float16 and bfloat16 in compiled kernels. NumPy and ml_dtypes say what a cast gives."""

import functools
from unittest import mock

import ml_dtypes
import numpy as np
import piragua as pg
import pytest
from piragua.ir.core.types import is_half
from piragua.kernels.jit.loops.lowering import lower
from piragua.kernels.jit.loops.nodes import Apply, Reduce
from piragua.kernels.jit.variants import usual_request
from processors import TARGETS
from support import build, compiled, feed_of, kernels, library_calls, random, run

pytestmark = pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered:RuntimeWarning")


@pytest.fixture(params=[np.float16, ml_dtypes.bfloat16], ids=["float16", "bfloat16"])
def half(request):
    return np.dtype(request.param)


@pytest.fixture(params=TARGETS)
def target(request):
    with mock.patch("piragua.kernels.jit.cpu.processor.host", return_value=TARGETS[request.param]):
        yield


@functools.cache
def every(half):
    return np.arange(2**16, dtype=np.uint16).view(half)


@functools.cache
def ties(half):
    """Halfway between neighbours, the one past the largest included."""
    sizes = np.unique(np.abs(every(half).astype(np.float64)))
    sizes = np.append(sizes[np.isfinite(sizes)], 2.0 ** ml_dtypes.finfo(half).maxexp)
    middles = (sizes[1:] + sizes[:-1]) / 2
    return np.concatenate([middles, -middles])


def hard_floats(half, wide):
    limits = np.finfo(wide)
    extremes = np.array([limits.max, limits.min, limits.smallest_subnormal], wide)
    x = np.concatenate([every(half).astype(wide), ties(half).astype(wide), extremes])
    return np.concatenate([x, np.nextafter(x, wide(np.inf)), np.nextafter(x, wide(-np.inf))])


def assert_same(actual, expected):
    """To the bit, but for which NaN it is."""
    assert actual.dtype == expected.dtype
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(np.signbit(actual) & ~np.isnan(actual), np.signbit(expected) & ~np.isnan(expected))


def fused(function, *arrays):
    """Of an elementwise function, in pieces, so that many elements are in a loop's tail."""
    executor = compiled(function, *arrays)
    assert library_calls(executor) == []
    pieces = zip(*(np.array_split(array, 47) for array in arrays), strict=True)
    return list(map(np.concatenate, zip(*(executor.run(feed_of(*piece)) for piece in pieces), strict=True)))


def test_every_target_widens_exactly_and_rounds_ties_to_even(half, target):
    x, wide = every(half), hard_floats(half, np.float32)
    widened, rounded = fused(lambda b, x, wide: [b.cast(x, "float32"), b.cast(wide, half)], x, wide)
    assert_same(widened, x.astype(np.float32))
    assert_same(rounded, wide.astype(half))


def test_every_half_becomes_other_types(half):
    x, types = every(half), ["float64", "bool", "float16", "bfloat16"]
    for result, name in zip(fused(lambda b, x: [b.cast(x, each) for each in types], x), types, strict=True):
        assert_same(result, x.astype(name))


def test_float64_rounds_once(half):
    x = hard_floats(half, np.float64)
    assert_same(*fused(lambda b, x: b.cast(x, half), x), x.astype(half))


@pytest.mark.parametrize("integer", [np.int16, np.int32, np.int64])
def test_integers_round_once(half, integer):
    limits, middles = np.iinfo(integer), ties(half)
    x = middles[(limits.min < middles) & (middles < limits.max)].astype(integer)
    x = np.concatenate([x - 1, x, x + 1, np.array([limits.min, limits.max], integer)])
    assert_same(*fused(lambda b, x: b.cast(x, half), x), x.astype(half))


def test_halves_become_integers_as_float32_does(half):
    x = every(half)
    for use_cinn in (True, False):
        expected = run(lambda b, x: b.cast(x, "int32"), x.astype(np.float32), use_cinn=False)
        assert_same(run(lambda b, x: b.cast(x, "int32"), x, use_cinn=use_cinn), expected)


def test_each_op_of_a_fused_chain_rounds(half):
    x, y = random(5003, dtype=half), random(5003, dtype=half, seed=1)
    assert_same(*fused(lambda b, x, y: (x * y + x) / y - x, x, y), (x * y + x) / y - x)


def test_a_large_result_has_its_type(half):
    assert_same(run(lambda b, x: b.abs(x), every(half)), np.abs(every(half)))


def test_a_composite_rounds_once(half):
    x = random(37, 50, dtype=half) * half.type(3)
    for function in (lambda b, x: b.softmax(x), lambda b, x: b.gelu(x), lambda b, x: b.mean(x, [1])):
        assert_same(run(function, x), run(function, x.astype(np.float32)).astype(half))


def moves(b, x, index):
    padded = b.cinn.pad(b.transpose(x, [1, 0]), [1, 0], [2, 3], 0.1)
    joined = b.concat([x, b.flip(x, [1]), b.full([x.shape[0], 2], -0.0, x.dtype)], 1)
    return [padded, b.flip(padded, [1]), b.flip(joined, [1]), b.gather(x, index, 0), b.tile(x, [2, 1])]


def nodes_of(executor):
    return [
        node for op in kernels(executor) for nest in usual_request(op).lowered(lower)[0].nests for node in nest.nodes()
    ]


def test_moves_keep_halves_as_they_are(target):
    arrays = random(21, 35, dtype=np.float16), np.array([3, 0, 20, 3])
    executor = compiled(moves, *arrays)
    for result, expected in zip(executor.run(feed_of(*arrays)), run(moves, *arrays, use_cinn=False), strict=True):
        assert_same(result, expected)
    assert np.dtype(np.float32) not in {node.dtype for node in nodes_of(executor)}


def test_a_table_of_halves_is_not_widened(half):
    table = random(1000, 16, dtype=half)
    executor = pg.Executor(build(lambda b, ids: b.exp(b.embedding(ids, b.constant(table))), ([None], "int64")))
    assert [weight.nbytes for weight in executor.kernel_program.weights.values()] == [table.nbytes]


def block(b, x):
    weight, bias = (b.constant(random(*shape, dtype=x.dtype) / x.dtype.type(4)) for shape in [(24, 24), (24,)])
    h = b.gelu(b.matmul(x, weight) + bias)
    return b.softmax(b.where(h > 0, b.matmul(h, weight), x) + x)


def test_halves_fuse_as_float32_does(half):
    def count(function, dtype):
        executor = compiled(function, random(5, 24, dtype=dtype))
        assert library_calls(executor) == []
        return len(kernels(executor))

    assert count(lambda b, x: b.softmax(b.relu(x * x + x)), half) == 1
    assert count(block, half) == count(block, np.float32) + 1  # a contraction's operand is widened beforehand


def by_hand(b, x):
    def body(x):
        return [b.cinn.reduce_sum(b.maximum(x * x, b.cinn.iota(x.shape, 1, x.dtype)), [1])]

    return b.cinn.fusion([x], regions=[b.region([x.type], body)])


@pytest.mark.parametrize("function", [block, by_hand, lambda b, x: b.uniform(x.shape, 0, 1, x.dtype) * x])
def test_loops_compute_nothing_in_halves(half, function):
    nodes = nodes_of(compiled(function, random(5, 24, dtype=half)))
    touching = [node for node in nodes if any(is_half(each.dtype) for each in (node, *node.operands))]
    computing = [node for node in touching if isinstance(node, Apply | Reduce)]
    assert {node.function for node in computing} == {"cast"}
    assert all({node.dtype, node.operands[0].dtype} == {half, np.dtype(np.float32)} for node in computing)
