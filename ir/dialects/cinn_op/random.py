"""The primitive behind random floats. An element is a hash of its position and of a key, so any kernel can compute it.

The hash is SplitMix64's, with the key mixed in twice so that no two draws are shifted copies of each other.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ...core.attributes import Dims
from ...core.builder import Builder
from ...core.definition import Trait, cinn_op
from ...core.inference import Inference, require_kind
from ...core.operations import Operation, Value
from ...core.types import FLOAT32, FLOAT64, INT32, INT64, Index, TensorType, float_limits, offset_of
from ...errors import ShapeError
from ..error_bounds import Bounds, Summation, exact_if_certain
from ..primitive import Formula
from ..scalars import Arithmetic, Element

STRIDE, FIRST_MULTIPLIER, SECOND_MULTIPLIER = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


def working_type(dtype: np.dtype) -> np.dtype:
    return FLOAT64 if dtype == FLOAT64 else FLOAT32


def digits_of(dtype: np.dtype) -> int:
    return np.finfo(dtype).nmant + 1


def last_below(high: float, low: float, dtype: np.dtype) -> float:
    """Rounding may carry a number up to `high`, which a half-open range lacks."""
    return float(np.nextafter(dtype.type(high), dtype.type(low)))


def _signed(word: int) -> int:
    return word - (word >> 63 << 64)


def hashed(apply: Callable[..., Element], key: Element, position: Element) -> Element:
    """64 random bits. `apply(function, *operands)` works on int64 elements, or on whole tensors of them."""

    def folded(word: Element, count: int) -> Element:
        return apply("bitwise_xor", word, apply("logical_right_shift", word, count))

    word = apply("add", apply("multiply", position, _signed(STRIDE)), key)
    word = apply("bitwise_xor", apply("multiply", folded(word, 30), _signed(FIRST_MULTIPLIER)), key)
    return folded(apply("multiply", folded(word, 27), _signed(SECOND_MULTIPLIER)), 31)


class UniformRandom(Formula):
    trait = Trait.HASH

    def shape_rule(
        self,
        check: Inference,
        key: TensorType,
        *,
        shape: Dims,
        min: float = 0.0,
        max: float = 1.0,
        dtype: str = "float32",
    ) -> TensorType:
        """From `min` up to, but not including, `max`. The same key always gives the same numbers."""
        if key != TensorType((), INT64):
            raise ShapeError(f"a key is one int64, not {key}")
        result = require_kind(TensorType(check.sizes(shape), dtype), "f", "the result")
        largest = float(float_limits(result.dtype).max)
        if not -largest <= min <= max <= largest or max - min > float(np.finfo(working_type(result.dtype)).max):
            raise ShapeError(f"[{min}, {max}) is not a range that {dtype} can span")
        return result

    def operand_indices(self, op: Operation, index: Index, inner: Index) -> list[Index]:
        return [()]

    def element(self, math: Arithmetic[Element], op: Operation, index: Index, operands: Sequence[Element]) -> Element:
        low, high, dtype, working = op["min"], op["max"], op.result.dtype, working_type(op.result.dtype)
        word = hashed(math.apply, operands[0], math.number(offset_of(op.result.shape, index), INT64))
        leading = math.apply("logical_right_shift", word, 64 - digits_of(working))
        # Most processors convert only int32 to floats a vector at a time.
        whole = math.cast(math.cast(leading, INT32 if working == FLOAT32 else INT64), working)
        fraction = math.apply("multiply", whole, 2.0 ** -digits_of(working))
        number = math.apply("add", math.apply("multiply", fraction, high - low), low)
        return math.cast(math.apply("minimum", number, last_below(high, low, dtype)), dtype)

    def to_pd(self, b: Builder, op: Operation) -> Value:
        return b.uniform(**op.attributes, seed=b.builtin.read_dims(op.input))

    def error_bounds(self, b: Builder, op: Operation, operands: Sequence[Bounds], summation: Summation) -> Bounds:
        return exact_if_certain(b, op, operands)


uniform_random = cinn_op.add(UniformRandom("uniform_random"))
