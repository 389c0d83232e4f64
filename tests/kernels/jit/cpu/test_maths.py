"""The JIT's transcendental functions, against a wider type."""

import ctypes
import functools
import math

import numpy as np
import pytest
from piragua.kernels.jit.cpu.llvm_builder import I64, POINTER, Module
from piragua.kernels.jit.cpu.maths import FUNCTIONS
from piragua.kernels.jit.cpu.runtime import native_code
from processors import HOST, SSE

TARGETS = {"host": HOST, "sse": SSE} if HOST.is_x86 else {"host": HOST}
every_target = pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
every_function = pytest.mark.parametrize("name", FUNCTIONS)
needs_long_double = pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="needs a type wider than float64")
every_type = pytest.mark.parametrize("dtype", [np.float32, pytest.param(np.float64, marks=needs_long_double)])

BINARY = {"pow", "atan2"}
WIDER = {np.float32: np.float64, np.float64: np.longdouble}
SAMPLES = {np.float32: 200_000, np.float64: 40_000}  # long doubles are slow
PI = 4 * np.arctan(np.longdouble(1))


@functools.cache
def compiled(name, dtype, lanes, target):
    module = Module()
    function = module.define("apply", [I64, POINTER, POINTER, POINTER])
    count, output, *inputs = function.parameters
    with function.loop(0, count) as step:
        operands = [pointer.offset(step * lanes, dtype).load(dtype, lanes) for pointer in inputs]
        output.offset(step * lanes, dtype).store(FUNCTIONS[name](*operands[: 2 if name in BINARY else 1]))
    return native_code.NativeCode(native_code.compile_object(str(module), target), module.functions)


def run(name, *operands, lanes=8, target=HOST):
    size, steps = len(operands[0]), -(-len(operands[0]) // lanes)
    padded = [np.resize(operand, steps * lanes) for operand in operands]
    output = np.empty_like(padded[0])
    address = compiled(name, output.dtype, lanes, target).address("apply")
    kernel = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * 3)(address)
    kernel(steps, output.ctypes.data, padded[0].ctypes.data, padded[-1].ctypes.data)
    return output[:size]


def erf(x):
    if x.dtype == np.float64:
        return np.vectorize(math.erf)(x)
    near, result = x[np.abs(x) < 7], np.sign(x)
    total, twice_square = np.ones_like(near), 2 * near * near
    for odd in range(301, 1, -2):  # the series of erf(x) exp(x^2), whose terms share a sign
        total = 1 + total * twice_square / odd
    result[np.abs(x) < 7] = 2 / np.sqrt(PI) * np.exp(-near * near) * total * near
    return result


def reference(name, *operands):
    with np.errstate(all="ignore"):
        return (erf if name == "erf" else getattr(np, name))(*(x.astype(WIDER[x.dtype.type]) for x in operands))


def ulp_errors(actual, exact):
    """In last places at `exact`. Infinity counts as the next power of two, and a NaN on one side as infinitely far."""
    limits, one = np.finfo(actual.dtype), exact.dtype.type(1)
    overflow = np.ldexp(one, limits.maxexp)
    actual, exact = (np.clip(values.astype(exact.dtype), -overflow, overflow) for values in (actual, exact))
    _, exponent = np.frexp(np.clip(np.abs(exact), limits.smallest_normal, limits.max))
    errors = np.ldexp(np.abs(actual - exact), limits.nmant + 1 - exponent)
    return np.where(np.isnan(actual) & np.isnan(exact), 0, np.where(np.isnan(errors), np.inf, errors))


def assert_accurate(name, *operands):
    exact = reference(name, *operands)
    for label, target in TARGETS.items():
        errors = ulp_errors(run(name, *operands, target=target), exact)
        worst = errors.argmax()
        assert errors[worst] <= (2 if name in {"exp", "log"} else 4), (label, [operand[worst] for operand in operands])


def both_signs(values):
    return np.concatenate([values, -values])


def bits(values):
    return values.view(f"i{values.itemsize}")


def any_finite(random, count, dtype):
    """Every exponent is as likely as any other, the subnormals' included."""
    infinity = bits(dtype(np.inf))
    return random.permutation(both_signs(random.integers(0, infinity, count // 2, infinity.dtype).view(dtype)))


def exponent_range(dtype):
    """From just past underflow to just past overflow."""
    limits = np.finfo(dtype)
    return limits.minexp - limits.nmant - 3, limits.maxexp + 2


def hard_points(dtype):
    """The neighbours of the places where a reduction steps, a result leaves its range, or digits cancel."""
    lowest, highest = exponent_range(dtype)
    centres = [
        np.arange(1, -4 * lowest) * math.log(2) / 4,
        np.arange(1, 620) * math.pi / 4,
        2 ** np.arange(lowest + 8, highest - 2, 0.5),
        [3.92, 5.92, 6, 9.01, 10, 19.06, 20, 40, 89, 150, 710, 1100],
    ]
    patterns = bits(np.concatenate(centres).astype(dtype))
    return both_signs((patterns[:, None] + np.arange(-8, 9, dtype=patterns.dtype)).ravel().view(dtype))


def special_operands(name, dtype):
    limits = np.finfo(dtype)
    tiny = [0, limits.smallest_subnormal, limits.smallest_normal / 100, limits.smallest_normal, 1e-8]
    huge = [1 / limits.eps + 1, 2 / limits.eps, 3e9, 1e38, limits.max, math.inf, math.nan]
    values = both_signs(np.array([*tiny, 0.5, 1, 1.5, 2, 3, 60, 200, 2000, *huge], dtype))
    return [grid.ravel() for grid in np.meshgrid(values, values)] if name in BINARY else [values]


@every_type
@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - BINARY))
def test_error_is_bounded_over_the_whole_range(name, dtype):
    random, count = np.random.default_rng(0), SAMPLES[dtype]
    usual = [
        random.uniform(-limit, limit, count // 4).astype(dtype) for limit in (1, 5, -0.7 * exponent_range(dtype)[0])
    ]
    assert_accurate(name, np.concatenate([any_finite(random, count, dtype), *usual, hard_points(dtype)]))


@every_type
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_nearest_to_right_angles_keep_their_digits(name, dtype):
    right_angles = np.arange(700_000) * (PI / 2)
    angles = right_angles.astype(dtype)
    nearest = np.argsort(np.abs(angles - right_angles).astype(np.float64))[: SAMPLES[dtype]]
    assert_accurate(name, angles if dtype is np.float32 else angles[nearest])


@every_type
@pytest.mark.parametrize("name", sorted(BINARY))
def test_error_is_bounded_for_any_pair(name, dtype):
    random, count = np.random.default_rng(1), SAMPLES[dtype]
    assert_accurate(name, any_finite(random, count, dtype), any_finite(random, count, dtype))
    assert_accurate(name, *random.uniform(-8, 8, (2, count)).astype(dtype))


@every_type
def test_pow_is_accurate_from_underflow_to_overflow(dtype):
    random, count = np.random.default_rng(2), SAMPLES[dtype] // 2
    near_one = 1 + both_signs(2 ** random.uniform(1 - np.finfo(dtype).nmant, -1, count // 2)).astype(dtype)
    near_steps = (2 ** both_signs(random.uniform(0.45, 0.55, count // 2))).astype(dtype)  # where log errs most
    x = np.concatenate([np.abs(any_finite(random, count, dtype)), near_one, near_steps])
    y = (random.uniform(*exponent_range(dtype), len(x)) / np.log2(x)).astype(dtype)
    assert_accurate("pow", x, y)
    assert_accurate("pow", -x, np.round(y))


@every_type
def test_any_power_of_the_neighbours_of_one(dtype):
    x, y = np.meshgrid(np.nextafter(dtype(1), np.array([0, 2], dtype)), both_signs(2 ** np.arange(100, dtype=dtype)))
    assert_accurate("pow", x.ravel(), y.ravel())


@every_target
def test_small_whole_powers_are_exact(target):
    x, y = (grid.ravel() for grid in np.meshgrid(np.arange(-15, 16), np.arange(7)))
    np.testing.assert_array_equal(run("pow", x.astype(np.float32), y.astype(np.float32), target=target), x**y)


@every_target
def test_powers_that_are_float64_numbers_are_exact(target):
    cases = [(x, y, x**y) for x in range(-1000, 1001) for y in range(54) if abs(x) ** y <= 2**53]
    cases += [(10, y, 10**y) for y in range(23)] + [(2, y, math.ldexp(1, y)) for y in range(-1074, 1024)]
    cases += [(x * x, 0.5, x) for x in range(2000)]
    cases += [(x, 1, x) for x in any_finite(np.random.default_rng(4), 10_000, np.float64)]
    x, y, expected = np.array(cases, np.float64).T
    np.testing.assert_array_equal(run("pow", x, y, target=target), expected)


@every_type
@every_function
def test_special_values_follow_c(name, dtype):
    operands = special_operands(name, dtype)
    assert_accurate(name, *operands)
    with np.errstate(over="ignore"):
        expected = reference(name, *operands).astype(dtype)
    is_limit = np.isin(np.abs(expected), [0, 1, np.inf])
    for target in TARGETS.values():
        actual = run(name, *operands, target=target)
        np.testing.assert_array_equal(actual[is_limit], expected[is_limit])
        np.testing.assert_array_equal(np.signbit(actual[is_limit]), np.signbit(expected[is_limit]))


@every_target
@every_type
@pytest.mark.parametrize("name", ["tanh", "erf", "sin", "cos"])
def test_bounded_functions_never_pass_one(name, dtype, target):
    x = np.concatenate([np.linspace(-21, 21, 2_000_000), np.arange(100) * (math.pi / 2)]).astype(dtype)
    assert np.abs(run(name, x, target=target)).max() == 1


@every_function
@pytest.mark.parametrize(
    ("dtype", "lanes"), [*((np.float32, n) for n in (1, 4, 16, 64)), (np.float64, 1), (np.float64, 32)]
)
def test_results_depend_on_neither_width_nor_neighbours(name, dtype, lanes):
    random = np.random.default_rng(3)
    operands = [np.concatenate([special, any_finite(random, 2000, dtype)]) for special in special_operands(name, dtype)]
    np.testing.assert_array_equal(run(name, *operands, lanes=lanes), run(name, *operands))
