"""Fourier transforms, and mel filters. A complex signal has its real and imaginary parts along its last axis."""

from __future__ import annotations

from .....ir.core.inference import require_rank
from .....ir.core.operations import Value
from .....ir.core.types import FLOAT64
from .....ir.dims import Dim
from .....ir.errors import ShapeError
from ..elements import dtype_of_code
from ..folding import FoldingBuilder
from ..operands import axis_of, converted, fitted, known_number, positions, reshaped, size_in, widened
from ..rules import rule


def _transformed(b: FoldingBuilder, x: Value, axis: int, length: Dim, inverse: bool, onesided: bool) -> Value:
    """A one-sided spectrum lacks the negative frequencies of a real signal, which mirror the others."""
    if axis == x.rank - 1 or x.shape[-1] not in (1, 2):
        raise ShapeError("a signal's last axis holds a real part, or a real and an imaginary one")
    if onesided and inverse:
        spectrum = b.as_complex(fitted(b, fitted(b, x, x.rank - 1, 2), axis, length // 2 + 1))
        return b.unsqueeze(b.fft_c2r(spectrum, [axis], last_dim_size=length), -1)
    x = fitted(b, x, axis, length)
    if x.shape[-1] == 1:
        return b.as_real(b.fft_r2c(reshaped(b, x, x.shape[:-1]), [axis], forward=not inverse, onesided=onesided))
    spectrum = b.as_real(b.fft_c2c(b.as_complex(x), [axis], forward=not inverse))
    return fitted(b, spectrum, axis, length // 2 + 1) if onesided else spectrum


@rule("DFT")
def fourier_transform(
    b: FoldingBuilder,
    x: Value,
    length: Value | None = None,
    axis: Value | int | None = None,
    *,
    inverse: bool = False,
    onesided: bool = False,
    opset: int,
) -> Value:
    number = axis if isinstance(axis, int) else known_number(b, axis, "the axis", 1 if opset < 20 else -2)
    extent = x.shape[axis_of(number, x)]
    points = size_in(b, length) if length else 2 * (extent - 1) if inverse and onesided else extent
    return converted(b, _transformed(b, widened(b, x), axis_of(number, x), points, inverse, onesided), x.dtype)


@rule("STFT")
def short_time_transform(
    b: FoldingBuilder,
    x: Value,
    step: Value,
    window: Value | None = None,
    frame_length: Value | None = None,
    *,
    onesided: bool = True,
) -> Value:
    """A signal of two axes is real.

    In float32 a faint line of the spectrum may cancel to zero, and vocoders divide its two parts to get its phase.
    """
    signal = converted(b, b.unsqueeze(x, 2) if x.rank == 2 else x, FLOAT64)
    require_rank(signal.tensor, 3, "the signal")
    hop = known_number(b, step, "frame_step")
    length = window.shape[0] if window else size_in(b, frame_length) if frame_length else x.shape[1]
    if hop < 1:
        raise ShapeError("frame_step must be positive")
    samples = positions(b, (x.shape[1] - length) // hop + 1, 0, 2) * hop + positions(b, length, 1, 2)
    frames = b.cinn.gather(signal, [samples], 1)
    frames = frames * reshaped(b, converted(b, window, FLOAT64), [length, 1]) if window else frames
    return converted(b, _transformed(b, frames, 2, length, False, onesided), x.dtype)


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
