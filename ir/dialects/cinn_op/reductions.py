"""Primitives that combine elements, along axes or within windows."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Literal

from ... import dims
from ...core.attributes import Ints
from ...core.builder import Builder
from ...core.definition import cinn_op
from ...core.inference import Inference, reduced_axes, reduced_shape, require_kind, require_rank
from ...core.operations import Operation, Value
from ...core.types import BOOL, FLOAT32, FLOAT64, Index, Shape, TensorType, extreme_of, size_of
from ..error_bounds import (
    Bounds,
    Summation,
    applied,
    around,
    exact_if_certain,
    extreme,
    in_float64,
    is_integer,
    magnitude_of,
    relative_error,
    summed,
    underflow,
    width_of,
)
from ..primitive import Reduction
from ..scalars import SUM, Arithmetic, Combiner, Element
from .pd_spelling import padded_by_pd
from .views import windows

DEEPEST_SUM = 1024  # roundings between a term and the total; kernels add in blocks, which keeps them so few

PRODUCT = Combiner("multiply", lambda dtype: 1)
MAXIMUM = Combiner("maximum", functools.partial(extreme_of, highest=False))
MINIMUM = Combiner("minimum", functools.partial(extreme_of, highest=True))


class AxisReduction(Reduction):
    def shape_rule(self, x: TensorType, *, axis: Ints = (), keepdim: bool = False) -> TensorType:
        return require_kind(x, "iuf").with_shape(reduced_shape(x.shape, axis, keepdim))

    def inner_extents(self, op: Operation) -> Shape:
        return tuple(op.input.shape[axis] for axis in reduced_axes(op["axis"], op.input.rank))

    def operand_indices(self, op: Operation, index: Index, inner: Index) -> list[Index]:
        reduced = dict(zip(reduced_axes(op["axis"], op.input.rank), inner, strict=True))
        kept = iter(dim for axis, dim in enumerate(index) if not (op["keepdim"] and axis in reduced))
        return [tuple(reduced[axis] if axis in reduced else next(kept) for axis in range(op.input.rank))]

    def reach(self, b: Builder, op: Operation) -> Callable[[Value], Value]:
        """Turns marks on the operand's elements into marks on the results that they go into."""
        return functools.partial(b.cinn.reduce_max, **op.attributes)


class ReduceSum(AxisReduction):
    def combiner(self, op: Operation) -> Combiner:
        return SUM

    def to_pd(self, b: Builder, op: Operation) -> Value:
        return b.sum(op.input, op["axis"], op.input.dtype, op["keepdim"])

    def error_bounds(self, b: Builder, op: Operation, operands: Sequence[Bounds], summation: Summation) -> Bounds:
        if is_integer(op):
            return exact_if_certain(b, op, operands, self.reach(b, op))
        return summed(b, op, operands, size_of(self.inner_extents(op)), DEEPEST_SUM)


class ReduceProd(AxisReduction):
    def combiner(self, op: Operation) -> Combiner:
        return PRODUCT

    def to_pd(self, b: Builder, op: Operation) -> Value:
        return b.prod(op.input, op["axis"], op["keepdim"])

    def error_bounds(self, b: Builder, op: Operation, operands: Sequence[Bounds], summation: Summation) -> Bounds:
        if is_integer(op):
            return exact_if_certain(b, op, operands, self.reach(b, op))
        (x,), dtype, factors = operands, op.result.dtype, b.full((), size_of(self.inner_extents(op)), FLOAT64)
        centre, size = in_float64(b, op, [x.value]), magnitude_of(b, x)
        growth = b.cast(applied(b, op, [b.maximum(size, 1)]), FLOAT64)  # the most that any order reaches on its way
        largest = in_float64(b, op, [size if x.is_exact else b.abs(x.value) + width_of(b, x)])
        rounding = largest * b.expm1(relative_error(factors, 2 * factors, dtype))
        return around(b, centre, largest - b.abs(centre) + rounding + growth * underflow(factors, dtype), dtype)


class ReduceToExtreme(AxisReduction):
    def __init__(self, name: str, combiner: Combiner, *, of_numbers: str, of_booleans: str) -> None:
        """The last two are the `pd_op` ops that it stands for."""
        super().__init__(name)
        self._combiner, self._of_numbers, self._of_booleans = combiner, of_numbers, of_booleans

    def shape_rule(self, x: TensorType, *, axis: Ints = (), keepdim: bool = False) -> TensorType:
        """Over no elements the answer is the far end of the type's range."""
        return require_kind(x, "biuf").with_shape(reduced_shape(x.shape, axis, keepdim))

    def combiner(self, op: Operation) -> Combiner:
        return self._combiner

    def to_pd(self, b: Builder, op: Operation) -> Value:
        """Paddle's ops refuse an empty axis, so one that may be empty gets an element that never wins."""
        if (x := op.input).dtype == BOOL:
            return b.create(self._of_booleans, x, op["axis"], op["keepdim"])
        axes = reduced_axes(op["axis"], x.rank)
        extra = [int(axis in axes and not dims.at_most(1, size)) for axis, size in enumerate(x.shape)]
        if any(extra):
            x = padded_by_pd(b, x, [0] * x.rank, extra, self._combiner.identity(x.dtype))
        return b.create(self._of_numbers, x, op["axis"], op["keepdim"])

    def error_bounds(self, b: Builder, op: Operation, operands: Sequence[Bounds], summation: Summation) -> Bounds:
        return extreme(b, op, operands[0], self.reach(b, op))


class Pool2d(Reduction):
    def shape_rule(
        self,
        check: Inference,
        x: TensorType,
        *,
        kernel_size: Ints,
        strides: Ints,
        pooling_type: Literal["max", "avg"] = "max",
        data_format: Literal["NCHW", "NHWC"] = "NCHW",
    ) -> TensorType:
        """Every window lies within `x`: any padding is a `pad` before it."""
        require_rank(require_kind(x, "f"), 4)
        axes = _image_axes(data_format)
        return x.with_shape(
            windows.infer(check, x, axes=axes, sizes=kernel_size, steps=strides, dilations=(1, 1)).shape[:4]
        )

    def inner_extents(self, op: Operation) -> Shape:
        return op["kernel_size"]

    def operand_indices(self, op: Operation, index: Index, inner: Index) -> list[Index]:
        moves = dict(zip(_image_axes(op["data_format"]), zip(op["strides"], inner, strict=True), strict=True))
        return [tuple(at * moves[axis][0] + moves[axis][1] if axis in moves else at for axis, at in enumerate(index))]

    def combiner(self, op: Operation) -> Combiner:
        return MAXIMUM if op["pooling_type"] == "max" else SUM

    def finish(self, math: Arithmetic[Element], op: Operation, total: Element) -> Element:
        return total if op["pooling_type"] == "max" else math.apply("divide", total, int(size_of(op["kernel_size"])))

    def to_pd(self, b: Builder, op: Operation) -> Value:
        return b.pool2d(op.input, **op.attributes)

    def error_bounds(self, b: Builder, op: Operation, operands: Sequence[Bounds], summation: Summation) -> Bounds:
        if op["pooling_type"] == "max":
            return extreme(b, op, operands[0], lambda marks: applied(b, op, [b.cast(marks, FLOAT32)]) > 0)
        return summed(b, op, operands, size_of(op["kernel_size"]) + 1, DEEPEST_SUM + 1)  # the division rounds too


def _image_axes(data_format: str) -> Ints:
    return data_format.index("H"), data_format.index("W")


reduce_sum = cinn_op.add(ReduceSum("reduce_sum"))
reduce_prod = cinn_op.add(ReduceProd("reduce_prod"))
reduce_max = cinn_op.add(ReduceToExtreme("reduce_max", MAXIMUM, of_numbers="max", of_booleans="any"))
reduce_min = cinn_op.add(ReduceToExtreme("reduce_min", MINIMUM, of_numbers="min", of_booleans="all"))
pool2d = cinn_op.add(Pool2d("pool2d"))
