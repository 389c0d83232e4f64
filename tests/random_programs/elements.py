"""The numbers in feeds and parameters."""

import ml_dtypes
import numpy as np
from piragua.ir.core.types import kind_of

LARGEST_WHOLE = 4  # in size, of an exact program's elements


def whole(random, shape, dtype):
    return random.integers(1 - LARGEST_WHOLE if kind_of(dtype) in "if" else 0, LARGEST_WHOLE, shape).astype(dtype)


def ordinary(random, shape, dtype):
    if kind_of(dtype) == "f":
        return random.standard_normal(shape).astype(dtype)
    return random.integers(0, 2, shape, bool) if kind_of(dtype) == "b" else random.integers(-9, 40, shape).astype(dtype)


def positive(random, shape, dtype):
    return random.uniform(1, 4, shape).astype(dtype)


def far_from_zero(random, shape, dtype):
    """The mean swamps the variance."""
    return (random.standard_normal(shape) + 100).astype(dtype)


def of_all_sizes(random, shape, dtype):
    if kind_of(dtype) == "f":
        return np.asarray(random.standard_normal(shape) * 10 ** random.uniform(-4, 3, shape)).astype(dtype)
    return random.integers(-(2**63), 2**63, shape).astype(dtype)


def special_values(dtype):
    if kind_of(dtype) != "f":
        limits = np.iinfo(np.uint8 if kind_of(dtype) == "b" else dtype)
        numbers = [0, 1, -1, limits.min, limits.min + 1, limits.max]
        return np.array([number % 2**64 for number in numbers], np.uint64).astype(dtype)
    limits = ml_dtypes.finfo(dtype)
    sizes = np.array([0, np.inf, np.nan, 1, 0.5, 2.5, limits.max, limits.smallest_normal, limits.smallest_subnormal])
    return np.concatenate([sizes, -sizes]).astype(dtype)


def with_special_values(random, shape, dtype):
    """Often just a few, since one NaN is enough to hide the rest of its row."""
    array = np.array(ordinary(random, shape, dtype))
    if array.size:
        count = random.choice([1, 3, 1 + array.size // 20, 1 + array.size // 2])
        array.flat[random.integers(0, array.size, count)] = random.choice(special_values(dtype), count)
    return array


def with_outliers(random, shape, dtype):
    """A part of it is a mask, a no-data value or a hot pixel."""
    array = np.array(ordinary(random, shape, dtype))
    if kind_of(dtype) == "f":
        array[some_part(random, shape)] = random.choice([-9999, 60_000])
    return array


def some_part(random, shape):
    """An index that takes a run along one axis, or a single element."""
    if not all(shape) or not shape:
        return ...
    if random.random() < 0.3:
        return tuple(random.integers(size) for size in shape)
    axis = random.integers(len(shape))
    start = random.integers(shape[axis])
    return (*[slice(None)] * axis, slice(start, start + 1 + random.integers(1 + shape[axis] // 3)))


def indices_below(sizes):
    """For an axis that has these sizes, run after run."""
    remaining = iter(sizes)

    def indices(random, shape, dtype):
        size = next(remaining)
        return random.integers(-size, max(size, 1), shape).astype(dtype)

    return indices


PLAIN = [ordinary, ordinary, ordinary, whole, positive, far_from_zero, of_all_sizes, with_outliers]
