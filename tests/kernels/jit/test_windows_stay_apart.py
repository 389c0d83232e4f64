"""An output of a convolution depends only on what the op reads for it."""

import numpy as np
import piragua as pg
import pytest
from support import build, feed_of, random

FILLS = [-9999, 1e6, np.inf, np.nan]
CONVOLUTIONS = {
    "3 taps": lambda b, x: b.conv2d(x, b.constant(random(64, 64, 3, 3)), paddings=[1, 1]),
    "5 taps": lambda b, x: b.conv2d(x, b.constant(random(64, 64, 1, 5))),
    "transposed, 3 by 2": lambda b, x: b.conv2d_transpose(x, b.constant(random(64, 8, 3, 3)), strides=[2, 2]),
    "transposed, 5 by 3": lambda b, x: b.conv2d_transpose(x, b.constant(random(64, 8, 2, 5)), (), [3, 3], [0, 1]),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_part_of_an_image_changes_only_the_outputs_that_read_it(name):
    program, x = build(CONVOLUTIONS[name], [1, 64, 32, 32]), random(1, 64, 32, 32)
    executor, masked = pg.Executor(program), x.copy()
    masked[..., :13] = np.nan
    is_apart = ~np.isnan(pg.Executor(program, use_cinn=False).run(feed_of(masked))[0])
    assert 0.4 < is_apart.mean() < 0.8
    for fill in FILLS:
        masked[..., :13] = fill
        np.testing.assert_array_equal(*(executor.run(feed_of(each))[0][is_apart] for each in (masked, x)))


def test_an_infinite_weight_of_a_transposed_convolution_reaches_only_its_own_outputs():
    filter = np.ones((1, 1, 4, 4), np.float32)
    filter[..., 0, 0] = np.inf
    program = build(lambda b, x: b.conv2d_transpose(x, b.constant(filter), strides=[2, 2]), [1, 1, 3, 3])
    (result,) = pg.Executor(program).run(feed_of(np.ones((1, 1, 3, 3), np.float32)))
    assert (np.isinf(result).sum(), np.isnan(result).sum()) == (9, 0)
