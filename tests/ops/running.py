"""Runs a few ops on arrays."""

import piragua as pg
import pytest

both_ways = pytest.mark.parametrize("use_cinn", [False, True], ids=["op_by_op", "fused"])


def run(build, *arrays, use_cinn):
    """The values of `build(b, *feeds)`. The first axis of each feed is dynamic."""
    b, feed = pg.ir.Builder(), {f"x{number}": array for number, array in enumerate(arrays)}
    feeds = [b.data(name, [None, *array.shape[1:]], array.dtype) for name, array in feed.items()]
    for number, value in enumerate(build(b, *feeds)):
        b.fetch(value, f"y{number}")
    return pg.Executor(b.program, use_cinn=use_cinn).run(feed)
