"""Quantized tensors: an integer `q` stands for `(q - zero_point) * scale`. Sums of products of integers are exact."""

from __future__ import annotations

from typing import Any

import numpy as np

from .....ir.core.attributes import Ints
from .....ir.core.operations import Value
from .....ir.core.types import FLOAT32, FLOAT64, INT32, kind_of
from .....ir.errors import ShapeError
from ..elements import AnyTensor, ElementType, NarrowType, dtype_of_code, held, holder_of, tagged, type_of_code
from ..folding import FoldingBuilder
from ..operands import axis_of, converted, on_axis, positions, reshaped, widened
from ..rules import rule
from .casts import cast_to
from .images.convolution import convolution
from .images.windows import AutoPad

_UINT8 = np.dtype("uint8")


def _spread(b: FoldingBuilder, setting: Value, x: Value, axis: int, block_size: int = 0) -> Value:
    """A scale or a zero point, shaped to broadcast. It is for all of `x`, or for each index or block of an axis."""
    if setting.tensor.size == 1:
        return reshaped(b, setting, ())
    axis = axis_of(axis, x)
    if block_size:
        return b.gather(setting, positions(b, x.shape[axis]) // block_size, axis)
    return on_axis(b, reshaped(b, setting, [x.shape[axis]]), axis, x.rank)


def _unless_zero(b: FoldingBuilder, zero_point: Value | None) -> Value | None:
    """Passes do not see the numbers in weights, and a product without a zero point has less to correct."""
    numbers = b.array_of(zero_point) if zero_point and kind_of(zero_point.dtype) in "iu" else None
    return zero_point if numbers is None or numbers.any() else None


def _saturated(b: FoldingBuilder, steps: Value, zero_point: Value | None, dtype: ElementType) -> Value:
    """Rounds to the even neighbour, shifts, and keeps within the range of an integer type."""
    limits = dtype.numbers if isinstance(dtype, NarrowType) else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    whole = b.rint(widened(b, steps))
    zero_point = _unless_zero(b, zero_point)
    shifted = whole + converted(b, zero_point, whole.dtype) if zero_point else whole
    return b.cast(b.clip(shifted, int(min(limits)), int(max(limits))), holder_of(dtype))


@rule("QuantizeLinear", narrow="reads")
def quantize(
    b: FoldingBuilder,
    x: Value,
    scale: AnyTensor,
    zero_point: AnyTensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: bool = True,
) -> AnyTensor:
    dtype = zero_point.dtype if zero_point else type_of_code(output_dtype) if output_dtype else _UINT8
    if output_dtype and dtype != type_of_code(output_dtype):
        raise ShapeError("the zero point must have the type that output_dtype names")
    working = dtype_of_code(precision) if precision else held(scale).dtype
    working = working if kind_of(working) == "f" else FLOAT64
    steps = converted(b, x, working) / converted(b, _spread(b, held(scale), x, axis, block_size), working)
    zero = zero_point and _spread(b, held(zero_point), x, axis, block_size)
    if kind_of(holder_of(dtype)) != "f":
        return tagged(_saturated(b, steps, zero, dtype), dtype)
    steps = converted(b, steps, FLOAT32)
    return cast_to(b, b.where(b.equal(zero, 0), steps, steps + zero) if zero else steps, dtype, saturate)


@rule("DequantizeLinear", narrow="reads")
def dequantize(
    b: FoldingBuilder,
    x: AnyTensor,
    scale: AnyTensor,
    zero_point: AnyTensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value:
    def spread(setting: AnyTensor) -> Value:
        return converted(b, _spread(b, held(setting), held(x), axis, block_size), FLOAT32)

    steps, zero = converted(b, held(x), FLOAT32), _unless_zero(b, zero_point and held(zero_point))
    real = (steps - spread(zero) if zero else steps) * spread(scale)
    return converted(b, real, dtype_of_code(output_dtype) if output_dtype else held(scale).dtype)


@rule("DynamicQuantizeLinear")
def quantize_by_range(b: FoldingBuilder, x: Value) -> list[Value]:
    """The range takes in zero. If it holds nothing else, the scale is 1."""
    low, high = b.minimum(b.cinn.reduce_min(x), 0), b.maximum(b.cinn.reduce_max(x), 0)
    scale = b.where(b.equal(high, low), 1, (high - low) / 255)
    zero_point = _saturated(b, -low / scale, None, _UINT8)
    return [_saturated(b, x / scale, zero_point, _UINT8), scale, zero_point]


def _centred(b: FoldingBuilder, x: Value, zero_point: Value | None, dtype: Any) -> Value:
    zero_point = _unless_zero(b, zero_point)
    return b.cast(x, dtype) - b.cast(zero_point, dtype) if zero_point else b.cast(x, dtype)


def _by_rows(b: FoldingBuilder, setting: Value) -> Value:
    """That of a product's left operand. A vector has a number for each row."""
    is_vector = setting.rank == 1 and setting.shape != (1,)
    return reshaped(b, setting, [setting.shape[0], 1]) if is_vector else setting


@rule("MatMulInteger")
def matmul_integer(
    b: FoldingBuilder, x: Value, y: Value, x_zero: Value | None = None, y_zero: Value | None = None
) -> Value:
    return b.matmul(_centred(b, x, x_zero and _by_rows(b, x_zero), INT32), _centred(b, y, y_zero, INT32))


@rule("QLinearMatMul")
def quantized_matmul(
    b: FoldingBuilder,
    x: Value,
    x_scale: Value,
    x_zero: Value,
    y: Value,
    y_scale: Value,
    y_zero: Value,
    scale: Value,
    zero_point: Value,
) -> Value:
    total = b.cast(matmul_integer(b, x, y, x_zero, y_zero), FLOAT32)
    factor = widened(b, _by_rows(b, x_scale)) * widened(b, y_scale) / widened(b, _by_rows(b, scale))
    return reshaped(b, _saturated(b, total * factor, _by_rows(b, zero_point), zero_point.dtype), total.shape)


@rule("ConvInteger")
def convolution_integer(
    b: FoldingBuilder,
    x: Value,
    filter: Value,
    x_zero: Value | None = None,
    filter_zero: Value | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    """Convolutions take only floats. Float64 holds every such sum exactly."""
    image = _centred(b, x, x_zero and reshaped(b, x_zero, ()), FLOAT64)
    weights = _centred(b, filter, filter_zero and _spread(b, filter_zero, filter, 0), FLOAT64)
    total = convolution(
        b, image, weights, auto_pad=auto_pad, dilations=dilations, group=group, pads=pads, strides=strides
    )
    return b.cast(total, INT32)


@rule("QLinearConv")
def quantized_convolution(
    b: FoldingBuilder,
    x: Value,
    x_scale: Value,
    x_zero: Value,
    filter: Value,
    filter_scale: Value,
    filter_zero: Value,
    scale: Value,
    zero_point: Value,
    bias: Value | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    total = convolution_integer(
        b,
        x,
        filter,
        x_zero,
        filter_zero,
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        pads=pads,
        strides=strides,
    )
    total = total + on_axis(b, bias, 1, total.rank) if bias else total
    factor = reshaped(b, x_scale, ()) * _spread(b, filter_scale, total, 1) / reshaped(b, scale, ())
    return _saturated(b, b.cast(total, FLOAT32) * factor, reshaped(b, zero_point, ()), zero_point.dtype)
