"""New tensors. Under `to_static` their sizes may be dynamic, such as those of `x.shape`.

In eager mode they are NumPy arrays, unless they are made from a CuPy array.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from ...ir.core.types import CPU, element_type, kind_of
from ...scope.device import adopted, is_on_device
from ..numpy.promotion import is_weak, result_type
from ..numpy.shapes import as_shape
from ..tracing import Tensor, Traced, apply, as_tensor
from ..tracing.application import on_host


def to_tensor(data: Any, dtype: DTypeLike | None = None) -> Tensor:
    """A copy of `data`, typed as by `np.array`.

    Under `to_static` the copy is a traced value, so other traced values can index it or be written to it.
    """
    x = as_tensor(data)
    return apply("cast", x, dtype=x.dtype if dtype is None else element_type(dtype))


def full(
    shape: Sequence[int], fill_value: Tensor, dtype: DTypeLike | None = None, *, force_cpu: bool = False
) -> Tensor:
    """A tensor of one value, by default float32. `force_cpu` keeps it on the CPU whatever the program's place."""
    dtype, shape = element_type("float32" if dtype is None else dtype), as_shape(on_host(shape))
    value = fill_value if is_weak(fill_value) and not isinstance(fill_value, Traced) else as_tensor(fill_value)
    if isinstance(value, Traced) or (is_on_device(value := adopted(value)) and not force_cpu):
        return apply("full_with_tensor", value, shape=shape, dtype=dtype)
    return apply("full", shape=shape, value=value, dtype=dtype, place=CPU if force_cpu else None)


def zeros(shape: Sequence[int], dtype: DTypeLike | None = None) -> Tensor:
    """A tensor of zeros, by default float32."""
    return full(shape, 0, dtype)


def ones(shape: Sequence[int], dtype: DTypeLike | None = None) -> Tensor:
    """A tensor of ones, by default float32."""
    return full(shape, 1, dtype)


def full_like(x: Tensor, fill_value: Tensor, dtype: DTypeLike | None = None) -> Tensor:
    """A tensor of one value, with the shape of `x` and by default its element type."""
    x = as_tensor(x)
    dtype = element_type(x.dtype if dtype is None else dtype)
    if is_on_device(x := adopted(x)):  # then so is the result
        return apply("full_like", x, full((), fill_value, dtype), dtype=dtype)
    return full(x.shape, fill_value, dtype)


def zeros_like(x: Tensor, dtype: DTypeLike | None = None) -> Tensor:
    """Zeros, with the shape of `x` and by default its element type."""
    return full_like(x, 0, dtype)


def ones_like(x: Tensor, dtype: DTypeLike | None = None) -> Tensor:
    """Ones, with the shape of `x` and by default its element type."""
    return full_like(x, 1, dtype)


def arange(start: float = 0, end: float | None = None, step: float = 1, dtype: DTypeLike | None = None) -> Tensor:
    """Numbers from `start` up to but not including `end`: int64, or float32 if any argument is a float."""
    start, end = (0, start) if end is None else (start, end)
    if dtype is None:
        dtype = "float32" if kind_of(result_type(start, end, step)) == "f" else "int64"
    return apply("arange", start=start, end=end, step=step, dtype=element_type(dtype))


def eye(num_rows: int, num_columns: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """A matrix with ones on its diagonal, by default square and float32."""
    columns = num_rows if num_columns is None else num_columns
    return apply(
        "eye", num_rows=num_rows, num_columns=columns, dtype=element_type("float32" if dtype is None else dtype)
    )


def tril(x: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix with zeros above this diagonal."""
    return apply("tril", as_tensor(x), diagonal=diagonal)


def triu(x: Tensor, diagonal: int = 0) -> Tensor:
    """Each matrix with zeros below this diagonal."""
    return apply("triu", as_tensor(x), diagonal=diagonal)
