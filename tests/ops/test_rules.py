"""What shape rules infer and refuse, what decompositions are made of, and what kernels refuse."""

import numpy as np
import piragua as pg
import pytest
from ops.running import both_ways, run
from piragua.ir.errors import KernelError, ShapeError, UnsupportedError
from piragua.ir.passes.decompose.decomposition import decompose


def test_nearest_by_a_whole_scale_is_a_view_of_a_plain_size():
    b = pg.ir.Builder()
    x = b.data("x", ["n", 3, "h", "w"])
    batch, _, height, width = x.shape
    assert b.nearest_interp(x, scale=[2, 3]).shape == (batch, 3, 2 * height, 3 * width)
    decompose(b.program)
    assert {op.name for op in b.program.block.ops} == {"pd_op.data", "cinn_op.reshape", "cinn_op.broadcast"}


@both_ways
@pytest.mark.parametrize(("size", "resized"), [(10, 7), (90, 62)])
def test_a_scaled_size_is_truncated_as_in_paddle(size, resized, use_cinn):
    def build(b, x):
        return [b.linear_interp(b.reshape(x, [1, 1, -1]), scale=[0.7])]

    assert run(build, np.ones(size, np.float32), use_cinn=use_cinn)[0].shape == (1, 1, resized)


def test_the_parts_of_a_shape_are_known_before_the_run():
    b = pg.ir.Builder()
    x = b.data("x", ["n", 3, "h"])
    sizes = b.unbind(b.strided_slice(b.shape64(x), [2], [-4], [-1], [0]))
    assert b.reshape(x, list(sizes)).shape == x.shape[::-1]
    assert not b.program.ops_named("builtin.read_dims")


INDEXED = {
    "gather_nd": lambda b, x, index: b.gather_nd(x, index),
    "index_sample": lambda b, x, index: b.index_sample(x, index),
    "one_hot": lambda b, x, index: b.one_hot(index, 3),
    "cross_entropy_with_softmax": lambda b, x, index: b.cross_entropy_with_softmax(x, index)[1],
    "scatter": lambda b, x, index: b.scatter(x, index, x),
    "scatter_nd_add": lambda b, x, index: b.scatter_nd_add(x, index, x),
    "index_put": lambda b, x, index: b.index_put(x, [index], b.full((), 1, x.dtype)),
    "put_along_axis": lambda b, x, index: b.put_along_axis(x, index, x, 1),
}


@both_ways
@pytest.mark.parametrize(
    ("name", "index"), [*((name, 3) for name in INDEXED), ("gather_nd", -4), ("one_hot", -1), ("scatter", -4)]
)
def test_an_index_out_of_range_raises(name, index, use_cinn):
    with pytest.raises(KernelError, match="out of range"):
        run(lambda *feeds: [INDEXED[name](*feeds)], np.ones((3, 3)), np.array([[0], [index], [1]]), use_cinn=use_cinn)


@pytest.mark.parametrize(
    ("error", "words", "build"),
    [
        (UnsupportedError, "padding_mode", lambda b, x: b.grid_sample(x, x, padding_mode="wrap")),
        (UnsupportedError, "reduce", lambda b, x: b.put_along_axis(x, b.cast(x, "int64"), x, 0, "median")),
        (UnsupportedError, "is_sorted", lambda b, x: b.unique(x, is_sorted=False)),
        (UnsupportedError, "fixed size", lambda b, x: b.unbind(x, 0)),
        (ShapeError, "too short", lambda b, x: b.pad3d(b.unsqueeze(x, 0), [2, 0, 0, 0, 0, 0], "reflect")),
        (ShapeError, "add up", lambda b, x: b.split(x, [1, 1], 1)),
        (ShapeError, "k is at most", lambda b, x: b.topk(x, 3)),
        (ShapeError, "ranks", lambda b, x: b.einsum([x], "ij->j")),
    ],
)
def test_a_refusal_names_its_reason(error, words, build):
    b = pg.ir.Builder()
    with pytest.raises(error, match=words):
        build(b, b.data("x", ["n", 3, 2, 2]))
