"""Random tensors. After its operands, each kernel is handed the key of its draw."""

from __future__ import annotations

import math

import numpy as np

from ...ir.core.types import FLOAT64, TensorType
from ...ir.dialects.cinn_op.random import (
    FIRST_MULTIPLIER,
    SECOND_MULTIPLIER,
    STRIDE,
    digits_of,
    last_below,
    working_type,
)
from ...ir.errors import KernelError
from .registry import Array, ArrayModule, host_only, keeps_halves, kernel


@kernel("builtin.random_key")
def random_key(xp: ArrayModule, key: Array, *, seed: int) -> Array:
    return xp.asarray(seed, xp.int64) if seed else xp.asarray(key)


def _words(xp: ArrayModule, key: Array, count: int) -> Array:
    key = xp.asarray(key).astype(xp.uint64)
    words = xp.arange(count, dtype=xp.uint64) * STRIDE + key
    words = ((words ^ words >> 30) * FIRST_MULTIPLIER) ^ key
    words = (words ^ words >> 27) * SECOND_MULTIPLIER
    return words ^ words >> 31


def fractions(xp: ArrayModule, key: Array, seed: int, count: int, dtype: np.dtype) -> Array:
    """Random numbers from [0, 1), in the type that a result of `dtype` is computed in."""
    digits = digits_of(working_type(dtype))
    words = _words(xp, random_key(xp, key, seed=seed), count)
    return (words >> (64 - digits)).astype(working_type(dtype)) / 2.0**digits


@kernel("uniform", "cinn_op.uniform_random")
@keeps_halves
def uniform(xp: ArrayModule, key: Array, *, min: float, max: float, seed: int = 0, result: TensorType) -> Array:
    numbers = fractions(xp, key, seed, int(result.size), result.dtype) * (max - min) + min
    return xp.minimum(numbers, last_below(max, min, result.dtype)).astype(result.dtype).reshape(result.shape)


@kernel()
@keeps_halves
def gaussian(xp: ArrayModule, key: Array, *, mean: float, std: float, seed: int, result: TensorType) -> Array:
    pairs = fractions(xp, key, seed, 2 * int(result.size), result.dtype)
    standard = xp.sqrt(-2 * xp.log(1 - pairs[::2])) * xp.cos(math.tau * pairs[1::2])
    return (standard * std + mean).astype(result.dtype).reshape(result.shape)


@kernel()
def randint(xp: ArrayModule, key: Array, *, low: int, high: int, result: TensorType) -> Array:
    offsets = (_words(xp, key, int(result.size)) >> 1) % (high - low)
    return (offsets + low % 2**64).astype(result.dtype).reshape(result.shape)


@kernel()
@host_only
def multinomial(xp: ArrayModule, x: Array, key: Array, *, num_samples: int, replacement: bool) -> Array:
    rows = xp.atleast_2d(x).astype(FLOAT64)
    if not ((rows >= 0) & (rows < math.inf)).all():
        raise KernelError("a chance must be finite, and not negative")
    if ((rows > 0).sum(1) < (1 if replacement else num_samples)).any():
        raise KernelError(f"a row has too few chances above zero to draw {num_samples} from")
    rows /= rows.max(1, keepdims=True)  # so that no sum overflows
    draw = _with_replacement if replacement else _without_replacement
    return draw(rows, key, num_samples).astype(xp.int64).reshape(*x.shape[:-1], num_samples)


def _with_replacement(rows: Array, key: Array, count: int) -> Array:
    totals = rows.cumsum(1)
    marks = fractions(np, key, 0, len(rows) * count, FLOAT64).reshape(len(rows), count) * totals[:, -1:]
    return np.array([np.searchsorted(*pair, "right") for pair in zip(totals, marks, strict=True)])


def _without_replacement(rows: Array, key: Array, count: int) -> Array:
    """Each class arrives after an exponential wait, at the rate of its chance, and the first to arrive are drawn."""
    waits = -np.log1p(-fractions(np, key, 0, rows.size, FLOAT64).reshape(rows.shape))
    return np.where(rows > 0, np.log(waits) - np.log(rows), math.inf).argsort(1)[:, :count]


@kernel()
def bernoulli(xp: ArrayModule, x: Array, key: Array) -> Array:
    return (fractions(xp, key, 0, x.size, x.dtype).reshape(x.shape) < x).astype(x.dtype)
