"""Reductions and orderings. An `axis` of None means every axis, and `keepdim` keeps those reduced with size 1."""

from __future__ import annotations

from collections.abc import Sequence

from numpy.typing import DTypeLike

from ...ir.core.types import element_type
from ..numpy import reductions
from ..tracing import Tensor, apply, as_tensor

Axes = int | Sequence[int] | None


def _axes(axis: Axes) -> Axes:
    """In Paddle an empty list also means every axis."""
    return None if isinstance(axis, Sequence) and not axis else axis


def sum(x: Tensor, axis: Axes = None, dtype: DTypeLike | None = None, keepdim: bool = False) -> Tensor:
    """The sum along `axis`, or of all elements. Booleans and integers give int64 unless `dtype` says otherwise."""
    return reductions.sum_(x, _axes(axis), dtype, keepdims=keepdim)


def prod(x: Tensor, axis: Axes = None, keepdim: bool = False, dtype: DTypeLike | None = None) -> Tensor:
    """The product along `axis`, or of all elements. Booleans and integers give int64 unless `dtype` says otherwise."""
    return reductions.prod(x, _axes(axis), dtype, keepdims=keepdim)


def mean(x: Tensor, axis: Axes = None, keepdim: bool = False) -> Tensor:
    """The mean along `axis`, or of all elements."""
    return reductions.mean(as_tensor(x), _axes(axis), keepdims=keepdim)


def max(x: Tensor, axis: Axes = None, keepdim: bool = False) -> Tensor:
    """The largest element along `axis`, or of all. NaN if there is one."""
    return reductions.max_(as_tensor(x), _axes(axis), keepdims=keepdim)


def min(x: Tensor, axis: Axes = None, keepdim: bool = False) -> Tensor:
    """The smallest element along `axis`, or of all. NaN if there is one."""
    return reductions.min_(as_tensor(x), _axes(axis), keepdims=keepdim)


def all(x: Tensor, axis: Axes = None, keepdim: bool = False) -> Tensor:
    """Whether every element along `axis`, or of the whole tensor, is true."""
    return reductions.all_(as_tensor(x), _axes(axis), keepdims=keepdim)


def any(x: Tensor, axis: Axes = None, keepdim: bool = False) -> Tensor:
    """Whether any element along `axis`, or of the whole tensor, is true."""
    return reductions.any_(as_tensor(x), _axes(axis), keepdims=keepdim)


def var(x: Tensor, axis: Axes = None, unbiased: bool = True, keepdim: bool = False) -> Tensor:
    """The variance. Unlike NumPy's, it divides by one less than the count unless `unbiased` is false."""
    return reductions.var(x, _axes(axis), ddof=int(unbiased), keepdims=keepdim)


def std(x: Tensor, axis: Axes = None, unbiased: bool = True, keepdim: bool = False) -> Tensor:
    """The square root of `var`."""
    return reductions.std(x, _axes(axis), ddof=int(unbiased), keepdims=keepdim)


def logsumexp(x: Tensor, axis: Axes = None, keepdim: bool = False) -> Tensor:
    """`log(sum(exp(x)))`, without overflow."""
    return apply("logsumexp", as_tensor(x), axis=() if axis is None else axis, keepdim=keepdim)


def cumsum(x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """The running sum along `axis`, or through the flattened tensor. Its type is that of `sum`."""
    return reductions.cumsum(x, axis, dtype)


def argmax(x: Tensor, axis: int | None = None, keepdim: bool = False, dtype: DTypeLike = "int64") -> Tensor:
    """The index of the first largest element along `axis`, or in the flattened tensor. A NaN wins."""
    return apply(
        "argmax", as_tensor(x), axis=axis or 0, flatten=axis is None, keepdims=keepdim, dtype=element_type(dtype)
    )


def argmin(x: Tensor, axis: int | None = None, keepdim: bool = False, dtype: DTypeLike = "int64") -> Tensor:
    """The index of the first smallest element along `axis`, or in the flattened tensor. A NaN wins."""
    return apply(
        "argmin", as_tensor(x), axis=axis or 0, flatten=axis is None, keepdims=keepdim, dtype=element_type(dtype)
    )


def sort(x: Tensor, axis: int = -1, descending: bool = False) -> Tensor:
    """The elements in order along `axis`. NaN counts as the largest."""
    return apply("argsort", as_tensor(x), axis=axis, descending=descending)[0]


def argsort(x: Tensor, axis: int = -1, descending: bool = False) -> Tensor:
    """The indices that sort `x` along `axis`. Equal elements keep their order."""
    return apply("argsort", as_tensor(x), axis=axis, descending=descending)[1]


def topk(x: Tensor, k: int, axis: int | None = None, largest: bool = True) -> tuple[Tensor, Tensor]:
    """The `k` largest or smallest elements along `axis` (by default the last), in order, and their indices."""
    return apply("topk", as_tensor(x), k=k, axis=-1 if axis is None else axis, largest=largest)


def nonzero(x: Tensor) -> Tensor:
    """The coordinates of the elements that are not zero, one row for each."""
    return apply("nonzero", as_tensor(x))
