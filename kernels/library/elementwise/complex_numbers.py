"""Complex numbers and their parts."""

from __future__ import annotations

from ....ir.core.types import TensorType, kind_of
from ..registry import Array, ArrayModule, kernel


@kernel()
def complex_(xp: ArrayModule, real: Array, imag: Array, *, result: TensorType) -> Array:
    """Each part is copied in: `real + 1j * imag` would make NaN of an infinity."""
    numbers = xp.empty(result.shape, result.dtype)
    numbers.real[...], numbers.imag[...] = real, imag
    return numbers


@kernel()
def real(xp: ArrayModule, x: Array) -> Array:
    return x.real


@kernel()
def imag(xp: ArrayModule, x: Array) -> Array:
    return x.imag


@kernel()
def conj(xp: ArrayModule, x: Array) -> Array:
    return xp.conjugate(x) if kind_of(x.dtype) == "c" else x


@kernel()
def angle(xp: ArrayModule, x: Array) -> Array:
    return xp.arctan2(x.imag, x.real)


@kernel()
def as_complex(xp: ArrayModule, x: Array, *, result: TensorType) -> Array:
    return complex_(xp, x[..., 0], x[..., 1], result=result)


@kernel()
def as_real(xp: ArrayModule, x: Array) -> Array:
    return xp.stack([x.real, x.imag], -1)
