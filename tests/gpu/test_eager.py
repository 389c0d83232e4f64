"""The public ops and `to_static` on CuPy arrays."""

import emulation
import numpy as np
import piragua as pg
import pytest
from frontend.ops.test_eager import ARRAYS, CASES, as_list, function_of
from support import build, random, run

X, W = random(3, 4), random(4, 4, seed=1)


def assert_on_device(cupy, actual, expected):
    assert isinstance(actual, cupy.ndarray)
    np.testing.assert_allclose(actual.get(), expected, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize(("call", "reference"), CASES, ids=[call for call, _ in CASES])
def test_ops_run_where_their_operands_are(cupy, call, reference):
    arrays = [cupy.asarray(array) for array in ARRAYS.values()]
    results, expected = as_list(function_of(f"pg.{call}")(*arrays)), as_list(function_of(reference)(*ARRAYS.values()))
    has_no_operand = call.startswith(("arange", "eye", "ones(", "zeros(", "full(k", "full([2, 3]")) or "([1, 2]" in call
    for actual, wanted in zip(results, expected, strict=True):
        if has_no_operand or call == "add(1, 2.0)":
            assert type(actual) is np.ndarray
            actual = cupy.asarray(actual)
        assert_on_device(cupy, actual, wanted)
        assert actual.flags.c_contiguous and not any(cupy.may_share_memory(actual, array) for array in arrays)


def test_operands_on_the_host_are_moved(cupy):
    x = cupy.asarray(X)
    assert_on_device(cupy, pg.matmul(W.astype(">f4"), x.T), W @ X.T)
    assert_on_device(cupy, pg.concat([X, x]), np.concatenate([X, X]))
    assert_on_device(cupy, pg.gather(X, cupy.asarray([2, 0])), X[[2, 0]])
    assert_on_device(cupy, pg.to_tensor([x[0, 0], X[0, 1]]), X[0, :2])
    assert_on_device(cupy, pg.reshape(x, cupy.asarray([2, 6])), X.reshape(2, 6))
    assert type(pg.full([2], x[0, 0], force_cpu=True)) is np.ndarray


def test_an_op_neither_copies_nor_waits(emulated):
    x = emulated.asarray(X)
    with emulation.counting() as counts:
        pg.softmax(pg.add(pg.relu(x), 1))
    assert counts.keys() == {"array_functions", "allocations"}


def test_the_first_operand_on_a_gpu_chooses_it(emulated):
    with emulated.cuda.Device(1):
        x = emulated.asarray(X)
    result = pg.add(x, emulated.asarray(X))
    assert result.device.id == 1 and emulated.cuda.Device().id == 0
    assert_on_device(emulated, result, 2 * X)


def test_print_and_control_flow(cupy, capsys):
    x = cupy.arange(3)
    assert_on_device(cupy, pg.print(x, "counts"), np.arange(3))
    assert capsys.readouterr().out == "counts int64[3]: [0, 1, 2]\n"
    assert_on_device(cupy, pg.cond(x.sum() > 5, lambda: x, lambda: -x), -np.arange(3))
    count, doubled = pg.while_loop(lambda i, x: x.sum() < 20, lambda i, x: (i + 1, x * 2), [0, x])
    assert count == 3
    assert_on_device(cupy, doubled, np.arange(3) * 8)


def test_dropout_draws_what_it_draws_on_the_host(cupy):
    pg.seed(5)
    expected = pg.dropout(X)
    pg.seed(5)
    np.testing.assert_array_equal(pg.dropout(cupy.asarray(X)).get(), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("matmul(x, y)", "contracted sizes"),
        ("gather(x, k + 1)", r"(?s)out of range.*<string>:1"),
        ("floor_divide(i, 0)", "by zero"),
        ("cond(x > 0)", "one boolean"),
        ("expand(x, [10**11, 3, 4])", "gpu:0 failed"),
    ],
)
def test_refusals(cupy, call, message):
    with pytest.raises(pg.Error, match=message):
        function_of(f"pg.{call}")(*map(cupy.asarray, ARRAYS.values()))


@pytest.mark.parametrize("input_spec", [None, [pg.InputSpec([None, 4])]], ids=["bare", "declared"])
def test_to_static_answers_in_kind(cupy, input_spec):
    function = pg.to_static(lambda x, w, k: pg.relu(x @ w) * k, input_spec, place="gpu:0", use_cinn=False)
    x, w, expected = cupy.asarray(X), cupy.asarray(W), (X @ W).clip(0) * 2
    for _ in range(2):  # the second calls take the shortcut
        for result in (function(x, w, 2), function(X, w, 2), function(x, W, k=2)):
            assert_on_device(cupy, result, expected)
        np.testing.assert_allclose(function(X, W, 2), expected, rtol=1e-5, atol=1e-6, strict=True)


def test_to_static_captures_cupy_arrays(cupy):
    w, rows = cupy.asarray(W), cupy.asarray([2, 0])

    def layers(x):
        return {"y": (w[0] * (x @ w) @ w)[rows], "w": w, "count": x.shape[0]}

    function = pg.to_static(layers, [pg.InputSpec([None, 4])], place="gpu:0", use_cinn=False)
    results = function(cupy.asarray(X))
    assert_on_device(cupy, results["y"], (W[0] * (X @ W) @ W)[[2, 0]])
    assert_on_device(cupy, results["w"], W)
    assert results["count"] == 3
    assert [op.result.shape for op in function.program.ops_named("builtin.parameter")].count((4, 4)) == 1


def test_to_static_on_the_cpu_takes_cupy_arrays(cupy):
    np.testing.assert_array_equal(pg.to_static(pg.relu, use_cinn=False)(cupy.asarray(X)), X.clip(0), strict=True)


def test_a_fused_function_matches_eager_mode(cupy):
    def function(x):
        return pg.softmax(pg.relu(x) + 1)

    x = cupy.asarray(X)
    assert_on_device(cupy, pg.to_static(function, place="gpu:0")(x), function(x).get())


class Foreign:
    """Another library's tensor: it offers DLPack, and is hashed by its identity."""

    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


def test_any_producer_of_dlpack_is_an_array(cupy):
    bare, declared = (pg.to_static(lambda x: x * 2, spec, place="gpu:0") for spec in (None, [pg.InputSpec([None, 4])]))
    for x in (X, X + 1):
        on_device = Foreign(cupy.asarray(x))
        assert_on_device(cupy, pg.concat([on_device, Foreign(x)]), np.concatenate([x, x]))
        assert_on_device(cupy, pg.add(1, on_device), x + 1)
        assert_on_device(cupy, pg.zeros_like(on_device), x * 0)
        for function in (bare, declared):
            assert_on_device(cupy, function(on_device), x * 2)
            np.testing.assert_array_equal(function(Foreign(x)), x * 2, strict=True)


def test_a_missing_cublas_is_named(cupy, monkeypatch):
    def missing(*_):
        raise ImportError("libcublas.so.13: cannot open shared object file")

    monkeypatch.setattr(cupy, "matmul", missing)
    with pytest.raises(pg.Error, match=r"is missing \(libcublas.*cuda13"):
        pg.Executor(build(lambda b, x: b.bmm(x, x), [1, 4, 4]), "gpu:0", use_cinn=False).run({"x0": W[None]})


def test_padding_keeps_the_sign_of_zero(cupy):
    for padding in (lambda b, x: b.pad(x, pad_value=-0.0, paddings=[1, 0]), lambda b, x: b.cinn.pad(x, 1, 0, -0.0)):
        assert np.signbit(run(padding, np.ones(2), place="gpu:0", use_cinn=False)).tolist() == [True, False, False]
