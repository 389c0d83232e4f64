"""Fourier transforms, and mel filters. A complex signal has its real and imaginary parts along its last axis."""

from __future__ import annotations

import math

from .....ir.core.operations import Value
from .....ir.core.types import FLOAT64, INT64
from ..elements import dtype_of_code
from ..folding import FoldingBuilder
from ..operands import converted, positions, reshaped, size_in
from ..rules import rule


@rule("MelWeightMatrix")
def mel_weights(
    b: FoldingBuilder,
    bins: Value,
    dft_length: Value,
    sample_rate: Value,
    low: Value,
    high: Value,
    *,
    output_datatype: int = 1,
) -> Value:
    """A triangle for each bin. Their corners are evenly spaced in mels, and rounded down to lines of the spectrum."""
    count, length = size_in(b, bins), size_in(b, dft_length)
    rate, low, high = (converted(b, reshaped(b, each, ()), FLOAT64) for each in (sample_rate, low, high))
    first, last = b.log1p(low / 700), b.log1p(high / 700)

    def corner(offset: int) -> Value:
        mels = first + (positions(b, count, 1, 2, FLOAT64) + offset) * ((last - first) / (count + 2))
        return b.floor(b.expm1(mels) * 700 * (length + 1) / rate)

    line, (left, peak, right) = positions(b, length // 2 + 1, 0, 2, FLOAT64), map(corner, range(3))
    slope = b.where(line < peak, (line - left) / (peak - left), (right - line) / (right - peak))
    weights = b.where(b.equal(line, peak), 1, b.where((line > left) & (line < right), slope, 0))
    return converted(b, weights, dtype_of_code(output_datatype))
