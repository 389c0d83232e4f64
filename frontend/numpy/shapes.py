"""The same elements in another shape or order. In NumPy these are views, so a write to one reaches its base."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir.core.inference import normal_axes, normal_axis
from ...ir.core.types import size_of
from ...ir.errors import ShapeError, UnsupportedError
from ..tracing import Tensor, Traced, apply, as_dim, as_tensor, dims_of, rule

_READ_ONLY = "the result of {} is read-only; write to a .copy() of it"


def as_shape(shape: Any) -> tuple[Any, ...]:
    """Dims, and traced integers for those that depend on the data."""
    sizes = shape if isinstance(shape, Sequence) or (isinstance(shape, np.ndarray) and shape.ndim) else [shape]
    return tuple(size if isinstance(size, Traced) and size.ndim else as_dim(size) for size in sizes)


def as_axes(axis: Any, rank: int) -> tuple[int, ...]:
    """None means every axis."""
    if axis is None:
        return tuple(range(rank))
    return normal_axes([operator.index(each) for each in (axis if isinstance(axis, Sequence) else [axis])], rank)


def reshaped(x: Tensor, shape: Any) -> Tensor:
    """A new array. Paddle's reshape would take a size of 0 to mean "as it was"."""
    shape = as_shape(shape)
    if not any(isinstance(size, int) and size < 0 for size in shape):
        return apply("reshape", x, shape=shape, exact=any(not isinstance(size, int) or not size for size in shape))
    has_zero = any(isinstance(size, int) and size == 0 for size in shape)
    return apply("cinn_op.reshape" if has_zero else "reshape", x, shape=shape)


def flattened(x: Tensor) -> Tensor:
    return reshaped(x, [size_of(dims_of(x))])


def _with_unit_axes(x: Tensor, shape: Sequence[Any]) -> Tensor:
    """Adding or dropping axes of size 1 gives a view whatever the layout."""
    if not isinstance(x, Traced):
        return reshaped(x, shape)
    return x.view_by(lambda base: reshaped(base, shape), lambda base, view: reshaped(view, dims_of(base)))


def read_only(result: Traced, base: Tensor, function: str) -> Traced:
    result.storage.why_read_only = _READ_ONLY.format(function)
    return base.view_or_copy(result) if isinstance(base, Traced) else result


@rule(np.reshape)
def reshape(a: Traced, shape: Any, order: str = "C") -> Traced:
    if order != "C":
        raise UnsupportedError(f"numpy.reshape and numpy.ravel cannot be traced with order={order!r}")
    sizes, is_contiguous = as_shape(shape), a.storage.is_contiguous
    view = a.view_by(
        lambda base: reshaped(base, sizes), lambda base, view: reshaped(view, dims_of(base)), is_contiguous
    )
    view.storage.is_contiguous = is_contiguous
    return view


@rule(np.ravel)
def ravel(a: Traced, order: str = "C") -> Traced:
    return reshape(a, a.size, order)


@rule(np.expand_dims)
def expand_dims(a: Tensor, axis: Any) -> Tensor:
    rank = a.ndim + (len(axis) if isinstance(axis, Sequence) else 1)
    added, sizes = as_axes(axis, rank), iter(dims_of(a))
    return _with_unit_axes(a, [1 if number in added else next(sizes) for number in range(rank)])


@rule(np.squeeze)
def squeeze(a: Traced, axis: Any = None) -> Traced:
    dropped = [number for number in as_axes(axis, a.ndim) if axis is not None or a.shape[number] == 1]
    return _with_unit_axes(a, [size for number, size in enumerate(dims_of(a)) if number not in dropped])


def with_rank(x: Tensor, rank: int) -> Tensor:
    x = as_tensor(x)
    return x if x.ndim >= rank else expand_dims(x, range(rank - x.ndim))


rule(np.atleast_1d)(lambda array: with_rank(array, 1))
rule(np.atleast_2d)(lambda array: with_rank(array, 2))


@rule(np.transpose)
def transpose(a: Traced, axes: Sequence[int] | None = None) -> Traced:
    order = tuple(reversed(range(a.ndim))) if axes is None else as_axes(list(axes), a.ndim)
    return a.view_by(
        lambda base: apply("transpose", base, perm=order),
        lambda base, view: apply("transpose", view, perm=np.argsort(order)),
    )


@rule(np.swapaxes)
def swapaxes(a: Traced, axis1: int, axis2: int) -> Traced:
    first, second = normal_axis(axis1, a.ndim), normal_axis(axis2, a.ndim)
    return transpose(a, [{first: second, second: first}.get(axis, axis) for axis in range(a.ndim)])


rule(np.matrix_transpose)(lambda x: swapaxes(x, -1, -2))


@rule(np.moveaxis)
def moveaxis(a: Traced, source: Any, destination: Any) -> Traced:
    sources, destinations = as_axes(source, a.ndim), as_axes(destination, a.ndim)
    if len(sources) != len(destinations):
        raise ShapeError("moveaxis needs a destination for each source")
    moved = dict(zip(destinations, sources, strict=True))
    others = (axis for axis in range(a.ndim) if axis not in sources)
    return transpose(a, [moved[axis] if axis in moved else next(others) for axis in range(a.ndim)])


@rule(np.flip)
def flip(m: Traced, axis: Any = None) -> Traced:
    axes = as_axes(axis, m.ndim)
    return m[tuple(slice(None, None, -1 if number in axes else 1) for number in range(m.ndim))]


rule(np.flipud)(lambda m: flip(m, 0))
rule(np.fliplr)(lambda m: flip(m, 1))


@rule(np.broadcast_to)
def broadcast_to(array: Traced, shape: Any) -> Traced:
    return read_only(apply("expand", array, shape=as_shape(shape)), array, "broadcast_to")


@rule(np.broadcast_arrays)
def broadcast_arrays(*args: Tensor) -> tuple[Traced, ...]:
    results = apply("broadcast_tensors", args)
    return tuple(read_only(result, base, "broadcast_arrays") for result, base in zip(results, args, strict=True))


@rule(np.diagonal)
def diagonal(a: Traced, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Traced:
    return read_only(apply("diagonal", a, offset=offset, axis1=axis1, axis2=axis2), a, "diagonal")


@rule(np.diag)
def diag(v: Traced, k: int = 0) -> Traced:
    return diagonal(v, k) if v.ndim == 2 else apply("diag", v, offset=k)
