"""The library kernels give on CuPy what they give on NumPy."""

import itertools
import math

import emulation
import numpy as np
import piragua as pg
import pytest
from ops.cases import CONFORMANCE, ORACLE
from piragua.executor.run import steps
from piragua.ir.core.definition import Trait
from piragua.ir.core.operations import Value, map_leaves
from piragua.ir.core.types import TensorType, element_type, kind_of
from piragua.ir.errors import KernelError
from piragua.kernels.library import run_kernel, runs_on_cupy
from piragua.kernels.library.registry import KERNELS
from support import random

NAN, INF = math.nan, math.inf
FLOATS = [0.0, -0.0, 0.1, 1.0, -1.0, 2.5, -7.3, 1e30, -1e-30, INF, -INF, NAN]
HOST_ONLY = """builtin.host_call builtin.host_effect builtin.read_dims pd_op.accuracy_check pd_op.accuracy_check_copy
    pd_op.distribute_fpn_proposals pd_op.generate_proposals
    pd_op.matrix_nms pd_op.multiclass_nms3 pd_op.multinomial pd_op.print pd_op.unique"""
HOST_ONLY += """ pd_op.bincount pd_op.cholesky pd_op.det pd_op.eigh pd_op.eigvalsh pd_op.erfinv pd_op.histogram
    pd_op.inverse pd_op.mode pd_op.nms pd_op.qr pd_op.roi_pool pd_op.slogdet pd_op.slogdet_v2 pd_op.solve pd_op.svd
    pd_op.unique_consecutive pd_op.viterbi_decode"""
X = random(3, 4)
# Primitives, draws, and what the builder works out by itself: no saved program runs these kernels.
UNSAVED = [
    *((name, (X * 5,), {}) for name in ("rint", "shape", "shape64", "numel")),
    *((f"cinn_op.reduce_{name}", (X,), {"axis": (0,)}) for name in ("sum", "prod", "max", "min")),
    ("cinn_op.scale", (X,), {"scale": 2, "bias": 1}),
    ("cinn_op.pad", (X,), {"before": (1, 0), "after": (0, 2), "value": 7}),
    ("cinn_op.windows", (X[::-1],), {"axes": (1, 0), "sizes": (2, 2), "steps": (1, 2), "dilations": (2, 1)}),
    ("cinn_op.iota", (), {"shape": (2, 3), "axis": 1}),
    ("cinn_op.gather", (X, (np.array([3, -1, 0]),)), {"axis": 1}),
    ("cinn_op.contract", (X, X), {"equation": "ik,jk->ij"}),
    ("cinn_op.logical_right_shift", (np.array([-1, 5]), np.array([3, 65])), {}),
    ("cinn_op.slice", (X,), {"starts": (1, 0), "steps": (1, 2), "shape": (2, 2)}),
    ("cinn_op.concat", ((X, X),), {"axis": 1}),
    ("cinn_op.reshape", (X.T,), {"shape": (12,)}),
    ("cinn_op.broadcast", (X[:1],), {"shape": (5, 4)}),
    ("cinn_op.reverse", (X,), {"axis": (1,)}),
    ("cinn_op.running_sum", (X,), {"axis": 1}),
    ("cinn_op.scatter", (X, (np.array([2, -1, 0]),), X[:, 1:] * 2), {"axis": 1, "reduce": "amax"}),
    ("cinn_op.isclose", (X, X.round()), {"atol": 0.25}),
    ("cinn_op.pool2d", (X[None, None],), {"kernel_size": (2, 2), "strides": (1, 2), "pooling_type": "avg"}),
    ("cinn_op.uniform_random", (np.array(7),), {"shape": (9,)}),
    ("builtin.random_key", (), {}),
    ("interp_by_scale", (X[None, None], np.float32([1.5])), {"interp_method": "bilinear"}),
    ("builtin.name_dims", (X,), {"axes": (0,)}),
    ("uniform", (), {"shape": (9,)}),
    ("gaussian", (), {"shape": (9,)}),
    ("randint", (), {"shape": (9,), "low": 0, "high": 99}),
    ("dropout", (X,), {"is_test": False}),
    ("is_empty", (X,), {}),
    ("empty", (), {"shape": (2, 3)}),
]


def test_few_ops_have_no_gpu_kernel():
    assert sorted(op.name for op in KERNELS if not runs_on_cupy(op)) == sorted(HOST_ONLY.split())


def on_device(cupy, definition, operands, attributes, result):
    """Like `run_kernel`, from the host and back. A result that is not on the device has no `get`."""
    results = run_kernel(definition, map_leaves(cupy.asarray, operands), attributes, result, cupy)
    return list(map_leaves(lambda array: array.get(), results))


@pytest.fixture
def kernels_on_device(cupy, monkeypatch):
    """The CPU's executor calls every kernel that it can on the device, though the GPU's would keep the small ones."""
    seen = set()

    def run(definition, operands, attributes, result, xp=np):
        if not runs_on_cupy(definition):
            return run_kernel(definition, operands, attributes, result)
        seen.add(definition)
        return on_device(cupy, definition, operands, attributes, result)

    monkeypatch.setattr(steps, "run_kernel", run)
    return seen


def test_every_gpu_kernel_is_right(cupy, kernels_on_device, tmp_path):
    for number, case in enumerate(CONFORMANCE + ORACLE):
        (folder := tmp_path / str(number)).mkdir()
        *_, (feed, expected) = case.runs()
        try:
            case.compare(pg.Executor(case.load(folder), use_cinn=False).run(feed), expected)
        except Exception as error:
            raise AssertionError(f"in {case}") from error
    for name, operands, attributes in UNSAVED:
        kernels_on_device.add(assert_same(cupy, name, *operands, rtol=1e-5, **attributes))
    assert [op for op in KERNELS if runs_on_cupy(op) and op not in kernels_on_device] == []


def prepared(name, operands, attributes):
    b = pg.ir.Builder()
    b.create(name, *map_leaves(lambda x: Value(TensorType(x.shape, x.dtype), b), operands), **attributes)
    op = b.block.ops[-1]
    key = (np.asarray(-123456789123456789),) if op.has(Trait.RANDOM) else ()
    return op.definition, (*operands, *op.arguments[len(operands) :], *key), op.attributes, op.results[0].type


def assert_same(cupy, name, *operands, rtol=0.0, **attributes):
    """Returns the op that ran. Zeros must agree in sign too."""
    call = prepared(name, operands, attributes)
    for actual, expected in zip(on_device(cupy, *call), run_kernel(*call), strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if kind_of(expected.dtype) != "f":
            np.testing.assert_array_equal(actual, expected)
            continue
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        np.testing.assert_allclose(actual, expected, rtol, atol=rtol)
        np.testing.assert_array_equal(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))
    return call[0]


def pairs(first, second, dtype):
    return np.array(list(itertools.product(first, second)), dtype).T


@pytest.mark.parametrize("name", ["floor_divide", "remainder"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floats_divide_as_in_python(cupy, name, dtype):
    assert_same(cupy, name, *pairs(FLOATS, FLOATS, dtype))
    assert_same(cupy, name, *(random(2, 500) * [[1000], [1]]).astype(dtype))


@pytest.mark.parametrize("name", ["divide", "floor_divide", "remainder"])
def test_integers_divide_exactly(cupy, name):
    x, y = pairs([0, 7, -7, 2**60 + 1, -(2**60) - 1, -(2**63)], [1, 2, -2, 3, 2**55 + 1], "int64")
    assert_same(cupy, name, x, y)
    with pytest.raises(KernelError, match="by zero"):
        on_device(cupy, *prepared(name, (y, x), {}))


def test_integer_division_truncates(cupy):
    x, y = pairs([7, -7, 6, -1, -(2**63), 2**60 + 1], [2, -2, 3], "int64")
    expected = [abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) for a, b in np.c_[x, y].tolist()]
    assert on_device(cupy, *prepared("divide", (x, y), {}))[0].tolist() == expected


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64"])
def test_shifts_by_any_count(cupy, dtype):
    x, y = pairs([1, 77, -77], [0, 3, 7, 8, 31, 32, 63, 64, 100, -1], "int64").astype(dtype)
    for name, expected in (("bitwise_left_shift", x << y), ("bitwise_right_shift", x >> y)):
        np.testing.assert_array_equal(on_device(cupy, *prepared(name, (x, y), {}))[0], expected, strict=True)
    assert_same(cupy, "bitwise_right_shift", x, y, is_arithmetic=False)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "int64", "float16", "bfloat16"])
def test_casts_of_floats_that_do_not_fit(cupy, dtype):
    assert_same(cupy, "cast", np.float32([*FLOATS, 300, -300, 3e9]), dtype=dtype)


def test_nan_wins_where_it_does_in_numpy(cupy):
    x = np.float32([[1, -NAN, 3, NAN, -INF, -NAN], [2, 0, -0.0, 2, -1, -1]])
    for rows in (x, x[0]):
        for name in ("argmax", "argmin"):
            assert_same(cupy, name, rows, axis=-1)
        for descending in (False, True):
            assert_same(cupy, "argsort", rows, descending=descending)
    assert_same(cupy, "max_pool2d_with_index", x[None, None], kernel_size=(2, 6))
    assert_same(cupy, "clip", x, np.float32([NAN]), np.float32([1]))


@pytest.mark.parametrize("decimals", [-1, 0, 1, 2, 38])
def test_near_ties_round_as_in_numpy(cupy, decimals):
    x = np.arange(-300, 300, dtype=np.float32) / 20
    with np.errstate(all="ignore"):
        expected = np.where(np.isfinite(np.round(x, decimals)), np.round(x, decimals), x)
    np.testing.assert_array_equal(on_device(cupy, *prepared("round", (x,), {"decimals": decimals}))[0], expected)


@pytest.mark.parametrize("reduce", ["assign", "add", "mul", "mean", "amin", "amax"])
@pytest.mark.parametrize("dtype", ["float32", "uint8", "int64"])
@pytest.mark.parametrize("include_self", [False, True])
def test_scatters_to_one_place(cupy, reduce, dtype, include_self):
    generator = np.random.default_rng(0)
    x, values = (generator.integers(1, 4, (3, size)).astype(dtype) for size in (6, 21))
    if dtype == "float32":
        values[0, 5] = NAN
    indices = generator.integers(-2, 3, values.shape)
    assert_same(cupy, "put_along_axis", x, indices, values, axis=1, reduce=reduce, include_self=include_self)


def test_the_last_of_equal_indices_wins(cupy):
    x, index, updates = random(4, 3), np.arange(40) % 3, random(40, 3, seed=1)
    for name, operands in (("scatter", (x, index, updates)), ("index_put", (x, (index,), updates))):
        (result,) = on_device(cupy, *prepared(name, operands, {}))
        np.testing.assert_array_equal(result, [*updates[[39, 37, 38]], x[3]])


@pytest.mark.parametrize("index", [4, -5])
def test_an_index_out_of_range_is_an_error(cupy, index):
    x, index = random(4, 4), np.array([0, index])
    calls = [
        ("gather", (x, index), {}),
        ("gather_nd", (x, index[None]), {}),
        ("embedding", (index, x), {}),
        ("take_along_axis", (x, index[None]), {"axis": 1}),
        ("scatter", (x, index, x[:2]), {}),
        ("index_add", (x, index, x[:2]), {"axis": 0}),
        ("one_hot", (index,), {"num_classes": 4}),
    ]
    for call in calls:
        with pytest.raises(KernelError, match="out of range"):
            on_device(cupy, *prepared(*call))


@pytest.mark.parametrize("right", [False, True])
@pytest.mark.parametrize("size", [0, 1, 7, 8])
def test_many_rows_are_searched_at_once(cupy, right, size):
    rows = np.sort(np.random.default_rng(0).choice(np.float32([0, 1, 2, INF, NAN]), (2, 3, size)))
    assert_same(cupy, "searchsorted", rows, np.tile(np.float32(FLOATS), (2, 3, 1)), right=right)


def test_no_elements(cupy):
    x, none = random(3, 0), np.zeros(0, np.int64)
    for name in ("argsort", "cumsum", "softmax", "logsumexp", "sum"):
        assert_same(cupy, name, x, axis=1)
    for order in (INF, -INF):
        assert_same(cupy, "p_norm", x, porder=order)
    assert_same(cupy, "scatter", random(3, 2), none, random(0, 2))
    assert_same(cupy, "matmul", x[None], x.T)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_draws_have_the_same_bits(cupy, dtype):
    assert_same(cupy, "uniform", shape=(999,), min=-3, max=0.7, dtype=dtype)
    assert_same(cupy, "randint", shape=(999,), low=-5, high=2**40)
    assert_same(cupy, "dropout", random(999).astype(element_type(dtype)), p=0.3, is_test=False)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_halves_are_computed_in_float32_and_rounded_once(cupy, dtype):
    x, ids = random(4, 600).astype(element_type(dtype)), np.array([3, 0])
    calls = [
        ("softmax", (x,), {}),
        ("matmul", (x, x.T), {}),
        ("topk", (x,), {"k": 2}),
        ("embedding", (ids, x), {"padding_idx": 0}),
        ("tril", (x,), {}),
        ("index_add", (x, ids, x[:2]), {"axis": 0}),
        ("concat", ((x, x),), {}),
    ]
    for name, operands, attributes in calls:
        wide = map_leaves(lambda array: array.astype(np.float32) if array.dtype == x.dtype else array, operands)
        expected = on_device(cupy, *prepared(name, wide, attributes))[0].astype(x.dtype)
        actual = on_device(cupy, *prepared(name, operands, attributes))[0]
        assert (actual.dtype, actual.tobytes()) == (x.dtype, expected.tobytes()), name


@pytest.mark.parametrize(
    ("name", "shapes", "attributes"),
    [
        ("conv2d", [(2, 64, 9, 9), (8, 64, 3, 3)], {"paddings": (1, 1)}),
        ("conv2d_transpose", [(2, 4, 5, 5), (4, 3, 2, 2)], {"strides": (2, 2)}),
        ("matmul", [(2, 3, 600), (600, 5)], {}),
        ("pool2d", [(2, 3, 8, 8)], {"kernel_size": (2, 2), "pooling_type": "avg"}),
        ("topk", [(2, 600)], {"k": 3}),
        ("scale", [(5,), (1,)], {}),
        ("gelu", [(5,)], {}),
        ("softmax", [(5, 5)], {}),
    ],
)
def test_the_host_neither_waits_nor_loops(emulated, monkeypatch, name, shapes, attributes):
    definition, operands, *rest = prepared(name, tuple(random(*shape) for shape in shapes), attributes)
    operands, products, multiply = map_leaves(emulated.asarray, operands), [], emulation.arrays.matmul
    monkeypatch.setattr(emulation.arrays, "matmul", lambda x, y: products.append(1) or multiply(x, y))
    with emulation.counting() as counts:
        run_kernel(definition, operands, *rest, emulated)
    assert counts.keys() == {"array_functions", "allocations"} and counts["array_functions"] < 30
    assert len(products) == name.startswith(("conv", "matmul"))
