"""Python's own branches and loops, where the data decides them."""

import math

import numpy as np
import piragua as pg
import pytest
from parity import check_calls
from support import library_calls

VECTORS = [np.array([3.0, -1, 4, -1, 5, 9, -2, 6] * 3), -np.arange(1.0, 25), np.linspace(0.25, 2, 21)]
ON_VECTORS = []


def on_vectors(function):
    ON_VECTORS.append(function)
    return function


@on_vectors
def branches(x):
    if x[0] > 2:
        y = x + 1
    elif (x[0] > 0 and not x[1] > 5) or x[2] == 7:
        y = x[:3]
    else:
        y = x * 2
    return y, -y if 0 < x[0] < 1 else y * 3


@on_vectors
def early_returns(x):
    if x[0] > 0:
        if x[1] < 0:
            return x + 1, "text"
        y = x * 2
    else:
        y = x * 3
    return y - 1, "text"


@on_vectors
def writes_in_branches(x):
    row, box = x[2:], {"total": x[0]}
    if x[0] > 0:
        row[0] = 7
        box["total"] += 1
    else:
        x *= 2
    return row + 0, box


@on_vectors
def short_circuit_guards_an_index(x):
    i = 0
    while i < len(x) and x[i] < 5:
        i += 1
    return i


@on_vectors
def search_with_return(x):
    for i, element in enumerate(x):
        if element > 4:
            return i
    return -1


@on_vectors
def break_continue_and_else(x):
    total = np.float64(0)
    for element in x:
        if element < 0:
            continue
        if element > 8:
            break
        total += element
    else:
        total = -total
    return total


@on_vectors
def jumps_in_an_unrolled_loop(x):
    total = x[0]
    for weight in [1, 2, 3]:
        if x[weight] > 3:
            break
        if x[weight] < -2:
            continue
        total = total * weight + 1
    return total


@on_vectors
def endless_loop_with_break(x):
    while True:
        half = x / 2
        if abs(half).max() < 0.1:
            break
        x = half
    return half


@on_vectors
def endless_loop_with_return(x):
    count = 0
    while True:
        count += 1
        if abs(x).sum() < count:
            return count


@on_vectors
def return_from_nested_loops(x):
    for i in range(len(x)):
        for j in range(i + 1, len(x)):
            if x[i] + x[j] == 8:
                return i, j
    return 0, 0


@on_vectors
def variables_outlive_their_loop(x):
    for i in range(len(x)):
        last = x[: i + 1].sum()
    return i, last


@on_vectors
def a_number_becomes_an_array(x):
    total = 0
    for i in range(20):
        total += x * i
    return total


@on_vectors
def a_total_has_the_type_that_its_loop_leaves(x):
    total = 0
    for element in x:
        total += element
    return x.astype("float32") * total, x / max(x.std(), 1e-8)


@on_vectors
def buffers_trade_places(x):
    other = np.zeros_like(x)
    for _ in range(101):
        other[1:-1] = (x[:-2] + x[2:]) / 2
        x, other = other, x
    return x + 0


@on_vectors
def a_list_grows_in_a_loop(x):
    sums, weights = [], list(range(30))
    for i in range(18):
        sums.append(x[i] * weights[i] + weights[-i])
    return np.array(sums)


@on_vectors
def a_loop_decides_a_python_value(x):
    count = 0
    for i in range(20):
        count += i % 2
    return [x[0]] * count


@on_vectors
def slices_follow_the_index(x):
    y = np.zeros(len(x))
    for i in reversed(range(1, len(x), 2)):
        y[i] = x[:i] @ x[1 : i + 1] + x[max(i - 2, 0) : min(i + 2, len(x))].mean()
        y[i:] += 1
    return y


@on_vectors
def zipped_rows(x):
    for row, weight in zip(table := np.outer(x, x[:2]), x, strict=True):
        row *= weight
    return table


@on_vectors
def the_data_decides_a_range(x):
    total = x[0]
    for i in range(int(abs(x[2])), 1 + (x > 0).sum()):
        total += i / 2
    return total


@on_vectors
def an_array_grows(x):
    while x.sum() < 500 and len(x) < 60:
        x = np.append(x, abs(x[-3:]) * 2)
    return x * 1


@on_vectors
def builtins_of_numbers(x):
    first = float(x[0])
    whole = round(first), int(x[1]), math.floor(x[2] / 3), divmod(int(first), 2)
    return whole, max(x), min(x[0], x[1]), sum(x), any(e > 8 for e in x), math.sqrt(abs(first)), first in (3, 4)


@on_vectors
def branches_in_helpers(x):
    count = 0

    def clipped(value, *, limit=2.0):
        nonlocal count
        if value > limit:
            count += 1
            return np.float64(limit)
        return value

    for i in range(len(x)):
        x[i] = clipped(x[i])
    return count


@on_vectors
def finally_follows_a_return(x):
    try:
        if x[0] > 0:
            return x[0]
    finally:
        x[1] = 0
    return x[2]


@on_vectors
def nested_state(x):
    state = {"sums": [x[0], x[1]], "steps": 0}
    while state["sums"][0] < 50:
        state = {"sums": [abs(state["sums"][0]) * 2, state["sums"][0]], "steps": state["steps"] + 1}
    return state


@on_vectors
def insertion_sort(x):
    for i in range(1, len(x)):
        j = i
        while j > 0 and x[j - 1] > x[j]:
            x[j], x[j - 1] = x[j - 1], x[j]
            j -= 1


@pytest.mark.parametrize("function", ON_VECTORS)
def test_matches_plain_python(function):
    check_calls(function, [(x,) for x in VECTORS])


@pytest.mark.parametrize("function", [writes_in_branches, break_continue_and_else, slices_follow_the_index])
def test_matches_plain_python_when_fused(function):
    check_calls(function, [(x,) for x in VECTORS[:2]], use_cinn=True)


def triangles(a):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[j, :j]) / a[j, j]
        a[i, i + 1 :] -= np.flip(a[i + 1 :, i]).mean() if i < len(a) - 1 else a[0, 0]


def windows(a):
    for i in range(len(a)):
        a[i, 1:-1:2] += a[i : i + 3, 0].max() + np.exp(-abs(a[:i:2, 1:4])).sum(0)[1]
        a[i::-3, 2] = a[i::-3, 1] * a[i : i + 1, 0]


def sparse_rows(a):
    starts, columns = np.cumsum(a[0] > 0), (a[1] > 0).astype(int) * 5
    for i in range(len(a) - 1):
        a[i, 0] = a[2, starts[i] : starts[i + 1]] @ a[3][columns[starts[i] : starts[i + 1]]]


@pytest.mark.parametrize("function", [triangles, windows, sparse_rows])
def test_slices_that_follow_the_index_keep_their_sizes(function):
    matrices = [np.random.default_rng(0).normal(size=(size, size)) + 9 * np.eye(size) for size in (18, 19)]
    for matrix in matrices:
        matrix[-1, -1] = np.inf  # which padding must not spread
    with np.errstate(all="ignore"):
        program = check_calls(function, [(matrix,) for matrix in matrices]).program
    assert program.ops_named("pd_op.while")
    assert not program.ops_named("builtin.read_dims")


def test_a_loop_computes_complex_numbers_as_pairs():
    def escape(c, turn):
        z, counts = np.zeros(c.shape, complex), np.zeros(c.shape, int)
        for step in range(20):
            inside = abs(z) < 2
            counts[inside] = step
            z[inside] = z[inside] ** 2 + c[inside]
            if step % 3:
                turn[step % 2] = (turn @ turn.conj()).sum(0) * 0.1j + z[0, :2].real + 1j
        return z, counts

    line = np.linspace(-1, 1, 5)
    program = check_calls(escape, [(line + 1j * line[:, None], np.eye(2) * (1 + 2j))]).program
    (loop,) = program.ops_named("pd_op.while")
    assert all(result.dtype.kind != "c" for op in loop.walk() for result in op.results)


def test_padding_keeps_the_checks_on_sizes():
    def mismatched(x):
        for i in range(len(x)):
            x[0] += x[:i] @ x[i:]

    with pytest.raises(pg.Error, match="the check that"):
        pg.to_static(mismatched, use_cinn=False)(np.ones(30))


def test_a_mask_that_is_used_twice_needs_no_selection():
    def scale(x):
        x[x > 0] = 1 / x[x > 0]
        x[x < 0] *= 2
        return x[x != 0].mean()

    executor = pg.Executor(check_calls(scale, [(VECTORS[0],)]).program)
    assert library_calls(executor) == []


def test_a_program_does_not_grow_with_the_number_of_trips():
    def smooth(x, steps):
        for _ in range(steps):
            x[1:] += x[:-1] / 64

    short, long = (check_calls(smooth, [(VECTORS[0], steps)]).program for steps in (20, 300))
    assert len(list(short.block.walk())) == len(list(long.block.walk()))
    check_calls(smooth, [(VECTORS[0], steps) for steps in (3, 30, 0, -1, 31)])


def test_an_exception_that_the_data_causes_changes_nothing():
    @pg.to_static(use_cinn=False)
    def normalize(x):
        x -= 1
        if x.sum() == 0:
            raise ZeroDivisionError("nothing to divide by")
        assert x[0] > 0, f"{x[0]} is too small"
        x /= x.sum()

    normalize(x := np.array([2.0, 4.0]))
    assert x.tolist() == [0.25, 0.75]
    for values, kind in [([1.0, 1.0], ZeroDivisionError), ([0.0, 5.0], AssertionError)]:
        with pytest.raises(kind) as caught:
            normalize(x := np.array(values))
        assert isinstance(caught.value, pg.Error)
        assert x.tolist() == values


def factorial(x):
    product = 1
    for i in range(1, len(x) + 1):
        product *= i
    return product


def maybe_the_same_array(x):
    y = x if x[0] > 0 else x * 2
    y[0] = 0


def sets_on_one_path(x):
    if x[0] > 0:
        y = x
    return y


def grows_until_settled(x):
    steps = []
    while x.sum() > 1:
        steps.append(x := x / 2)


def recursion(x):
    return x if x.sum() < 1 else recursion(x / 2)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (factorial, "fits in 64 bits"),
        (lambda x: 1 / float(x[1] + 1), "divided by zero"),
        (lambda x: math.log(x[1]), "math.log"),
        (maybe_the_same_array, r"\.copy\(\)"),
        (sets_on_one_path, "`y` is .* not set"),
        (grows_until_settled, "grows"),
        (recursion, "deeply"),
        (lambda x: x.astype("float32") * max(x.sum(), 0), "type of this result"),
        (lambda x: x if x[0] > 0 else None, "None on another"),
        (lambda x: x if x > 0 else -x, "ambiguous"),
        (lambda x: [each for each in x if each > 0], "mask"),
    ],
)
def test_refusals_name_the_line(function, message):
    with pytest.raises(pg.Error, match=message) as caught:
        pg.to_static(function, use_cinn=False)(VECTORS[0].copy())
    assert __file__ in str(caught.value)
