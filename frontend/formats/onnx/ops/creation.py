"""Constants, ranges and random tensors."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from .....ir.core.attributes import Floats, Ints
from .....ir.core.contents import uniform_value
from .....ir.core.inference import normal_axis, require_rank
from .....ir.core.operations import Value
from .....ir.core.types import INT64, Shape, kind_of
from .....ir.dialects.pd_op.creation import build_range
from .....ir.errors import FormatError, UnsupportedError
from ..elements import AnyTensor, dtype_of_code, held, tagged
from ..folding import FoldingBuilder
from ..operands import converted, picked, positions, reshaped, size_in, sizes_in, widened
from ..rules import rule

_FLOAT, _INT32 = 1, 6  # ONNX's codes of these types


@rule("Constant")
def constant(
    b: FoldingBuilder,
    *,
    value: AnyTensor | None = None,
    sparse_value: AnyTensor | None = None,
    value_float: float | None = None,
    value_floats: Floats | None = None,
    value_int: int | None = None,
    value_ints: Ints | None = None,
    value_string: Any = None,
    value_strings: Any = None,
) -> AnyTensor:
    if value_string is not None or value_strings is not None:
        raise UnsupportedError("tensors of strings are not supported")
    numbers = [(value_float, "float32"), (value_floats, "float32"), (value_int, INT64), (value_ints, INT64)]
    given = [b.stored("", np.array(each, dtype)) for each, dtype in numbers if each is not None]
    if len(tensors := [*given, *filter(None, [value, sparse_value])]) != 1:
        raise FormatError("a constant has exactly one value")
    return tensors[0]


@rule("ConstantOfShape")
def constant_of_shape(b: FoldingBuilder, shape: Value, *, value: AnyTensor | None = None) -> AnyTensor:
    if value is None:
        return b.full(sizes_in(b, shape), 0)
    if (number := uniform_value(held(value))) is None or held(value).tensor.size != 1:
        raise FormatError("the value must be one real number")
    return tagged(b.full(sizes_in(b, shape), number, held(value).dtype), value.dtype)


@rule("Range")
def range_(b: FoldingBuilder, start: Value, limit: Value, delta: Value, *, stash_type: int = _FLOAT) -> Value:
    if kind_of(start.dtype) != "f":
        return b.arange(*(size_in(b, bound) for bound in (start, limit, delta)), start.dtype)
    bounds = [widened(b, bound) for bound in (start, limit, delta)]
    return converted(b, build_range(b, *bounds, dtype=bounds[0].dtype.name), start.dtype)


@rule("EyeLike")
def eye_like(b: FoldingBuilder, x: Value, *, dtype: int = 0, k: int = 0) -> Value:
    require_rank(x.tensor, 2)
    rows, columns = (positions(b, size, axis, 2) for axis, size in enumerate(x.shape))
    return converted(b, b.equal(columns - rows, k), dtype_of_code(dtype) if dtype else x.dtype)


@rule("OneHot")
def one_hot(b: FoldingBuilder, indices: Value, depth: Value, values: Value, *, axis: int = -1, opset: int) -> Value:
    count, axis = size_in(b, converted(b, depth, INT64)), normal_axis(axis, indices.rank + 1)
    indices = b.unsqueeze(converted(b, indices, INT64), axis)
    if opset >= 11:
        indices = b.where(indices < 0, indices + count, indices)
    off, on = (picked(b, values, 0, number) for number in (0, 1))
    return b.where(b.equal(indices, positions(b, count, axis, indices.rank)), on, off)


def _key(seed: float | None) -> int:
    """A seed is any float. Ours is an integer, and 0 means that there is none."""
    return 0 if seed is None else 1 + int.from_bytes(struct.pack("<f", seed), "little")


def _shape_and_type(like: Value | None, shape: Ints | None, dtype: int) -> tuple[Shape, np.dtype]:
    if like:
        return like.shape, dtype_of_code(dtype) if dtype else like.dtype
    if shape is None:
        raise FormatError("attribute shape is missing")
    return shape, dtype_of_code(dtype or _FLOAT)


@rule("RandomNormal", "RandomNormalLike")
def random_normal(
    b: FoldingBuilder,
    like: Value | None = None,
    *,
    shape: Ints | None = None,
    dtype: int = 0,
    mean: float = 0.0,
    scale: float = 1.0,
    seed: float | None = None,
) -> Value:
    sizes, type = _shape_and_type(like, shape, dtype)
    return b.gaussian(sizes, mean, scale, type, _key(seed))


@rule("RandomUniform", "RandomUniformLike")
def random_uniform(
    b: FoldingBuilder,
    like: Value | None = None,
    *,
    shape: Ints | None = None,
    dtype: int = 0,
    low: float = 0.0,
    high: float = 1.0,
    seed: float | None = None,
) -> Value:
    sizes, type = _shape_and_type(like, shape, dtype)
    return b.uniform(sizes, low, high, type, _key(seed))


@rule("Bernoulli")
def bernoulli(b: FoldingBuilder, chances: Value, *, dtype: int = 0, seed: float | None = None) -> Value:
    wide = widened(b, chances)
    draws = b.uniform(wide.shape, 0, 1, wide.dtype, _key(seed))
    return converted(b, draws < wide, dtype_of_code(dtype) if dtype else chances.dtype)


@rule("Multinomial")
def multinomial(
    b: FoldingBuilder, logits: Value, *, dtype: int = _INT32, sample_size: int = 1, seed: float | None = None
) -> Value:
    """A draw falls on the first class at which the running sum of the chances passes it."""
    require_rank(logits.tensor, 2)
    ends = b.cumsum(b.softmax(widened(b, logits)), 1)
    total = reshaped(b, picked(b, ends, 1, -1), [logits.shape[0], 1])
    draws = b.uniform([logits.shape[0], sample_size], 0, 1, ends.dtype, _key(seed)) * total
    classes = b.minimum(b.searchsorted(ends, draws, right=True), logits.shape[1] - 1)
    return converted(b, classes, dtype_of_code(dtype))
