"""The types of values, and the places where tensors live."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from ..dims import Dim
from ..errors import Error, UnsupportedError
from ..forking import no_fork

Shape = tuple[Dim, ...]

SHORT_NAMES = {
    "bool": "bool",
    "uint8": "u8",
    "uint16": "u16",
    "uint32": "u32",
    "uint64": "u64",
    "int8": "i8",
    "int16": "i16",
    "int32": "i32",
    "int64": "i64",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
    "complex64": "c64",
    "complex128": "c128",
}
_NUMPY_TYPES = frozenset(np.dtype(name) for name in SHORT_NAMES if name != "bfloat16")
BOOL, INT32, INT64, FLOAT32, FLOAT64 = map(np.dtype, ["bool", "int32", "int64", "float32", "float64"])
UINT32, UINT64, COMPLEX64, COMPLEX128 = map(np.dtype, ["uint32", "uint64", "complex64", "complex128"])

CPU = "cpu"


def kind_of(dtype: np.dtype) -> str:
    """NumPy's `kind`, in which bfloat16 is a float too."""
    return "f" if dtype.kind == "V" and dtype.name == "bfloat16" else dtype.kind


def is_half(dtype: np.dtype) -> bool:
    """Whether it is float16 or bfloat16, which are stored in two bytes and computed in float32."""
    return dtype.itemsize == 2 and kind_of(dtype) == "f"


def is_inexact(dtype: np.dtype) -> bool:
    """Whether it is a float or a complex type."""
    return kind_of(dtype) in "fc"


def real_type(dtype: np.dtype) -> np.dtype:
    """The type of each part of a complex number. Any other type is its own."""
    return {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}.get(dtype, dtype)


def widest_type(dtype: np.dtype) -> np.dtype:
    """The type in which to compute when rounding must not show: float64, or complex128 for a complex type."""
    return COMPLEX128 if kind_of(dtype) == "c" else FLOAT64


def float_limits(dtype: np.dtype) -> np.finfo:
    """NumPy's `finfo`, which does not know bfloat16."""
    if dtype.kind == "f":
        return np.finfo(dtype)
    with no_fork:
        import ml_dtypes

    return ml_dtypes.finfo(dtype)


@functools.lru_cache(maxsize=64)
def name_of(dtype: np.dtype) -> str:
    """NumPy's `name`, which it works out anew each time."""
    return dtype.name


def element_type(dtype: DTypeLike) -> np.dtype:
    name = dtype if isinstance(dtype, str) else name_of(np.dtype(dtype))
    if name not in SHORT_NAMES:
        raise UnsupportedError(f"element type {name} is not supported; these are: {', '.join(SHORT_NAMES)}")
    if name == "bfloat16":
        with no_fork:
            import ml_dtypes  # which takes up to a second

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(name)


def check_place(place: str) -> str:
    if not isinstance(place, str) or not re.fullmatch(r"cpu|gpu:\d+", place):
        raise Error(f'a place is "cpu" or "gpu:N", not {place!r}')
    return place


@dataclass(frozen=True, init=False)
class TensorType:
    shape: Shape
    dtype: np.dtype
    place: str | None  # None until the program is placed

    def __init__(self, shape: Iterable[Dim], dtype: DTypeLike, place: str | None = None) -> None:
        is_known = isinstance(dtype, np.dtype) and dtype in _NUMPY_TYPES
        vars(self).update(shape=tuple(shape), dtype=dtype if is_known else element_type(dtype), place=place)

    def __str__(self) -> str:
        return f"{SHORT_NAMES[name_of(self.dtype)]}[{', '.join(map(str, self.shape))}]" + (
            f"@{self.place}" if self.place else ""
        )

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Dim:
        return size_of(self.shape)

    @property
    def is_static(self) -> bool:
        return all(isinstance(dim, int) for dim in self.shape)

    def with_shape(self, shape: Iterable[Dim]) -> TensorType:
        return TensorType(shape, self.dtype)

    def with_dtype(self, dtype: DTypeLike) -> TensorType:
        return TensorType(self.shape, dtype)

    def on(self, place: str | None) -> TensorType:
        return self if place == self.place else TensorType(self.shape, self.dtype, place)


@dataclass(frozen=True)
class ArrayType:
    """A list of tensors of one element type and rank. `sizes` has None where they may differ.

    Nothing is known of an array that has never been written: its `dtype` is None.
    """

    dtype: np.dtype | None = None
    sizes: tuple[Dim | None, ...] = ()

    def __str__(self) -> str:
        if self.dtype is None:
            return "array<>"
        sizes = ", ".join("?" if dim is None else str(dim) for dim in self.sizes)
        return f"array<{SHORT_NAMES[self.dtype.name]}[{sizes}]>"

    def on(self, place: str | None) -> ArrayType:
        return self

    def joined(self, other: ArrayType) -> ArrayType:
        if self.dtype is None or other.dtype is None:
            return other if self.dtype is None else self
        if (self.dtype, len(self.sizes)) != (other.dtype, len(other.sizes)):
            raise UnsupportedError(f"an array's tensors must have one rank and element type, not {self} and {other}")
        return ArrayType(self.dtype, tuple(a if a == b else None for a, b in zip(self.sizes, other.sizes, strict=True)))


Type = TensorType | ArrayType


def size_of(shape: Iterable[Dim]) -> Dim:
    size: Dim = 1
    for dim in shape:
        size = size * dim
    return size


def dims_of(type: Type) -> Shape:
    """Every dim that a type mentions."""
    return type.shape if isinstance(type, TensorType) else tuple(dim for dim in type.sizes if dim is not None)


def extreme_of(dtype: np.dtype, *, highest: bool) -> bool | int | float:
    if is_inexact(dtype):
        return np.inf if highest else -np.inf
    if kind_of(dtype) == "b":
        return highest
    return np.iinfo(dtype).max if highest else np.iinfo(dtype).min


Index = tuple[Dim, ...]


def offset_of(shape: Shape, index: Index) -> Dim:
    offset: Dim = 0
    for size, position in zip(shape, index, strict=True):
        offset = offset * size + position
    return offset


def index_at(offset: Dim, shape: Shape) -> list[Dim]:
    """Undoes `offset_of`. Each division is of the offset itself, by a stride, so that none can overflow."""
    counts = [0 if shape[0] == 1 and axis == 0 else offset // size_of(shape[axis + 1 :]) for axis in range(len(shape))]
    return [count - outer * size for outer, count, size in zip([0, *counts], counts, shape, strict=False)]
