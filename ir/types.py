"""The types of values, and the places where tensors live."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from .dims import Dim
from .errors import Error, UnsupportedError

Shape = tuple[Dim, ...]

SHORT_NAMES = {
    np.dtype(name): short
    for name, short in {
        "bool": "bool",
        "uint8": "u8",
        "int8": "i8",
        "int16": "i16",
        "int32": "i32",
        "int64": "i64",
        "float16": "f16",
        "float32": "f32",
        "float64": "f64",
    }.items()
}
_BY_NAME = {dtype.name: dtype for dtype in SHORT_NAMES}
BOOL, INT32, INT64, FLOAT32, FLOAT64 = map(np.dtype, ["bool", "int32", "int64", "float32", "float64"])

CPU = "cpu"


def element_type(dtype: DTypeLike) -> np.dtype:
    name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    if name not in _BY_NAME:
        raise UnsupportedError(f"element type {name} is not supported; these are: {', '.join(_BY_NAME)}")
    return _BY_NAME[name]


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
        is_known = isinstance(dtype, np.dtype) and dtype in SHORT_NAMES
        vars(self).update(shape=tuple(shape), dtype=dtype if is_known else element_type(dtype), place=place)

    def __str__(self) -> str:
        return f"{SHORT_NAMES[self.dtype]}[{', '.join(map(str, self.shape))}]" + (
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
        return self if place == self.place else replace(self, place=place)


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
        return f"array<{SHORT_NAMES[self.dtype]}[{', '.join('?' if dim is None else str(dim) for dim in self.sizes)}]>"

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
    if dtype.kind == "f":
        return np.inf if highest else -np.inf
    if dtype.kind == "b":
        return highest
    return np.iinfo(dtype).max if highest else np.iinfo(dtype).min
