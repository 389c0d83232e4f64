"""What CuPy 14's kernels compute where that is not what NumPy's do, as functions of NumPy arrays.

Where CuPy leaves a result undefined, the one here is chosen to differ from NumPy's.
"""

import math

import numpy as np

_WIDE_INTEGERS = {"int32", "int64", "uint32", "uint64"}
ATOMIC_TYPES = {
    np.add: _WIDE_INTEGERS | {"float16", "float32", "float64"},
    np.maximum: _WIDE_INTEGERS | {"float32", "float64"},
    np.minimum: _WIDE_INTEGERS | {"float32", "float64"},
}
FLUSHING = (np.add, np.subtract, np.multiply, np.divide, np.exp)


def flushing(function):
    """CuPy compiles its kernels to take a float32 that is subnormal for zero, going in and coming out."""

    def flushed(x):
        is_float32 = getattr(x, "dtype", None) == np.float32
        return np.where(abs(x) < np.finfo(np.float32).tiny, x * 0, x) if is_float32 else x

    return lambda *operands, **keywords: flushed(function(*map(flushed, operands), **keywords))


def _is_bfloat16(x):
    return np.asarray(x).dtype.name == "bfloat16"


def _promoted(*operands):
    dtype = np.result_type(*operands)
    return [np.asarray(operand, dtype) for operand in operands]


def _without_bfloat16(*operands):
    """For the functions that have no loop for it."""
    return [np.asarray(x, np.float32) if _is_bfloat16(x) else x for x in operands]


def assign(target, source):
    """A float that an integer type cannot hold saturates, and NaN is zero."""
    if target.dtype.kind in "iu" and source.dtype.kind not in "biu":
        limits, source = np.iinfo(target.dtype), np.nan_to_num(source.astype(np.float64))
        inside = np.clip(source, limits.min, np.nextafter(limits.max + 1.0, 0)).astype(target.dtype)
        source = np.where(source >= limits.max, limits.max, inside)
    target[...] = source


def floor_divide(x, y):
    """Of floats, the floor of the rounded quotient: 1 // 0.1 is 10."""
    x, y = _promoted(x, y)
    return x // y if x.dtype.kind in "biu" else np.floor(x / y)


def remainder(x, y):
    x, y = _promoted(x, y)
    return x % y if x.dtype.kind in "biu" else x - floor_divide(x, y) * y


def fmod(x, y):
    """Integers go through float64."""
    x, y = _promoted(x, y)
    if x.dtype.kind not in "iu":
        return np.fmod(x, y)
    return np.where(y == 0, 0, np.fmod(x.astype(np.float64), y)).astype(x.dtype)


def power(x, y):
    x, y = _promoted(x, y)
    if x.dtype.kind != "i":
        return np.power(x, y)
    return np.where(y < 0, np.where(abs(x) == 1, x ** (y & 1), 0), x ** np.maximum(y, 0))


def _shift(function, x, count):
    """C's operators, which define nothing for a count that is negative, or as large as the type is wide."""
    x, count = _promoted(x, count)
    return function(x, count & (8 * x.dtype.itemsize - 1))


def left_shift(x, count):
    return _shift(np.left_shift, x, count)


def right_shift(x, count):
    return _shift(np.right_shift, x, count)


def clip(x, low, high):
    """A bound that is NaN is no bound."""
    x, low, high = _promoted(*_without_bfloat16(x, low, high))
    return np.where(low > high, high, np.where(x < low, low, np.where(x > high, high, x)))


def where(condition, x, y):
    return np.where(condition, *_promoted(*_without_bfloat16(x, y)))


def erf(x):
    return np.vectorize(math.erf, otypes=[x.dtype])(x)


def irfft(x, n, axis, norm):
    """The result is undefined unless the first frequency is real."""
    return np.fft.irfft(x, n, axis, norm) + x.take([0], axis).imag


def matmul(x, y):
    if _is_bfloat16(x) or _is_bfloat16(y):
        raise TypeError("CuPy multiplies only some shapes of bfloat16")
    return np.matmul(x, y)


def position_of(extreme, x, axis):
    """Of several NaNs, any may be chosen."""
    x, axis = (x.ravel(), 0) if axis is None else (x, axis)
    is_nan = x != x
    return np.where(is_nan.any(axis), x.shape[axis] - 1 - np.flip(is_nan, axis).argmax(axis), extreme(x, axis))


def argsort(x, axis):
    """A vector is sorted by its bits, which puts first a NaN whose sign is set."""
    order = np.argsort(x, axis, kind="stable")
    if x.ndim != 1 or x.dtype.kind != "f":
        return order
    is_first = (np.isnan(x) & np.signbit(x))[order]
    return np.concatenate([order[is_first], order[~is_first]])


def _wrapped(shape, index):
    """An array of indices is taken modulo the size of its axis."""
    skipped, axis, parts = len(shape) - sum(part is not None and part is not ... for part in index), 0, []
    for part in index:
        is_array = isinstance(part, np.ndarray) and part.dtype.kind in "iu" and axis < len(shape) and shape[axis]
        parts.append(np.asarray(part.astype(np.int64) % shape[axis]) if is_array else part)
        axis += skipped if part is ... else part is not None
    return tuple(parts)


def take_at(x, index):
    return x[_wrapped(x.shape, index)]


def scatter(combine, target, index, values):
    """The threads of a scatter run in no order, and the atomic maximum and minimum pass over NaN."""
    places = take_at(np.arange(target.size).reshape(target.shape), index)
    order = np.random.default_rng(places.size).permutation(places.size)
    values = np.broadcast_to(values, places.shape).ravel()[order]
    places = np.unravel_index(places.ravel()[order], target.shape)
    if combine is None:
        target[places] = values
    else:
        {np.maximum: np.fmax, np.minimum: np.fmin}.get(combine, combine).at(target, places, values)
