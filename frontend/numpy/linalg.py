"""Products, norms, factorizations and Fourier transforms."""

from __future__ import annotations

import math
import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir.core.types import FLOAT32, FLOAT64, is_half
from ...ir.errors import ShapeError, UnsupportedError
from ..tracing import Tensor, Traced, apply, as_tensor, cast, dims_of, rule
from .promotion import floating, promoted, without_bfloat16
from .shapes import as_axes, flattened


@rule(np.einsum)
def einsum(subscripts: str, *operands: Tensor, optimize: Any = False) -> Tensor:
    if not isinstance(subscripts, str):
        raise UnsupportedError("numpy.einsum is traced only with its subscripts in a string")
    result = apply("einsum", promoted(*map(as_tensor, operands)), equation=subscripts)
    if len(operands) == 1 and isinstance(lone := operands[0], Traced) and result.ndim and not _sums(subscripts):
        return lone.view_or_copy(result)
    return result


def _sums(subscripts: str) -> bool:
    given, arrow, kept = subscripts.partition("->")
    letters = [letter for letter in given if letter.isalpha()]
    return not set(letters) <= set(kept) if arrow else len(set(letters)) < len(letters)


@rule(np.tensordot)
def tensordot(a: Tensor, b: Tensor, axes: Any = 2) -> Tensor:
    a, b = as_tensor(a), as_tensor(b)
    left_axes, right_axes = axes if isinstance(axes, Sequence) else (range(-axes, 0), range(axes))
    left_axes, right_axes = as_axes(left_axes, a.ndim), as_axes(right_axes, b.ndim)
    if len(left_axes) != len(right_axes):
        raise ShapeError("tensordot contracts equally many axes of each operand")
    left, right = string.ascii_lowercase[: a.ndim], list(string.ascii_uppercase[: b.ndim])
    for left_axis, right_axis in zip(left_axes, right_axes, strict=True):
        right[right_axis] = left[left_axis]
    labels = left + "".join(right)
    kept = "".join(label for label in labels if labels.count(label) == 1)
    return einsum(f"{left},{''.join(right)}->{kept}", a, b)


def _product(a: Tensor, b: Tensor) -> Tensor:
    """Unlike `@`, this keeps bfloat16."""
    return apply("matmul", *promoted(a, b))


@rule(np.dot)
def dot(a: Tensor, b: Tensor) -> Tensor:
    a, b = as_tensor(a), as_tensor(b)
    if not a.ndim or not b.ndim:
        return a * b
    return _product(a, b) if b.ndim <= 2 else tensordot(a, b, (-1, -2))


@rule(np.inner)
def inner(a: Tensor, b: Tensor) -> Tensor:
    a, b = as_tensor(a), as_tensor(b)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


rule(np.outer)(lambda a, b: flattened(as_tensor(a))[:, None] * flattened(as_tensor(b)))
rule(np.vdot)(lambda a, b: _product(flattened(as_tensor(a)), flattened(as_tensor(b))))


@rule(np.linalg.norm)
def norm(x: Traced, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    x, axes = without_bfloat16(floating(x), FLOAT64), as_axes(axis, x.ndim)
    if ord is None or (ord, len(axes)) in (("fro", 2), (2, 1)):
        return np.sqrt((x * x).sum(axes, keepdims=keepdims))
    if len(axes) != 1 or isinstance(ord, str):
        raise UnsupportedError(f"numpy.linalg.norm cannot be traced with ord={ord!r} over {len(axes)} axes")
    if math.isinf(ord):
        return (abs(x).max if ord > 0 else abs(x).min)(axes, keepdims=keepdims)
    if ord == 0:
        return x.astype(bool).sum(axes, x.dtype, keepdims=keepdims)
    return (abs(x) ** float(ord)).sum(axes, keepdims=keepdims) ** (1 / float(ord))


rule(np.linalg.matmul)(lambda x1, x2: np.matmul(x1, x2))
rule(np.kron)(lambda a, b: apply("kron", *promoted(as_tensor(a), as_tensor(b))))


@rule(np.cross)
def cross(a: Tensor, b: Tensor) -> Tensor:
    a, b = promoted(as_tensor(a), as_tensor(b))
    if dims_of(a)[-1:] != (3,) or dims_of(b)[-1:] != (3,):
        raise UnsupportedError("only the cross product in three dimensions has ops")
    return np.stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in [(1, 2), (2, 0), (0, 1)]], -1)


def _for_lapack(*matrices: Tensor) -> tuple[Tensor, ...]:
    operands = promoted(*(floating(as_tensor(each)) for each in matrices))
    if operands[0].dtype not in (FLOAT32, FLOAT64):
        raise UnsupportedError("LAPACK has no such element type")
    return operands


@rule(np.linalg.solve)
def solve(a: Tensor, b: Tensor) -> Tensor:
    a, b = _for_lapack(a, b)
    if a.ndim != 2 or b.ndim > 2:  # For a batch, Paddle tells vectors from matrices in another way.
        raise UnsupportedError("only a single system has an op")
    return apply("solve", a, b)


rule(np.linalg.inv)(lambda a: apply("inverse", *_for_lapack(a)))
rule(np.linalg.det)(lambda a: apply("det", *_for_lapack(a)))
rule(np.linalg.cholesky)(lambda a: apply("cholesky", *_for_lapack(a)))
rule(np.linalg.eigvalsh)(lambda a: apply("eigvalsh", *_for_lapack(a)))


def _spectral(a: Tensor, *, is_real: bool = False) -> Tensor:
    a = floating(as_tensor(a))
    if is_half(a.dtype) or (is_real and a.dtype.kind == "c"):
        raise UnsupportedError("the Fourier transforms have no op for this element type")
    return a if is_real else cast(a, np.result_type(a.dtype, np.complex64))


def _transform(a: Tensor, axes: Any, norm: str | None, *, forward: bool) -> Tensor:
    a = _spectral(a)
    return apply("fft_c2c", a, axes=as_axes(axes, a.ndim), normalization=norm or "backward", forward=forward)


def _define_transforms(along_one: Any, along_two: Any, along_all: Any, *, forward: bool) -> None:
    rule(along_one)(lambda a, *, axis=-1, norm=None: _transform(a, axis, norm, forward=forward))
    rule(along_two)(lambda a, *, axes=(-2, -1), norm=None: _transform(a, axes, norm, forward=forward))
    rule(along_all)(lambda a, *, axes=None, norm=None: _transform(a, axes, norm, forward=forward))


_define_transforms(np.fft.fft, np.fft.fft2, np.fft.fftn, forward=True)
_define_transforms(np.fft.ifft, np.fft.ifft2, np.fft.ifftn, forward=False)


@rule(np.fft.rfft)
def rfft(a: Tensor, *, axis: int = -1, norm: str | None = None) -> Tensor:
    a = _spectral(a, is_real=True)
    return apply("fft_r2c", a, axes=as_axes(axis, a.ndim), normalization=norm or "backward")
