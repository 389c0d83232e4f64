"""Discrete Fourier transforms, one axis at a time."""

from __future__ import annotations

from ...ir.core.attributes import Ints
from ...ir.core.types import TensorType
from .registry import Array, ArrayModule, is_cupy, kernel

# A transform in one direction is the conjugate of that in the other, under the opposite normalization.
_OPPOSITE = {"backward": "forward", "forward": "backward", "ortho": "ortho"}


@kernel()
def fft_c2c(xp: ArrayModule, x: Array, *, axes: Ints, normalization: str, forward: bool) -> Array:
    for axis in axes if x.size else ():
        x = (xp.fft.fft if forward else xp.fft.ifft)(x, None, axis, normalization)
    return x


@kernel()
def fft_r2c(
    xp: ArrayModule, x: Array, *, axes: Ints, normalization: str, forward: bool, onesided: bool, result: TensorType
) -> Array:
    if not x.size:
        return xp.zeros(result.shape, result.dtype)
    if not onesided:
        return fft_c2c(xp, x.astype(result.dtype), axes=axes, normalization=normalization, forward=forward)
    half = xp.fft.rfft(x, None, axes[-1], normalization if forward else _OPPOSITE[normalization])
    half = half if forward else xp.conjugate(half)
    return fft_c2c(xp, half, axes=axes[:-1], normalization=normalization, forward=forward)


@kernel()
def fft_c2r(xp: ArrayModule, x: Array, *, axes: Ints, normalization: str, forward: bool, result: TensorType) -> Array:
    if not x.size:
        return xp.zeros(result.shape, result.dtype)
    half = fft_c2c(xp, x, axes=axes[:-1], normalization=normalization, forward=forward)
    half, points = xp.moveaxis(xp.conjugate(half) if forward else half, axes[-1], -1), int(result.shape[axes[-1]])
    if is_cupy(xp):  # cuFFT counts on the frequencies that mirror themselves being real, where NumPy makes them so
        half = xp.where(2 * xp.arange(half.shape[-1]) % points == 0, half.real, half)
    signal = xp.fft.irfft(half, points, -1, _OPPOSITE[normalization] if forward else normalization)
    return xp.moveaxis(signal, -1, axes[-1])
