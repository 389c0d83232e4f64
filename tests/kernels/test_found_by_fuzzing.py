"""Programs that the long run has found to fail, reduced."""

import numpy as np
import piragua as pg
from support import build, feed_of


def whole(*shape):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(np.float32)


def test_the_last_block_of_a_long_product_stops_at_its_end():
    executor = pg.Executor(build(lambda b, x, y: b.matmul(x, y) + x, [3, "n"], ["n", "m"]))
    for depth in (2, 1, 8192, 20001):
        x, y = whole(3, depth + 8192), whole(depth + 8192, 1)  # what lies past the end must not count
        x, y = x.ravel()[: 3 * depth].reshape(3, depth), y[:depth]
        np.testing.assert_array_equal(executor.run(feed_of(x, y))[0], x @ y + x, strict=True)
