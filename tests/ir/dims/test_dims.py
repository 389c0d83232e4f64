import copy
import itertools
import operator
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from piragua.ir import dims
from piragua.ir.dims import Symbol, evaluate, is_nonnegative, substitute
from piragua.ir.errors import ShapeError, UnsupportedError
from piragua.ir.text.dim_json import from_json, to_json

N, M, S = Symbol("n"), Symbol("m"), Symbol("s", signed=True)
n, m, s = N.dim, M.dim, S.dim
LOOPS = [Symbol("i", extent=n), Symbol("j", extent=m), Symbol("k", extent=8)]
i, j, k = (loop.dim for loop in LOOPS)

SYMBOLIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv, "%": operator.mod}
PLAIN = SYMBOLIC | {"min": min, "max": max}
SYMBOLIC |= {"min": dims.minimum, "max": dims.maximum}

divisors = st.sampled_from([2, 3, 4, 8, 16, -2, "n", "m", ("*", "m", 8), ("*", "n", "m"), ("+", "m", 2)])
trees = st.recursive(
    st.sampled_from("ijknms") | st.integers(-9, 16),
    lambda tree: (
        st.tuples(st.sampled_from(["+", "+", "-", "min", "max"]), tree, tree)
        | st.tuples(st.sampled_from(["*", "//", "%"]), tree, divisors)
    ),
    max_leaves=8,
)


def work_out(tree, leaves, functions):
    if isinstance(tree, tuple):
        return functions[tree[0]](*(work_out(branch, leaves, functions) for branch in tree[1:]))
    return leaves.get(tree, tree)


def points():
    for size_n, size_m, signed in [(1, 1, 0), (3, 2, -5), (2, 7, 11), (9, 4, -1)]:
        for position in itertools.product({0, size_n // 2, size_n - 1}, {0, size_m // 2, size_m - 1}, (0, 3, 4, 7)):
            yield dict(zip([N, M, S, *LOOPS], (size_n, size_m, signed, *position), strict=True))


@settings(max_examples=max(settings().max_examples, 1500))
@given(trees)
def test_simplifying_keeps_the_value_and_proofs_are_sound(tree):
    dim = work_out(tree, {symbol.name: symbol.dim for symbol in (N, M, S, *LOOPS)}, SYMBOLIC)
    for point in points():
        expected = work_out(tree, {symbol.name: value for symbol, value in point.items()}, PLAIN)
        assert evaluate(dim, dict(point)) == substitute(dim, point) == expected
        assert expected >= 0 or not is_nonnegative(dim)
        assert expected <= 0 or not is_nonnegative(-dim)
    for atom in dims.atoms_in(dim, nested=True):
        assert not atom.operands or atom.rebuild(*atom.operands) == atom.dim


@pytest.mark.parametrize(
    ("written", "simplest"),
    [
        ((i * m + j) // m, i),
        ((i * m + j) % m, j),
        (((i * m + j) * 8 + k) // (8 * m), i),
        (((i * m + j) * 8 + k) // 8 % m, j),
        ((i * (m + 2) + j + 1) // (m + 2), i),
        (4 * (i // 4) + i % 4, i),
        (i // 4 // 8, i // 32),
        (i % 64 // 8 % 8, i // 8 % 8),
        ((16 * i + k) // 32, i // 2),
        ((63 - 8 * i - k) // 8, 7 - i),
        (((n - 1) // 2 + 1 - 1) // 2 + 1, (n + 3) // 4),
        (n * m * 6 // (2 * m), 3 * n),
        (dims.minimum(n, n + 1), n),
        (dims.maximum(2 * ((n + 1) // 2) - n, 0), 2 * ((n + 1) // 2) - n),
        (dims.broadcast(dims.broadcast(n, m), n, 1), dims.broadcast(m, n)),
        (dims.broadcast(dims.minimum(n, 512), n), n),
        (dims.broadcast(n + 1, n + 2), n + 2),
    ],
    ids=str,
)
def test_simplifies(written, simplest):
    assert written == simplest


def test_negative_numerators_round_down():
    assert [evaluate((3 - k) // 2, {LOOPS[2]: position}) for position in range(8)] == [1, 1, 0, 0, -1, -1, -2, -2]


def test_unknown_dims_are_not_equal_until_proved_so():
    assert n != m
    assert not dims.at_most(n, m)
    with pytest.raises(UnsupportedError, match="only at run time"):
        int(n)
    with pytest.raises(ShapeError, match="2 and 3"):
        evaluate(dims.broadcast(n, m), {N: 2, M: 3})


def test_a_larger_size_may_stretch_to_an_empty_one():
    assert [evaluate(dims.broadcast(n + 1, n), {N: size}) for size in (0, 1)] == [0, 2]


def test_a_copy_of_a_dim_equals_it():
    dim = dims.maximum(i // 3, s) * dims.select(s, n, m) + dims.broadcast(n, m)
    for twin in (copy.deepcopy(dim), pickle.loads(pickle.dumps(dim))):
        assert twin - dim == 0
        assert hash(twin) == hash(dim)
    assert Symbol("i", extent=n) is LOOPS[0] is not Symbol("i", extent=m)


@given(trees, trees)
@settings(max_examples=40)
def test_dims_come_back_from_json_as_they_were(first, second):
    one, other = (
        work_out(tree, {each.name: each.dim for each in (N, M, S, *LOOPS)}, SYMBOLIC) for tree in (first, second)
    )
    content = [one, [dims.select(s, other, dims.broadcast(n, m)), "text"], one]
    assert from_json(to_json(content)) == content
