"""Conversions between element types, among them the narrow ones."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from .....ir.core.operations import Value
from .....ir.core.types import FLOAT64, INT32, kind_of
from .....ir.errors import ShapeError, UnsupportedError
from ..elements import AnyTensor, ElementType, NarrowTensor, NarrowType, dtype_of_code, held, type_of_code
from ..folding import FoldingBuilder
from ..operands import converted, reshaped
from ..rules import rule

RoundMode = Literal["up", "down", "nearest"]


@rule("Cast", narrow="reads")
def cast(b: FoldingBuilder, x: AnyTensor, *, to: int, saturate: bool = True, round_mode: RoundMode = "up") -> AnyTensor:
    return cast_to(b, held(x), type_of_code(to), saturate, round_mode)


@rule("CastLike", narrow="reads")
def cast_like(
    b: FoldingBuilder, x: AnyTensor, like: AnyTensor, *, saturate: bool = True, round_mode: RoundMode = "up"
) -> AnyTensor:
    return cast_to(b, held(x), like.dtype, saturate, round_mode)


def cast_to(b: FoldingBuilder, x: Value, dtype: ElementType, saturate: bool, round_mode: RoundMode = "up") -> AnyTensor:
    if not isinstance(dtype, NarrowType):
        return converted(b, x, dtype)
    if dtype.holder.kind != "f":
        narrow = _to_narrow_integer(b, x, int(dtype.numbers.min()), 1 << dtype.bits)
    elif 0 not in dtype.numbers:
        narrow = _to_power_of_two(b, b.abs(b.cast(x, FLOAT64)), dtype.numbers, saturate, round_mode)
    else:
        narrow = _to_narrow_float(b, b.cast(x, FLOAT64), dtype.numbers, saturate)
    return NarrowTensor(b.cast(narrow, dtype.holder), dtype)


def _to_narrow_integer(b: FoldingBuilder, x: Value, lowest: int, count: int) -> Value:
    """An integer wraps around. What a float that does not fit gives is undefined, and ONNX's own tests expect 0."""
    if kind_of(x.dtype) == "f":
        return b.cast(b.where((x > lowest - 1) & (x < lowest + count), x, 0), INT32)
    return (b.cast(x, INT32) - lowest) % count + lowest


def _count_below(b: FoldingBuilder, edges: np.ndarray, x: Value, *, or_equal: bool) -> Value:
    counts = b.searchsorted(b.stored("", edges), reshaped(b, x, [x.tensor.size]), right=or_equal)
    return reshaped(b, counts, x.shape)


def _to_narrow_float(b: FoldingBuilder, x: Value, numbers: np.ndarray, saturate: bool) -> Value:
    """A tie goes to the even place in the list of sizes. One place past the largest stands for all that overflow."""
    sizes = np.unique(np.abs(numbers[np.isfinite(numbers)])).astype(FLOAT64)
    ladder = np.append(sizes, 2 * sizes[-1] - sizes[-2])
    halfway, has_nan = (ladder[:-1] + ladder[1:]) / 2, np.isnan(numbers).any()
    below, above = (_count_below(b, halfway, b.abs(x), or_equal=or_equal) for or_equal in (False, True))
    overflow = sizes[-1] if saturate or not has_nan else math.inf if np.isinf(numbers).any() else math.nan
    size = b.cinn.gather(b.stored("", np.append(sizes, overflow)), [b.where(b.equal(below % 2, 0), below, above)])
    has_signed_zero = np.count_nonzero(numbers == 0) == 2
    is_negative = (x < 0) | (1 / x < 0) if has_signed_zero else (x < 0) & b.not_equal(size, 0)
    return b.where(b.isnan(x), math.nan if has_nan else 0, b.where(is_negative, -size, size))


def _to_power_of_two(b: FoldingBuilder, x: Value, numbers: np.ndarray, saturate: bool, round_mode: RoundMode) -> Value:
    powers = numbers[np.isfinite(numbers)].astype(FLOAT64)
    edges = powers * {"up": 1, "nearest": 1.5, "down": 2}[round_mode]
    place = _count_below(b, edges, x, or_equal=round_mode != "up")
    power = b.cinn.gather(b.stored("", np.append(powers, powers[-1] if saturate else math.nan)), [place])
    return b.where(b.isnan(x) if saturate else b.isnan(x) | (x < powers[0]), math.nan, power)


@rule("BitCast")
def bit_cast(b: FoldingBuilder, x: Value, *, to: int) -> Value:
    """Between integers a cast keeps the bits. No op of ours reads those of a float."""
    dtype = dtype_of_code(to)
    if dtype.itemsize != x.dtype.itemsize:
        raise ShapeError(f"{x.dtype} and {dtype} differ in width")
    if dtype != x.dtype and (kind_of(dtype) not in "iu" or kind_of(x.dtype) not in "biu"):
        raise UnsupportedError(f"the bits of {x.dtype} cannot be read as {dtype}; only those of integers, as integers")
    return converted(b, x, dtype)
