"""The JIT's transcendental functions, against float64."""

import ctypes
import functools
import math

import numpy as np
import pytest
from piragua.kernels.jit.cpu import machine
from piragua.kernels.jit.cpu.assembly import I64, POINTER, Module
from piragua.kernels.jit.cpu.maths import FUNCTIONS

HOST = machine.host()
SSE = machine.Target("x86-64-v2", "", 16, 16)
every_target = pytest.mark.parametrize(
    "target",
    [
        pytest.param(HOST, id="host"),
        pytest.param(SSE, id="sse", marks=pytest.mark.skipif(not HOST.is_x86, reason="needs an x86 processor")),
    ],
)
every_function = pytest.mark.parametrize("name", FUNCTIONS)

BINARY = {"pow", "atan2"}
SPECIAL = [0, 1e-45, 1e-40, 2**-126, 1e-8, 0.5, 1, 1.5, 2, 3, 60, 200, 2**23 + 1, 2**24, 3e9, 1e38, math.inf, math.nan]


@functools.cache
def compiled(name, dtype, lanes, target):
    module = Module()
    function = module.define("apply", [I64, POINTER, POINTER, POINTER])
    count, output, *inputs = function.parameters
    with function.loop(0, count) as step:
        operands = [pointer.offset(step * lanes, dtype).load(dtype, lanes) for pointer in inputs]
        output.offset(step * lanes, dtype).store(FUNCTIONS[name](*operands[: 2 if name in BINARY else 1]))
    return machine.NativeCode(machine.compile_object(str(module), target), module.functions)


def run(name, *operands, lanes=8, target=HOST):
    size, steps = len(operands[0]), -(-len(operands[0]) // lanes)
    padded = [np.resize(operand, steps * lanes) for operand in operands]
    output = np.empty_like(padded[0])
    address = compiled(name, output.dtype, lanes, target).address("apply")
    kernel = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * 3)(address)
    kernel(steps, output.ctypes.data, padded[0].ctypes.data, padded[-1].ctypes.data)
    return output[:size]


def reference(name, *operands):
    function = np.vectorize(math.erf) if name == "erf" else getattr(np, name)
    with np.errstate(all="ignore"):
        return function(*(operand.astype(np.float64) for operand in operands))


def ulp_errors(actual, exact):
    """In float32's last places at `exact`. Infinity counts as 2^128, and a NaN on one side as an infinite error."""
    actual, exact = (np.clip(values.astype(np.float64), -(2.0**128), 2.0**128) for values in (actual, exact))
    _, exponent = np.frexp(np.clip(np.abs(exact), 2.0**-126, 2.0**127))
    errors = np.abs(actual - exact) / np.ldexp(1.0, np.clip(exponent, -125, 128) - 24)
    return np.where(np.isnan(actual) & np.isnan(exact), 0, np.where(np.isnan(errors), np.inf, errors))


def assert_accurate(name, *operands, **options):
    errors = ulp_errors(run(name, *operands, **options), reference(name, *operands))
    worst = errors.argmax()
    assert errors[worst] <= (2 if name in {"exp", "log"} else 4), [operand[worst] for operand in operands]


def both_signs(values):
    return np.concatenate([values, -values])


def any_finite(random, count):
    """Every exponent is as likely as any other, the subnormals' included."""
    return random.permutation(both_signs(random.integers(0, 0x7F800000, count // 2, np.int32).view(np.float32)))


def hard_points():
    """The neighbours of the places where a reduction steps, a result leaves its range, or digits cancel."""
    centres = [
        np.arange(1, 620) * math.log(2) / 4,
        np.arange(1, 620) * math.pi / 4,
        2 ** np.arange(-140, 128, 0.5),
        [3.92, 9.01, 10, 20, 89, 150],
    ]
    patterns = np.concatenate(centres).astype(np.float32).view(np.int32)
    return both_signs((patterns[:, None] + np.arange(-8, 9, dtype=np.int32)).ravel().view(np.float32))


def special_operands(name, dtype):
    values = both_signs(np.array(SPECIAL, dtype))
    return [grid.ravel() for grid in np.meshgrid(values, values)] if name in BINARY else [values]


@every_target
@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - BINARY))
def test_error_is_bounded_over_the_whole_range(name, target):
    random = np.random.default_rng(0)
    usual = [random.uniform(-limit, limit, 50_000).astype(np.float32) for limit in (1, 5, 110)]
    assert_accurate(name, np.concatenate([any_finite(random, 200_000), *usual, hard_points()]), target=target)


@every_target
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_nearest_to_right_angles_keep_their_digits(name, target):
    assert_accurate(name, (np.arange(700_000) * (math.pi / 2)).astype(np.float32), target=target)


@every_target
@pytest.mark.parametrize("name", sorted(BINARY))
def test_error_is_bounded_for_any_pair(name, target):
    random = np.random.default_rng(1)
    assert_accurate(name, any_finite(random, 200_000), any_finite(random, 200_000), target=target)
    assert_accurate(name, *random.uniform(-8, 8, (2, 200_000)).astype(np.float32), target=target)


@every_target
def test_pow_is_accurate_from_underflow_to_overflow(target):
    random = np.random.default_rng(2)
    near_one = 1 + both_signs(2 ** random.uniform(-22, -1, 50_000)).astype(np.float32)
    x = np.concatenate([np.abs(any_finite(random, 100_000)), near_one])
    y = (random.uniform(-152, 130, len(x)) / np.log2(x)).astype(np.float32)
    assert_accurate("pow", x, y, target=target)
    assert_accurate("pow", -x, np.round(y), target=target)


@every_target
def test_small_whole_powers_are_exact(target):
    x, y = (grid.ravel() for grid in np.meshgrid(np.arange(-15, 16), np.arange(7)))
    np.testing.assert_array_equal(run("pow", x.astype(np.float32), y.astype(np.float32), target=target), x**y)


@every_target
@every_function
def test_special_values_follow_c(name, target):
    operands = special_operands(name, np.float32)
    assert_accurate(name, *operands, target=target)
    with np.errstate(over="ignore"):
        expected = reference(name, *operands).astype(np.float32)
    actual = run(name, *operands, target=target)
    is_limit = np.isin(np.abs(expected), [0, 1, np.inf])
    np.testing.assert_array_equal(actual[is_limit], expected[is_limit])
    np.testing.assert_array_equal(np.signbit(actual[is_limit]), np.signbit(expected[is_limit]))


@every_target
@pytest.mark.parametrize("name", ["tanh", "erf", "sin", "cos"])
def test_bounded_functions_never_pass_one(name, target):
    assert np.abs(run(name, np.linspace(-11, 11, 1_000_000, dtype=np.float32), target=target)).max() == 1


@every_function
@pytest.mark.parametrize("lanes", [1, 4, 16, 64])
def test_results_depend_on_neither_width_nor_neighbours(name, lanes):
    random = np.random.default_rng(3)
    operands = [np.concatenate([special, any_finite(random, 2000)]) for special in special_operands(name, np.float32)]
    np.testing.assert_array_equal(run(name, *operands, lanes=lanes), run(name, *operands))


@every_function
@pytest.mark.parametrize("lanes", [1, 32])
def test_float64_has_full_precision(name, lanes):
    operands = special_operands(name, np.float64)
    np.testing.assert_allclose(run(name, *operands, lanes=lanes), reference(name, *operands), rtol=1e-15)
