"""How each op passes on the errors of its operands, and what error it may add."""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from piragua.ir.core.contents import as_element
from piragua.ir.core.definition import OpDefinition
from piragua.ir.core.inference import reduced_axes, replaced
from piragua.ir.core.operations import flatten, map_leaves
from piragua.ir.core.types import FLOAT32, FLOAT64, TensorType, is_half, kind_of
from piragua.ir.dialects.pd_op.data_formats import channel_axis
from piragua.kernels.library import run_kernel

# In roundings, of half an ULP each.
_FUNCTION = 8
_DEEPEST_SUM = 1024  # kernels add in blocks, so that no term of a long sum is rounded more often

RULES = {}


@dataclass(frozen=True)
class Estimate:
    """Floats are held in float64. With an infinite error an element may be anything, NaN included.

    An integer is certain or may be anything, and so is a float whose value is not finite.
    """

    value: np.ndarray
    error: np.ndarray
    dtype: np.dtype
    zeros_are_signed: bool = False  # the larger of 0 and -0 may be either, and so may a sum of them

    @classmethod
    def exactly(cls, array):
        return cls(_widened(array), np.zeros(array.shape), array.dtype, zeros_are_signed=True)

    @property
    def size(self):
        """Of the finite elements: the others decide a sum whatever its order."""
        return np.where(np.isfinite(self.value), abs(self.value), 0)

    @property
    def may_be_zero(self):
        """In a way that leaves its sign in doubt."""
        return (abs(self.value) <= self.error) & ((self.error > 0) | (not self.zeros_are_signed))

    def ends(self):
        return [self.value - self.error, self.value + self.error] if self.error.any() else [self.value]


class Call(NamedTuple):
    """An op at the sizes of one run. Calling it runs its library kernel, on floats of whatever type they have."""

    name: str
    definition: OpDefinition
    attributes: dict
    result: TensorType
    key: np.ndarray | None = None  # of a draw

    def __call__(self, *arrays, **changes):
        return self.all_results(*arrays, **changes)[0]

    def all_results(self, *arrays, **changes):
        is_computed = kind_of(self.result.dtype) == "f" and arrays
        result = self.result.with_dtype(FLOAT64) if is_computed else self.result
        arrays += () if self.key is None else (self.key,)
        return run_kernel(self.definition, map_leaves(np.asarray, arrays), self.attributes | changes, result)

    @property
    def limits(self):
        return np.finfo(_working_type(self.result.dtype))

    @property
    def rounding(self):
        """The relative error of one. In float64, the reference itself makes as much again."""
        return float(self.limits.eps) / (1 if self.result.dtype == FLOAT64 else 2)

    def of_sum(self, terms):
        return (min(terms, _DEEPEST_SUM) + 2) * self.rounding

    def certain_unless(self, value, is_doubtful):
        error = np.where(is_doubtful, np.inf, np.zeros(value.shape)).reshape(value.shape)
        return Estimate(_widened(value), error, self.result.dtype)

    def settled(self, value, error):
        """The result is stored, which may overflow, and for a half rounds once more."""
        error = np.where(np.isnan(error), np.inf, error)
        ends = [_stored(end, self.result.dtype).astype(FLOAT64) for end in (value - error, value + error)]
        value = np.where(_same(*ends), ends[0], value)
        return Estimate(value, np.where(np.isinf(error), np.inf, _spread(value, ends)), self.result.dtype)


def _working_type(dtype):
    """An op on halves computes in float32, and rounds once."""
    return FLOAT32 if is_half(dtype) else dtype


def _stored(array, dtype):
    return np.asarray(array).astype(_working_type(dtype)).astype(dtype)


def _widened(array):
    return np.asarray(array, FLOAT64 if kind_of(array.dtype) == "f" else None)


def _same(x, y):
    return (x == y) | ((x != x) & (y != y))


def _spread(value, others):
    distances = (np.where(_same(other, value), 0, abs(other - value)) for other in others)
    spread = functools.reduce(np.maximum, distances)
    return np.where(np.isnan(spread), np.inf, spread)


def _any(marks):
    return functools.reduce(np.logical_or, marks, np.False_)


def rule(names):
    def add(function):
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return add


# Moves


@rule("full arange shape64 numel")
def _generated(call, *donors):
    return Estimate.exactly(call(*(donor.value for donor in donors)))


@rule("transpose flatten reshape unsqueeze broadcast slice strided_slice flip roll tile repeat_interleave diagonal")
@rule("concat stack split_with_num unbind pad pad3d tril triu set_value_with_tensor masked_select gather")
@rule("take_along_axis name_dims nearest_interp pixel_shuffle channel_shuffle")
def _moved(call, *operands):
    """The errors move as the elements do. An index or a mask is a feed, and so is certain."""
    count = 1 if call.name in ("masked_select", "gather", "take_along_axis") else len(operands)
    data, indices = operands[:count], [index.value for index in operands[count:]]
    fills = {
        name: as_element(call.attributes[name], call.result.dtype) for name in call.attributes.keys() & {"pad_value"}
    }
    values = call.all_results(*map_leaves(lambda x: x.value, data), *indices, **fills)
    errors = call.all_results(*map_leaves(lambda x: x.error, data), *indices, **dict.fromkeys(fills, 0))
    is_signed = all(x.zeros_are_signed for x in flatten(data))
    return [Estimate(*pair, call.result.dtype, is_signed) for pair in zip(values, errors, strict=True)]


@rule("embedding")
def _looked_up(call, ids, table):
    return call.certain_unless(call(ids.value, table.value), ids.error[..., None] > 0)


@rule("where")
def _chosen(call, condition, x, y):
    error = np.where(condition.error > 0, np.inf, call(condition.value, x.error, y.error))
    return Estimate(call(condition.value, x.value, y.value), error, x.dtype, x.zeros_are_signed and y.zeros_are_signed)


# Element by element


def _corners(operands):
    return itertools.product(*(x.ends() if kind_of(x.dtype) == "f" else [x.value] for x in operands))


def _jumps(name, x, y=None, *_):
    """Where the results at the ends of the operands' intervals say nothing of those in between."""
    if name in ("reciprocal", "rsqrt", "pow", "atan2"):
        return x.may_be_zero | (y is not None and y.may_be_zero)
    if name == "divide":
        return y.may_be_zero
    if name in ("floor_divide", "remainder", "elementwise_pow"):
        divisor = x if name == "elementwise_pow" else y
        return divisor.may_be_zero | ((x.error + y.error > 0) & (name != "elementwise_pow" or x.value < 0))
    if name in ("equal", "not_equal"):
        return (abs(x.value - y.value) <= x.error + y.error) & (x.error + y.error > 0)
    if name == "tan":
        return abs(np.cos(x.value)) <= x.error
    if name.startswith("logical") or name == "to bool":
        return _any(each.may_be_zero & (each.error > 0) for each in (x, y) if each)
    return name == "to integer" and x.error >= 1


def _unknown(call, operands):
    name = call.name
    if name == "cast" and kind_of(call.result.dtype) != "f":
        name = "to bool" if call.result.dtype == bool else "to integer"
    marks = [np.isinf(x.error) for x in operands]
    return _any([*marks, kind_of(operands[0].dtype) == "f" and _jumps(name, *operands)])


_LOSE_THE_SIGN = "maximum minimum fmax fmin relu relu6 clip sign"


@rule("add subtract multiply divide floor_divide remainder scale square reciprocal sqrt abs floor ceil trunc rint cast")
@rule("less_than less_equal greater_than greater_equal equal not_equal isnan isinf isfinite leaky_relu")
@rule("logical_and logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor bitwise_not")
@rule(f"bitwise_left_shift bitwise_right_shift {_LOSE_THE_SIGN}")
def _decided(call, *operands):
    """Rounding is monotonic, so the op needs only to run on the ends of its operands' intervals."""
    dtype = call.result.dtype

    def run(arrays):
        inputs = (
            _stored(array, x.dtype).astype(_working_type(x.dtype)) for array, x in zip(arrays, operands, strict=True)
        )
        return _widened(call(*inputs).astype(dtype))

    value = run([x.value for x in operands])
    others = list(map(run, _corners(operands))) if any(x.error.any() for x in operands) else [value]
    if kind_of(dtype) != "f":
        return call.certain_unless(value, _unknown(call, operands) | _any(other != value for other in others))
    is_signed = all(x.zeros_are_signed or kind_of(x.dtype) != "f" for x in operands)
    is_signed &= call.name not in _LOSE_THE_SIGN.split()
    error = np.where(_unknown(call, operands), np.inf, _spread(value, others))
    return Estimate(value, error.reshape(value.shape), dtype, is_signed)


_WAVY = ("sin", "cos", "gelu", "silu", "hardswish")  # their slopes are within 1.5
_CANCELLING = ("gelu", "hardswish", "hardsigmoid")  # they add 1 to what may be near -1
_COMPOSITE = "sigmoid silu softplus logsigmoid elu softsign sinh cosh asinh rsqrt gelu hardswish hardsigmoid"


@rule(f"exp expm1 log log1p tanh erf sin cos tan atan atan2 pow elementwise_pow {_COMPOSITE}")
def _approximated(call, *operands):
    x = operands[0]
    if kind_of(x.dtype) != "f":
        return _decided(call, *operands)
    value = call(*(each.value for each in operands))
    error = 1.5 * x.error if call.name in _WAVY else _spread(value, [call(*corner) for corner in _corners(operands)])
    size = np.where(np.isfinite(value), abs(value), 0) + error
    if call.name in _CANCELLING:
        size = size + (1 if call.name == "hardsigmoid" else x.size + x.error)
    if call.name in _COMPOSITE.split():  # a part, such as exp(-x), may overflow where the whole is nearly zero
        error = error + 2 * _FUNCTION * call.rounding * size + 256 * float(call.limits.smallest_normal)
    else:
        error = error + _FUNCTION * (call.rounding * size + float(call.limits.smallest_subnormal))
    return call.settled(value, np.where(_unknown(call, operands), np.inf, error))


# Along axes


def _terms(call, x):
    return math.prod(x.value.shape[axis] for axis in reduced_axes(call.attributes["axis"], x.value.ndim))


def _largest_error(call, x):
    axes = reduced_axes(np.atleast_1d(call.attributes["axis"]).tolist(), x.value.ndim)
    return x.error.max(axes, initial=0).reshape(call.result.shape)


@rule("max min any all argmax argmin")
def _picked(call, x):
    if kind_of(call.result.dtype) != "f":
        return call.certain_unless(call(x.value), _largest_error(call, x) > 0)
    return _one_of(call(x.value), _largest_error(call, x), x.dtype)


def _one_of(value, error, dtype):
    return Estimate(value, np.where(np.isfinite(value) | np.isinf(error), error, 0), dtype)


def _summed(call, x, terms, scale=1):
    """The error is in proportion to the sizes of the terms, however small cancellation makes their total.

    `scale` times the result is the sum that a kernel forms on its way.
    """
    size = call(x.size + x.error)
    error = call(x.error) + call.of_sum(terms) * size + float(call.limits.smallest_subnormal) * (scale > 1)
    return call.settled(call(x.value), np.where(size * scale > call.limits.max / 2, np.inf, error))


@rule("sum mean")
def _sum(call, x):
    if kind_of(x.dtype) != "f":
        return _picked(call, x)
    terms = _terms(call, x)
    return _summed(call, x, terms, terms if call.name == "mean" else 1) if terms else call.settled(call(x.value), 0.0)


@rule("cumsum")
def _scan(call, x):
    if kind_of(x.dtype) != "f":
        return call.certain_unless(call(x.value), call(x.error) > 0)
    return _summed(call, x, x.value.shape[call.attributes["axis"]])


@rule("pool2d")
def _pool(call, x):
    if call.attributes["pooling_type"] == "max":
        return _one_of(call(x.value), np.maximum(call(x.error), 0), x.dtype)
    terms = math.prod(x.value.shape[1:] if call.attributes["adaptive"] else call.attributes["kernel_size"])
    return _summed(call, x, terms, terms)


@rule("prod")
def _product(call, x):
    if kind_of(x.dtype) != "f":
        return _picked(call, x)
    size, terms = abs(x.value) + x.error, _terms(call, x)
    growth = call(np.maximum(size, 1))  # the most that any order reaches on its way
    error = call(size) * math.exp(2 * terms * call.rounding) - call(abs(x.value))
    error = error + growth * terms * float(call.limits.smallest_subnormal)
    return call.settled(call(x.value), np.where(growth < call.limits.max / 2, error, np.inf))


@rule("matmul einsum conv2d depthwise_conv2d conv2d_transpose")
def _contraction(call, *operands):
    x, y = flatten(operands)
    product = (lambda *pair: call(pair)) if call.name == "einsum" else call
    value = product(x.value, y.value)
    if kind_of(x.dtype) != "f":
        return call.certain_unless(value, x.error.any() or y.error.any())
    terms = int(product(np.ones(x.value.shape), np.ones(y.value.shape)).max(initial=0))
    size = product(x.size + x.error, y.size + y.error)
    error = call.of_sum(terms) * size + terms * float(call.limits.smallest_subnormal)
    if x.error.any() or y.error.any():
        error = error + product(x.error, y.size + y.error) + product(x.size, y.error)
    is_unknown = size > call.limits.max / 2
    if call.name == "einsum":  # it may sum one operand before it multiplies
        is_unknown |= not all(abs(each.value).sum() < call.limits.max / 2 for each in (x, y))
    if any((each.may_be_zero & (each.error > 0)).any() for each in (x, y)):  # zero times infinity is NaN
        is_unknown |= np.isinf(value)
    return call.settled(value, np.where(is_unknown, np.inf, error))


@rule("softmax log_softmax")
def _softmax(call, x):
    """The error of an exponent is the relative error of its power."""
    axis, value = call.attributes["axis"], call(x.value)
    worst = x.error.max(axis, keepdims=True, initial=0)
    shift = x.value.max(axis, keepdims=True, initial=-np.inf) - x.value
    roundings = 4 * _FUNCTION + 4 * np.where(np.isfinite(shift), shift, 0)
    error = x.error + worst + call.of_sum(x.value.shape[axis]) + roundings * call.rounding
    if call.name == "softmax":
        error = np.nan_to_num(value) * np.expm1(np.minimum(error, 10)) + 16 * float(call.limits.smallest_normal)
    return call.settled(value, np.where(worst < 1, error, np.inf))


def _of_standardizing(call, rows, errors):
    """The size and the error of rows that are brought to a mean of 0 and a variance of 1."""
    mean = functools.partial(np.mean, axis=-1, keepdims=True)
    of_sum, epsilon = call.of_sum(rows.shape[-1]), call.attributes["epsilon"]
    centred = abs(rows - mean(rows))
    slack = errors + mean(errors) + of_sum * mean(abs(rows) + errors) + call.rounding * centred
    variance, largest = mean(centred**2), mean((centred + slack) ** 2) * (1 + of_sum)
    deviation, least = np.sqrt(variance + epsilon), np.sqrt(np.maximum(2 * variance - largest, 0) + epsilon)
    size = (centred + slack) / least
    overflows = np.maximum(largest, mean(abs(rows))) * rows.shape[-1] > call.limits.max / 2
    return size, np.where(overflows, np.inf, size - centred / deviation)


@rule("layer_norm group_norm")
def _norm(call, x, scale, bias):
    value, shape = call(x.value, scale and scale.value, bias and bias.value), x.value.shape
    if not value.size:
        return call.settled(value, 0.0)
    if call.name == "layer_norm":
        features = shape[call.attributes["begin_norm_axis"] :]
        order, length = (0, 0), math.prod(features)
    else:
        channel = channel_axis(call.attributes["data_format"], len(shape))
        features = replaced((1,) * len(shape), channel, shape[channel])
        order, length = (channel, 1), math.prod(shape[1:]) // call.attributes["groups"]
    planes = [np.moveaxis(array, *order) for array in (x.value, x.error)]
    found = _of_standardizing(call, *(array.reshape(-1, length) for array in planes))
    size, error = (np.moveaxis(array.reshape(planes[0].shape), *order[::-1]) for array in found)
    factor, shift = (vector.size.reshape(features) if vector else usual for vector, usual in [(scale, 1), (bias, 0)])
    error = error * factor + _FUNCTION * (call.rounding * (size * factor + shift) + float(call.limits.smallest_normal))
    return call.settled(value, error)


@rule("batch_norm")
def _batch_norm(call, x, mean, variance, scale, bias):
    """It may be one multiply and one add, so the mean's size counts even where the element is close to it."""
    value = call(x.value, mean.value, variance.value, scale and scale.value, bias and bias.value)
    size = call(x.size + x.error, -mean.size, variance.value, scale and scale.size, bias and bias.size)
    error = call(x.error, 0 * mean.size, variance.value, scale and scale.size, None) + _FUNCTION * call.rounding * size
    return call.settled(value, np.where(size > call.limits.max / 2, np.inf, error + float(call.limits.smallest_normal)))
