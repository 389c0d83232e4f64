"""Random tensors. Each draw takes a key, from which `cinn_op/random.py` computes every element.

As in Paddle, a `seed` other than 0 makes an op give the same numbers on every run.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...core.attributes import Dims
from ...core.builder import Builder
from ...core.definition import Trait, pd_op
from ...core.inference import Inference, require_kind
from ...core.operations import Value
from ...core.types import INT64, Shape, TensorType
from ...dims import Dim
from ...errors import ShapeError
from .. import cinn_op
from ..cinn_op.random import hashed, working_type
from .shape.slice import sliced


def draw_fractions(b: Builder, shape: Shape, dtype: np.dtype, seed: int) -> Value:
    """One draw from [0, 1)."""
    return b.cinn.uniform_random(b.builtin.random_key(seed), shape, dtype=dtype)


@pd_op.define(Trait.EFFECT, Trait.RANDOM)
def uniform(
    check: Inference, *, shape: Dims, min: float = -1.0, max: float = 1.0, dtype: str = "float32", seed: Dim = 0
) -> TensorType:
    """A `seed` that only a run computes is the key itself, and the op then takes none from the generator."""
    return cinn_op.uniform_random.infer(check, TensorType((), INT64), shape=shape, min=min, max=max, dtype=dtype)


@uniform.to_cinn
def _(b: Builder, *, shape: Dims, min: float, max: float, dtype: str, seed: Dim) -> Value:
    key = b.builtin.random_key(seed) if isinstance(seed, int) else b.full((), seed, INT64)
    return b.cinn.uniform_random(key, shape, min, max, dtype)


@pd_op.define(Trait.EFFECT, Trait.RANDOM)
def gaussian(
    check: Inference, *, shape: Dims, mean: float = 0.0, std: float = 1.0, dtype: str = "float32", seed: int = 0
) -> TensorType:
    return require_kind(TensorType(check.sizes(shape), dtype), "f", "the result")


@gaussian.decomposition
def _(b: Builder, *, mean: float, std: float, seed: int, result: TensorType) -> Value:
    """Box and Muller's transform, of two fractions for each element."""
    pairs = draw_fractions(b, (result.size, 2), working_type(result.dtype), seed)
    depth, turn = (b.cinn.reshape(sliced(b, pairs, {1: (column, 1, 1)}), result.shape) for column in (0, 1))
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
    def apply(function: str, *operands: Any) -> Value:
        return b.create(cinn_op.logical_right_shift if function == "logical_right_shift" else function, *operands)

    words = hashed(apply, b.builtin.random_key(), b.cinn.reshape(b.cinn.iota([result.size]), result.shape))
    return b.cast(b.cinn.logical_right_shift(words, 1) % (high - low) + low, result.dtype)


@pd_op.define(Trait.EFFECT, Trait.RANDOM)
def multinomial(check: Inference, x: TensorType, *, num_samples: Dim = 1, replacement: bool = False) -> TensorType:
    """Draws positions along the last axis, each with a chance in proportion to its element."""
    if require_kind(x, "f").rank not in (1, 2):
        raise ShapeError("the chances must be a vector, or rows of them")
    check.at_most(1, num_samples, "at least one sample is drawn")
    check.at_most(1 if replacement else num_samples, x.shape[-1], "there are enough classes to draw from")
    return TensorType([*x.shape[:-1], num_samples], INT64)


@pd_op.define(Trait.EFFECT, Trait.RANDOM)
def bernoulli(x: TensorType) -> TensorType:
    """Each element is 1 with the chance that `x` gives it, and otherwise 0."""
    return require_kind(x, "f")


@bernoulli.decomposition
def _(b: Builder, x: Value) -> Value:
    return b.cast(draw_fractions(b, x.shape, x.dtype, 0) < x, x.dtype)
