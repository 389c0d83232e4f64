"""Chains of views, whose indices and dims would otherwise grow without bound."""

import numpy as np
import piragua as pg
import pytest
from piragua.ir import dims
from piragua.ir.core.operations import Block
from piragua.ir.dialects import cinn_op
from piragua.ir.passes.fuse.outlining import outline
from support import assert_matches_eager, build, feed_of, kernels, source_of


def repeated(step, times):
    def function(x):
        for _ in range(times):
            x = step(x)
        return x

    return function


def numbered(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


SHUFFLES = {
    "reversed": (lambda x: x[::-1].T.reshape(x.shape), 12),
    "forty rounds": (lambda x: x.T.reshape(x.shape), 40),
    "with arithmetic": (lambda x: (x + 1)[:, ::-1].T.reshape(x.shape), 9),
    "rolled": (lambda x: np.roll(x.T.reshape(x.shape), 5), 6),
}


@pytest.mark.parametrize("name", SHUFFLES)
@pytest.mark.parametrize("shape", [(35, 33), (7, 5, 11)], ids=str)
def test_shuffles_of_a_fixed_shape(name, shape):
    function = repeated(*SHUFFLES[name])
    np.testing.assert_array_equal(pg.to_static(function)(numbered(*shape)), function(numbered(*shape)))


@pytest.mark.parametrize("spec", [[None, 768], [None, None]], ids=str)
def test_shuffles_of_a_dynamic_shape(spec):
    function = repeated(lambda x: x.T.reshape(-1, x.shape[1]), 5)
    compiled = pg.to_static(function, [pg.InputSpec(spec)])
    for rows in (512, 1, 37):
        np.testing.assert_array_equal(compiled(numbered(rows, 768)), function(numbered(rows, 768)))


@pytest.mark.parametrize("spec", [[35, 33], [None, None]], ids=str)
def test_a_long_chain_in_one_fusion_that_was_made_by_hand(spec):
    def function(b, x):
        with b.inside(Block()) as body:
            y = repeated(lambda y: b.cinn.reshape(b.transpose(b.cinn.reverse(y, 0), [1, 0]), y.shape), 14)(x)
        outline(b, cinn_op.fusion, body.ops, [y], values := {})
        return values[y]

    executor, x = pg.Executor(build(function, spec)), numbered(35, 33)
    assert len(kernels(executor)) == 1
    np.testing.assert_array_equal(executor.run(feed_of(x))[0], repeated(SHUFFLES["reversed"][0], 14)(x))


def test_no_rule_gives_an_index_a_numerator_that_may_not_fit():
    n, m = dims.Symbol("n").dim, dims.Symbol("m").dim
    i, j = dims.Symbol("i", extent=n).dim, dims.Symbol("j", extent=m).dim
    assert ((i // m + j) // n).atom.operands == (i // m + j, n)  # merged, it would be (i + j*m) // (m*n)
    offset = n * (i % 768) + i // 768
    assert (offset // 768).atom.operands == (offset, 768)  # less its multiples of 768, it would be n*i + i // 768
    assert (n // 2 + m) // 3 == (n + 2 * m) // 6  # sizes are worked out exactly


SLICES = {
    "stencil": lambda x: (x[:-2] + x[1:-1] + x[2:]) / 4,
    "differences": np.diff,
    "every other, padded": lambda x: np.pad(x[1::2], 3),
    "both ends": lambda x: np.concatenate([x[:40], x[-3:]])[1:],
    "by its own length": lambda x: x[: len(x) - 1] if len(x) > 5 else x,
}


@pytest.mark.parametrize("name", SLICES)
def test_repeated_slices_of_a_dynamic_axis(name):
    function = repeated(SLICES[name], 16)
    compiled = pg.to_static(function, [pg.InputSpec([None], "float64")])
    for size in (100, 41, 3):
        x = np.arange(size, dtype=float) ** 2
        np.testing.assert_array_equal(compiled(x), function(x))


def test_repeated_reshapes_to_sizes_that_are_fed():
    def function(b, x, sizes):
        first, second = (b.slice(sizes, number, number + 1, axes=0) for number in range(2))
        for _ in range(8):
            x = b.reshape(b.tanh(b.reshape(x, [0, -1, first, second, 2])), [0, second, -1])
        return x

    program, x = build(function, [None, None, 12], ([2], "int64")), numbered(2, 5, 12) / 100
    for executor in (pg.Executor(program), pg.Executor(pg.ir.parse(str(program)), use_cinn=False)):
        for sizes in ([2, 3], [1, 5]):
            expected = repeated(np.tanh, 8)(x).reshape(2, sizes[1], -1)
            np.testing.assert_allclose(executor.run(feed_of(x, np.array(sizes)))[0], expected, 1e-5, strict=True)


def test_one_element_of_a_long_chain_of_a_dynamic_shape():
    def function(x):
        return repeated(lambda x: x.T.reshape(x.shape), 8)(np.pad(x, 8))[7, 1, 12]

    compiled = pg.to_static(function, [pg.InputSpec([5, None, 3])])
    for size in (4, 9):
        assert compiled(numbered(5, size, 3) + 1) == function(numbered(5, size, 3) + 1)


def test_code_does_not_multiply_with_each_round_of_pads():
    """Each pad tests the index, and what several of them read is computed anew behind each test."""

    def function(b, *xs):
        for _ in range(7):
            padded = [b.cinn.pad(x, [0], [1]) for x in xs]
            xs = [x - y for x, y in zip(padded, padded[1:] + padded[:1], strict=True)]
        return xs[0]

    program, arrays = build(function, *[[6]] * 4), [numbered(6) ** power for power in range(4)]
    assert source_of(program, "cpu").count("\n") < 10_000
    assert_matches_eager(program, feed_of(*arrays), 0, 0)
