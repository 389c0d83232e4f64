"""Moves between a dequantization and a quantization, which are made on the bytes."""

import numpy as np
import piragua as pg
import pytest
from support import build, feed_of, lowered

MOVES = {
    "none": lambda b, x, y: x,
    "pad": lambda b, x, y: b.cinn.pad(x, [1, 0], [0, 2], 0.0),
    "shuffle": lambda b, x, y: b.transpose(b.reshape(b.concat([x, y], 1), [16, 2, 16]), [0, 2, 1]),
    "slice": lambda b, x, y: b.slice(x, starts=[3], ends=[9], axes=[1]),
}


def requantizing(move, dtype, before, after, limits=None):
    """`before` and `after` are a scale and a zero point."""

    def function(b, *stored):
        reals = ((b.cast(each, "float32") - before[1]) * before[0] for each in stored)
        low, high = limits or (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return b.cast(b.clip(b.rint(move(b, *reals) / after[0]) + after[1], low, high), dtype)

    return build(function, ([16, 16], dtype), ([16, 16], dtype))


def assert_same_bytes_as_op_by_op(program, dtype):
    every_byte = np.arange(256).astype(dtype).reshape(16, 16)
    fused, plain = (pg.Executor(program, use_cinn=x).run(feed_of(every_byte, every_byte.T)) for x in (True, False))
    np.testing.assert_array_equal(fused[0], plain[0], strict=True)


def types_in(program, *names):
    return {op.result.dtype.name for name in names for op in lowered(program).ops_named(name)}


@pytest.mark.parametrize(("dtype", "zero"), [("uint8", 0), ("uint8", 121), ("int8", -128)])
@pytest.mark.parametrize("name", MOVES)
def test_with_one_scale_and_zero_point_nothing_is_computed(name, dtype, zero):
    program = requantizing(MOVES[name], dtype, (0.0173, zero), (0.0173, zero))
    assert not types_in(program, "pd_op.rint")
    assert_same_bytes_as_op_by_op(program, dtype)


@pytest.mark.parametrize("after", [(0.0174, 121), (0.0173, 120)])
@pytest.mark.parametrize("name", ["pad", "shuffle"])
def test_with_others_each_part_is_quantized_before_it_is_moved(name, after):
    program = requantizing(MOVES[name], "uint8", (0.0173, 121), after)
    assert types_in(program, "cinn_op.pad", "cinn_op.concat") == {"uint8"}
    assert_same_bytes_as_op_by_op(program, "uint8")


@pytest.mark.parametrize(
    ("move", "scale", "limits"),
    [
        (MOVES["none"], 3e36, None),
        (MOVES["none"], 0.5, (0, 127)),
        (lambda b, x, y: b.cinn.pad(x, [1, 0], [0, 2], 3.0), 0.5, None),
        (lambda b, x, y: b.concat([x, y + 1], 0), 0.5, None),
    ],
    ids=["overflows", "clips", "pads with another number", "joins other floats"],
)
def test_near_misses_keep_their_meaning(move, scale, limits):
    program = requantizing(move, "uint8", (scale, 7), (scale, 7), limits)
    assert types_in(program, "pd_op.rint")
    assert_same_bytes_as_op_by_op(program, "uint8")
