import numpy as np
import piragua as pg
import pytest
from piragua.ir.errors import FeedError, KernelError, NotFoundError
from support import build, feed_of, random


@pytest.fixture(scope="module", params=[True, False], ids=["fused", "eager"])
def use_cinn(request):
    return request.param


@pytest.fixture(scope="module")
def doubler(use_cinn):
    return pg.Executor(build(lambda b, x: x * 2, [None, None]), use_cinn=use_cinn)


class Producer:
    """Speaks DLPack and nothing else."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def misaligned(array):
    view = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    view[...] = array
    return view


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


FORMS = {
    "transposed": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "strided": lambda x: x.repeat(2, 1)[:, ::2],
    "misaligned": misaligned,
    "read-only": read_only,
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "float64": lambda x: x.astype(np.float64),
    "integers": lambda x: x.astype(np.int64),
    "list": np.ndarray.tolist,
    "subclass": np.ma.masked_array,
    "DLPack": Producer,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_feed_acts_as_a_fresh_copy(doubler, form):
    x = np.arange(3 * 37, dtype=np.float32).reshape(3, 37)
    given = FORMS[form](original := x.copy())
    np.testing.assert_array_equal(doubler.run({"x0": given})[0], x * 2, strict=True)
    np.testing.assert_array_equal(original if form == "DLPack" else given, x)


def test_a_broadcast_feed_and_a_scalar(use_cinn):
    executor = pg.Executor(build(lambda b, x, y: x * y, [None, 9], []), use_cinn=use_cinn)
    np.testing.assert_array_equal(
        executor.run(feed_of(np.broadcast_to(np.float32(3), (4, 9)), 2))[0], np.full((4, 9), 6)
    )


GOOD = {"x0": np.ones((2, 3), np.float32), "x1": np.ones(2, np.int32), "x2": np.ones((3, 1), np.float32)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x1": None}, r"feed 'x1' is missing; the program takes x0: f32\[n, x0_1\], x1: i32\[n\]"),
        ({"y": 1}, "there is no feed 'y'; the program takes x0"),
        ({"x0": np.ones(2)}, r"feed 'x0' must be f32\[n, x0_1\], but has shape \[2\]"),
        ({"x2": np.ones((3, 2))}, r"feed 'x2' must be f32\[x2_0, 1\], but has shape \[3, 2\]"),
        ({"x1": [1, 1, 1]}, r"feed 'x1' must be i32\[n\], but has shape \[3\] \(the feeds are 'x0': \[2, 3\]"),
        ({"x2": np.ones((4, 1))}, r"'x2': \[4, 1\].*3 must equal 4\n  in pd_op.matmul at .*test_feeds_and_outputs.py"),
        ({"x1": [1.5, 2]}, "feed 'x1' must be i32.*its elements are float64"),
        ({"x1": [1, 2**31]}, "holds 2147483648, which does not fit"),
        ({"x0": np.full((2, 3), 2**24 + 1)}, "holds 16777217, which does not fit"),
        ({"x0": [[1], [2, 3]]}, "feed 'x0' .* cannot be read as an array"),
        ({"x0": "text"}, "its elements are <U4"),
    ],
)
def test_a_bad_feed_is_named_and_does_no_harm(use_cinn, change, message):
    program = build(lambda b, x, i, w: b.gather(b.matmul(x, w), i), ["n", None], (["n"], "int32"), [None, 1])
    executor = pg.Executor(program, use_cinn=use_cinn)
    with pytest.raises(FeedError, match=message):
        executor.run({name: value for name, value in (GOOD | change).items() if value is not None})
    with pytest.raises(KernelError, match="out of range"):
        executor.run(GOOD | {"x1": [0, 2]})
    np.testing.assert_array_equal(executor.run(GOOD)[0], [[3], [3]])


def test_fetch_names(use_cinn):
    program = build(lambda b, x: [x + 1, x + 2], [1])
    executor, feed = pg.Executor(program, use_cinn=use_cinn), feed_of([0])
    assert executor.run(feed=feed, fetch_list=["out2", "out"]) == [2, 1]
    assert executor.scope["out2@fetch"] == pg.executor.run(program, feed, ["out2"]) == [2]
    with pytest.raises(NotFoundError, match="no fetch 'result'; there are: out, out2"):
        executor.run(feed, ["result"])


@pytest.mark.parametrize("rows", [2, 4000])
def test_outputs_belong_to_the_caller(use_cinn, rows):
    def function(b, x):
        doubled, weight = x * 2, b.constant(random(8))
        return [x, b.reshape(x, [-1]), weight, b.reshape(weight, [2, 4]), doubled, doubled, b.reshape(doubled, [-1])]

    executor, x = pg.Executor(build(function, [None, 8]), use_cinn=use_cinn), random(rows, 8)
    outputs = executor.run(feed_of(x))
    copies = [output.copy() for output in outputs]
    x[...] = 5
    for _ in range(3):
        for later in executor.run(feed_of(x)):
            later[...] = 7
    for number, (output, copy) in enumerate(zip(outputs, copies, strict=True)):
        np.testing.assert_array_equal(output, copy)
        assert not any(np.shares_memory(output, other) for other in [x, *outputs[:number]])


def test_a_view_keeps_a_recycled_output_alive(doubler):
    x = random(500, 100)
    view = doubler.run(feed_of(x))[0][7]
    for _ in range(4):
        doubler.run(feed_of(x + 1))
    np.testing.assert_array_equal(view, x[7] * 2)


def test_an_output_may_come_back_and_one_array_be_fed_twice(use_cinn):
    executor = pg.Executor(build(lambda b, x, y: b.flip(x, 0) + y, [None], [None]), use_cinn=use_cinn)
    x = expected = random(50_000)
    for _ in range(4):
        (x,), expected = executor.run(feed_of(x, x)), expected[::-1] + expected
    np.testing.assert_array_equal(x, expected)
