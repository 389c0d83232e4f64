"""`pg.cond` and `pg.while_loop` mean the same at once, op by op and fused."""

import numpy as np
import piragua as pg
import pytest
from support import random

OFFSETS = random(3)


def branch(x):
    return pg.cond(x.sum() > 0, lambda: {"a": x * 2, "b": (1, None)}, lambda: {"a": x[1:], "b": (2, None)})


def captured_in_both_branches(x):
    return pg.cond(x[0] > 0, lambda: x[0] + OFFSETS, lambda: x[1] * OFFSETS) + OFFSETS


def doubling(x):
    return pg.while_loop(lambda n, x: abs(x).max() < 20, lambda n, x: (n + 1, x * 2), [0, x])


def growing(x):
    return pg.while_loop(lambda x: x.shape[0] < 10, lambda x: np.concatenate([x, x * 2]), [x])


def writing_in_a_loop(x):
    def body(i, totals):
        totals[i] = totals[i - 1] + pg.cond(x[i] > 0, lambda: x[i], lambda: -x[i])
        i += 1
        return i, totals

    return pg.while_loop(lambda i, _: i < x.shape[0], body, [1, x])


def pinned_around_a_branch(x):
    return pg.cond(x[0] > 0, lambda: x, lambda: np.ones(len(x), x.dtype)).reshape(-1, 1) * 2


def pinned_around_a_loop(x):
    return pg.while_loop(lambda i, _: i < 2, lambda i, _: (i + 1, np.ones(len(x), x.dtype)), [0, x]), growing(x)


@pytest.mark.parametrize("use_cinn", [False, True])
@pytest.mark.parametrize(
    "function",
    [
        branch,
        captured_in_both_branches,
        doubling,
        growing,
        writing_in_a_loop,
        pinned_around_a_branch,
        pinned_around_a_loop,
    ],
)
def test_static_matches_eager(function, use_cinn):
    static = pg.to_static(function, [pg.InputSpec([None])], use_cinn=use_cinn)
    for x in map(np.float32, ([1, 2, -1], [-1, -2, 0.5], [30, 1])):
        np.testing.assert_equal(static(x), function(x))


def test_eager_answers():
    x = np.float32([1, -2, 3])
    np.testing.assert_equal(doubling(x), [3, x * 8])
    np.testing.assert_equal(writing_in_a_loop(x), [3, [1, 3, 6]])
    np.testing.assert_equal(branch(-x), {"a": [2, -3], "b": (2, None)})
    assert x.tolist() == [1, -2, 3]


def test_print_runs_only_in_the_branch_taken(capsys):
    def function(x):
        pg.cond(x[0] > 0, lambda: [pg.print(x, "positive")].clear())

    static = pg.to_static(function)
    for number in (1, -1, 2):
        static(np.float32([number]))
    assert capsys.readouterr().out == "positive float32[1]: [1.0]\npositive float32[1]: [2.0]\n"


def write_to_outer(x):
    y = x + 1
    pg.cond(x[0] > 0, lambda: y.fill(0))


def leak_from_branch(x):
    leaked = []
    pg.cond(x[0] > 0, lambda: leaked.append(x + 1))
    return leaked


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: pg.cond(x > 0, lambda: x, lambda: x), "one boolean"),
        (lambda x: pg.cond(x[0] > 0, lambda: x, lambda: [x]), "nested alike"),
        (lambda x: pg.cond(x[0] > 0, lambda: x, lambda: x > 0), "element type"),
        (lambda x: pg.while_loop(lambda x: x[0] > 0, lambda x: (x, x), [x]), "nested like"),
        (lambda x: pg.while_loop(lambda x: x[0] > 0, lambda x: x, x), "list or a tuple"),
        (write_to_outer, "from outside"),
        (leak_from_branch, "changes something outside"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(pg.Error, match=message):
        pg.to_static(function)(random(3))
