"""Paddle's quantization ops, which are the same in both of its formats.

They simulate integers in floats. A scale is the largest magnitude that can be held, not the size of a step, and
Paddle's kernels never read the zero point. Integers that fit are cast to int8 and back, by which passes know them.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from ....ir import Builder
from ....ir.core.attributes import Ints
from ....ir.core.definition import Trait
from ....ir.core.inference import normal_axis, require_kind
from ....ir.core.operations import Value
from ....ir.core.types import FLOAT32, is_half
from ....ir.dialects.builtin import parameter
from ....ir.dialects.pd_op.shape.reshape import along_axis
from ....ir.errors import ShapeError, UnsupportedError
from .spelling import Spelling

Rounding = Literal[0, 1]
_TIES_TO_EVEN = 0  # the other rounds them away from zero
_TINY_SCALE, _TINY_SCALE_MARGIN = 1e-30, 1e-6  # which keeps a channel of zeros from being divided by zero


class Quantizer(NamedTuple):
    spelling: Spelling
    inputs: str  # the names that the legacy format has for its operands and results, in order
    outputs: str


def _steps(bits: int) -> int:
    """The number of steps from zero to the scale."""
    if not 1 < bits <= 32:
        raise UnsupportedError(f"numbers cannot be quantized to {bits} bits")
    return 2 ** (bits - 1) - 1


def _aligned(b: Builder, scale: Value, x: Value, axis: int | None = None) -> Value:
    """One scale for all of `x`, or one for each position along an axis."""
    if axis is None:
        return b.cinn.reshape(b.cast(scale, x.dtype), ())
    axis = normal_axis(axis, x.rank)
    return along_axis(b, b.cinn.reshape(b.cast(scale, x.dtype), x.shape[axis : axis + 1]), axis, x.rank)


def _quantized(b: Builder, x: Value, scale: Value, steps: int, round_type: Rounding) -> Value:
    require_kind(x.tensor, "f")
    factor = steps * (1 / b.where(scale <= _TINY_SCALE, scale + _TINY_SCALE_MARGIN, scale))
    if round_type == _TIES_TO_EVEN:
        whole = b.minimum(b.maximum(b.rint(factor * x), -steps - 1), steps)
    else:
        levels = factor * b.minimum(b.maximum(x, -scale), scale)
        whole = b.trunc(levels + levels) - b.trunc(levels)  # exact, where adding a half would be rounded
    return _through_int8(b, whole) if 0 < steps <= _steps(8) and not is_half(x.dtype) else whole


def _through_int8(b: Builder, x: Value) -> Value:
    return b.cast(b.cast(x, "int8"), x.dtype)


def _with_int8_weights(b: Builder, x: Value, depth: int = 4) -> Value:
    """`x` is a quantized weight, or a product with one. Files often store such a weight's bytes as floats."""
    op = x.producer
    if op and op.definition is parameter and x.dtype == FLOAT32:
        numbers = b.program.weights.get(op["name"], np.nan)
        return _through_int8(b, x) if np.array_equal(numbers, np.rint(numbers).clip(-128, 127)) else x
    if not op or not depth or op.symbols or not op.has(Trait.BILINEAR, Trait.VIEW):
        return x
    operands = {operand: _with_int8_weights(b, operand, depth - 1) for operand in op.operands}
    return x if all(old is new for old, new in operands.items()) else b.copy(op, operands).result


def _simulated(b: Builder, x: Value, scale: Value, bits: int, round_type: Rounding, restores: bool) -> Value:
    levels = _quantized(b, x, scale, _steps(bits), round_type)
    return levels * scale / _steps(bits) if restores else levels


def _require_inference(is_test: bool) -> None:
    if not is_test:
        raise UnsupportedError("a quantizer was saved in training mode; call eval() on the model before saving it")


def _by_largest(*, restores: bool, per_channel: bool) -> Quantizer:
    def spelling(
        b: Builder, x: Value, *, bit_length: int = 8, round_type: Rounding = 1, quant_axis: int = 0
    ) -> tuple[Value, Value]:
        kept = normal_axis(quant_axis, x.rank) if per_channel else None
        others = [axis for axis in range(x.rank) if axis != kept]
        scale = b.max(b.abs(x), others, keepdim=True) if others else b.abs(x)
        return _simulated(b, x, scale, bit_length, round_type, restores), b.flatten(scale)

    return Quantizer(spelling, "X", "Out OutScale")


def _by_learned_scale(*, restores: bool) -> Quantizer:
    def spelling(
        b: Builder, x: Value, scale: Value, *, bit_length: int = 8, round_type: Rounding = 1, is_test: bool = False
    ) -> tuple[Value, Value]:
        _require_inference(is_test)
        return _simulated(b, x, _aligned(b, scale, x), bit_length, round_type, restores), scale

    return Quantizer(spelling, "X InScale InAccum InState Iter", "Out OutScale")


def _quantize_linear(
    b: Builder,
    x: Value,
    scale: Value,
    *,
    quant_axis: int = 0,
    bit_length: int = 8,
    qmax: int | None = None,
    round_type: Rounding = 0,
    is_test: bool = True,
    only_observer: bool = False,
) -> Value:
    if only_observer:
        return x
    _require_inference(is_test)
    scale = _aligned(b, scale, x, quant_axis if quant_axis >= 0 else None)
    return _quantized(b, x, scale, qmax or _steps(bit_length), round_type)


def _dequantize_linear(
    b: Builder,
    x: Value,
    scale: Value,
    *,
    quant_axis: int = 0,
    bit_length: int = 8,
    qmax: int | None = None,
    only_observer: bool = False,
) -> Value:
    if only_observer:
        return x
    x = b.cast(_with_int8_weights(b, x), require_kind(scale.tensor, "f", "the scale").dtype)
    return x * _aligned(b, scale, x, quant_axis if quant_axis >= 0 else None) / (qmax or _steps(bit_length))


def _dequantize(b: Builder, x: Value, scale: Value, *, max_range: float) -> Value:
    x = b.cast(_with_int8_weights(b, x), require_kind(scale.tensor, "f", "the scale").dtype)
    return x * _aligned(b, scale, x) / max_range


def _dequantize_channels(
    b: Builder,
    x: Value,
    scales: tuple[Value, ...],
    *,
    quant_bits: Ints = (8,),
    quant_axis: int = 0,
    x_num_col_dims: int = 1,
) -> Value:
    """Two scales are for a product: those of the weights' channels, and that of the other factor."""
    if len(scales) > min(len(quant_bits), 2):
        raise ShapeError("there are one or two scales, and a number of bits for each")
    x = _with_int8_weights(b, x)
    if len(scales) == 1:
        return x * _aligned(b, scales[0], x, quant_axis) / _steps(quant_bits[0])
    scaled = x * _aligned(b, scales[0], x, max(x_num_col_dims, 1)) * _aligned(b, scales[1], x)
    return scaled / (_steps(quant_bits[0]) * _steps(quant_bits[1]))


def _dequantize_by_table(b: Builder, x: Value, table: Value) -> Value:
    """The top bit is the sign, and the others say where the magnitude is."""
    codes = b.cast(x, "int64")
    magnitudes = b.cinn.gather(b.flatten(table), [codes % 128])
    return b.where(codes < 0, -magnitudes, magnitudes)


def _observe(b: Builder, x: Value) -> Value:
    return x


_LINEAR = "X Scale ZeroPoint InAccum InState"
QUANTIZERS = {
    "fake_quantize_abs_max": _by_largest(restores=False, per_channel=False),
    "fake_quantize_dequantize_abs_max": _by_largest(restores=True, per_channel=False),
    "fake_channel_wise_quantize_abs_max": _by_largest(restores=False, per_channel=True),
    "fake_channel_wise_quantize_dequantize_abs_max": _by_largest(restores=True, per_channel=True),
    "fake_quantize_range_abs_max": _by_learned_scale(restores=False),
    "fake_quantize_moving_average_abs_max": _by_learned_scale(restores=False),
    "fake_quantize_dequantize_moving_average_abs_max": _by_learned_scale(restores=True),
    "fake_dequantize_max_abs": Quantizer(_dequantize, "X Scale", "Out"),
    "fake_channel_wise_dequantize_max_abs": Quantizer(_dequantize_channels, "X Scales*", "Out"),
    "dequantize_abs_max": Quantizer(_dequantize, "X Scale", "Out"),
    "dequantize_log": Quantizer(_dequantize_by_table, "X Dict", "Out"),
    "quantize_linear": Quantizer(_quantize_linear, _LINEAR, "Y"),
    "dequantize_linear": Quantizer(_dequantize_linear, _LINEAR, "Y"),
    "moving_average_abs_max_scale": Quantizer(_observe, "X InAccum InState", "Out"),
}
