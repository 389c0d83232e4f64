"""Functions whose branches, loops and lists Paddle's converter writes in ways that no conformance case has.

Each takes some rows, and a small positive count.
"""

import numpy as np
import paddle

_ROWS = np.random.default_rng(0).uniform(-2, 2, (9, 3)).astype("float32")
RUNS = [(_ROWS[:4], np.array(3)), (_ROWS[4:6], np.array(1)), (-_ROWS[2:], np.array(2))]


def set_first_inside_a_branch_of_a_loop(x, count):
    for i in range(count):
        if i + 1 == count:
            last = x * i.astype("float32")
    return last


def set_first_inside_a_loop(x, count):
    for i in range(count):
        row = x[i].astype("float64")
    return row


def return_from_a_loop(x, count):
    for i in range(count):
        if x[i].sum() > 0:
            return x[i]
    return x[0] * 0


def continue_and_break(x, count):
    total = paddle.zeros([3])
    for i in range(paddle.shape(x)[0]):
        if x[i, 0] < 0:
            continue
        total = total + x[i]
        if i > count:
            break
    return total


def total_from_a_python_zero(x, count):
    total = 0.0
    for i in range(count):
        total = total + x[i]
    return total


def total_from_one_element(x, count):
    total = paddle.zeros([1])
    for _ in range(count):
        total = total + x
    return total


def chain_of_branches(x, count):
    if count == 1:
        y, z = x.sum(0), 1
    elif count == 2 and x.max() > 0:
        y, z = x[0], 2
    else:
        y, z = x.flatten(), 3
    return y * z


def switch(x, count):
    return paddle.static.nn.switch_case(count, {1: lambda: x + 1, 3: lambda: x[:1]}, lambda: -x)


def same_condition_twice(x, count):
    flag = count > 1
    if flag:
        x = x * 2
    x = x.tanh()
    if not flag:
        x = x[:1]
    return x


def list_in_a_branch_of_a_loop(x, count):
    rows = [x[0]]
    for i in range(paddle.shape(x)[0]):
        if x[i, 1] > 0:
            rows.append(x[i] * count.astype("float32"))
    return paddle.stack(rows)


def list_sliced(x, count):
    rows = []
    for i in range(count + 2):
        rows.append(x * i.astype("float32"))
    return paddle.concat(rows[1:-1]) + rows[-1][0]


def list_popped(x, count):
    rows = []
    for i in range(count + 1):
        rows.append(x * i.astype("float32"))
    first = rows.pop(0)
    return first, paddle.concat(rows)


def asserted(x, count):
    assert count > 0
    return x[-count] + x[::-1][count]


def for_over_a_tensor(x, count):
    states = x[:1]
    for row in x:
        states = paddle.tanh(states + row)
    return states * count.astype("float32")
