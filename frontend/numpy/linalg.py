"""Products and norms."""

from __future__ import annotations

import math
import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir.core.types import FLOAT64
from ...ir.errors import ShapeError, UnsupportedError
from ..tracing import Tensor, Traced, apply, as_tensor, rule
from .promotion import floating, promoted, without_bfloat16
from .shapes import as_axes, flattened


@rule(np.einsum)
def einsum(subscripts: str, *operands: Tensor, optimize: Any = False) -> Tensor:
    if not isinstance(subscripts, str):
        raise UnsupportedError("numpy.einsum is traced only with its subscripts in a string")
    return apply("einsum", promoted(*map(as_tensor, operands)), equation=subscripts)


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
