"""Random tensors. An element is a hash of its position and of the draw's key, so any kernel can compute any element.

The hash is SplitMix64's, with the key mixed in twice so that no two draws are shifted copies of each other.
As in Paddle, a `seed` other than 0 makes an op give the same numbers on every run.
"""

from __future__ import annotations

import math

import numpy as np

from ...core.attributes import Dims
from ...core.builder import Builder
from ...core.definition import Trait, pd_op
from ...core.inference import Inference, require_kind
from ...core.operations import Value
from ...core.types import FLOAT32, FLOAT64, INT32, INT64, Shape, TensorType, float_limits, size_of
from ...dims import Dim
from ...errors import ShapeError

STRIDE, FIRST_MULTIPLIER, SECOND_MULTIPLIER = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


def working_type(dtype: np.dtype) -> np.dtype:
    return FLOAT64 if dtype == FLOAT64 else FLOAT32


def digits_of(dtype: np.dtype) -> int:
    return np.finfo(dtype).nmant + 1


def last_below(high: float, low: float, dtype: np.dtype) -> float:
    """Rounding may carry a number up to `high`, which a half-open range lacks."""
    return float(np.nextafter(dtype.type(high), dtype.type(low)))


def _positions(b: Builder, shape: Shape) -> Value:
    return b.cinn.reshape(b.cinn.iota([size_of(shape)]), shape)


def _hashed(b: Builder, key: Value, positions: Value) -> Value:
    def folded(word: Value, count: int) -> Value:
        return b.bitwise_xor(word, b.cinn.logical_right_shift(word, count))

    word = folded(positions * _signed(STRIDE) + key, 30) * _signed(FIRST_MULTIPLIER)
    return folded(folded(b.bitwise_xor(word, key), 27) * _signed(SECOND_MULTIPLIER), 31)


def _signed(word: int) -> int:
    return word - (word >> 63 << 64)


def _fraction(b: Builder, words: Value, dtype: np.dtype) -> Value:
    digits = digits_of(dtype)
    # Most processors convert only int32 to floats a vector at a time.
    whole = b.cast(b.cinn.logical_right_shift(words, 64 - digits), INT32 if dtype == FLOAT32 else INT64)
    return b.cast(whole, dtype) * 2.0**-digits


def draw_fractions(b: Builder, shape: Shape, dtype: np.dtype, seed: int) -> Value:
    """One draw from [0, 1)."""
    return _fraction(b, _hashed(b, b.builtin.random_key(seed), _positions(b, shape)), dtype)


@pd_op.define(Trait.EFFECT, Trait.RANDOM)
def uniform(
    check: Inference, *, shape: Dims, min: float = -1.0, max: float = 1.0, dtype: str = "float32", seed: int = 0
) -> TensorType:
    result = require_kind(TensorType(check.sizes(shape), dtype), "f", "the result")
    largest = float(float_limits(result.dtype).max)
    if not -largest <= min <= max <= largest or max - min > float(np.finfo(working_type(result.dtype)).max):
        raise ShapeError(f"[{min}, {max}) is not a range that {dtype} can span")
    return result


@uniform.decomposition
def _(b: Builder, *, min: float, max: float, seed: int, result: TensorType) -> Value:
    fractions = draw_fractions(b, result.shape, working_type(result.dtype), seed)
    return b.cast(b.minimum(fractions * (max - min) + min, last_below(max, min, result.dtype)), result.dtype)


@pd_op.define(Trait.EFFECT, Trait.RANDOM)
def gaussian(
    check: Inference, *, shape: Dims, mean: float = 0.0, std: float = 1.0, dtype: str = "float32", seed: int = 0
) -> TensorType:
    return require_kind(TensorType(check.sizes(shape), dtype), "f", "the result")


@gaussian.decomposition
def _(b: Builder, *, mean: float, std: float, seed: int, result: TensorType) -> Value:
    """Box and Muller's transform, of two fractions for each element."""
    key, even = b.builtin.random_key(seed), _positions(b, result.shape) * 2
    depth, turn = (
        _fraction(b, _hashed(b, key, positions), working_type(result.dtype)) for positions in (even, even + 1)
    )
    return b.cast(b.sqrt(b.log(1 - depth) * -2) * b.cos(turn * math.tau) * std + mean, result.dtype)


@pd_op.define(Trait.EFFECT, Trait.RANDOM)
def randint(check: Inference, *, shape: Dims, low: int, high: int, dtype: str = "int64") -> TensorType:
    result = require_kind(TensorType(check.sizes(shape), dtype), "iu", "the result")
    limits = np.iinfo(result.dtype)
    if not limits.min <= low < high <= limits.max + 1 or high - low >= 2**63:
        raise ShapeError(f"[{low}, {high}) must hold some numbers, fewer than 2^63, that are all of type {dtype}")
    return result


@randint.decomposition
def _(b: Builder, *, low: int, high: int, result: TensorType) -> Value:
    words = _hashed(b, b.builtin.random_key(), _positions(b, result.shape))
    return b.cast(b.cinn.logical_right_shift(words, 1) % (high - low) + low, result.dtype)


@pd_op.define(Trait.EFFECT, Trait.RANDOM)
def multinomial(check: Inference, x: TensorType, *, num_samples: Dim = 1, replacement: bool = False) -> TensorType:
    """Draws positions along the last axis, each with a chance in proportion to its element."""
    if require_kind(x, "f").rank not in (1, 2):
        raise ShapeError("the chances must be a vector, or rows of them")
    check.at_most(1, num_samples, "at least one sample is drawn")
    check.at_most(1 if replacement else num_samples, x.shape[-1], "there are enough classes to draw from")
    return TensorType([*x.shape[:-1], num_samples], INT64)
