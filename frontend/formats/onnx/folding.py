"""Works out small tensors while a model is read.

ONNX computes shapes, axes and scales with ordinary ops. Their elements must be known, as numbers or as dims, for the
sizes of what follows to be formulas in the feeds' sizes. The ops' own rules follow only what Paddle's programs need.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ....ir import Builder, dims
from ....ir.analysis.effects import is_pure
from ....ir.core import limits
from ....ir.core.contents import MOST_ELEMENTS, is_small, objects
from ....ir.core.definition import OpDefinition
from ....ir.core.operations import Block, Operation, Value, map_leaves
from ....ir.core.types import INT32, INT64, TensorType, is_half, kind_of
from ....ir.dialects.builtin import parameter
from ....ir.dims import Dim, Expr
from ....ir.errors import KernelError, LimitError
from ....kernels.library import run_kernel

_MOST_OPERANDS = 8  # of an op that is evaluated on demand, whose operands are evaluated in their turn
_FINEST_EXACT_SCALE = 256  # up to this denominator, float32 holds the product of a scale and a real size


class FoldingBuilder(Builder):
    """Gives a literal in place of each small result that follows from the contents of its operands."""

    def __init__(self) -> None:
        super().__init__()
        self._literals: dict[tuple[Block, TensorType, bytes], Value] = {}  # exporters repeat a few, thousands of times

    def create(self, op: str | OpDefinition, /, *arguments: Any, **attributes: Any) -> Any:
        result = super().create(op, *arguments, **attributes)
        if not isinstance(result, Value) or result.contents is not None or not is_small(result):
            return result
        assert result.producer is not None
        elements = _folded(result.producer) if is_pure(result.producer) and not result.producer.constraints else None
        return result if elements is None else self.literal(elements, result.tensor)

    def literal(self, elements: Any, type: TensorType) -> Value:
        flat = list(objects(elements).flat)
        if len(flat) == 1:
            return super().create("full", type.shape, flat[0], type.dtype)
        return super().create("assign_value", type.shape, type.dtype, flat)

    def stored(self, name: str, array: np.ndarray) -> Value:
        """Lone numbers and a few integers are literals, and all else is a weight, of the outermost block."""
        if array.size > {"f": 1, "c": -1}.get(kind_of(array.dtype), MOST_ELEMENTS):
            with self.inside(self.program.block):
                return self.constant(array) if not name or name in self.program.weights else self.parameter(name, array)
        key = (self.block, TensorType(array.shape, array.dtype), array.tobytes())
        if key not in self._literals:
            self._literals[key] = self.literal(array.ravel().tolist(), key[1])
        return self._literals[key]

    def array_of(self, value: Value, *, depth: int = 4) -> np.ndarray | None:
        """The numbers in a small tensor, if a few ops compute them from constants."""
        op = value.producer
        if value.contents is not None:
            return _numbers_in(value)
        if op is not None and op.definition is parameter:
            return self.program.weights[op["name"]]
        if op is None or not depth or not is_small(value) or not is_pure(op) or len(op.results) > 1:
            return None
        arrays = {operand: self.array_of(operand, depth=depth - 1) for operand in op.operands[:_MOST_OPERANDS]}
        return _evaluated(op, arrays)


def _numbers_in(value: Value) -> np.ndarray | None:
    if value.contents is None or any(isinstance(element, Expr) for element in value.contents.flat):
        return None
    return np.array(value.contents.tolist(), value.dtype).reshape(value.contents.shape)


def _evaluated(op: Operation, arrays: dict[Value, Any]) -> np.ndarray | None:
    if any(arrays.get(operand) is None for operand in op.operands) or op.needed_symbols():
        return None
    try:
        return run_kernel(op.definition, map_leaves(arrays.get, op.arguments), op.attributes, op.result.type)[0]
    except KernelError:
        return None  # the op may lie on a branch that is never taken, so only a run may report this


def _folded(op: Operation) -> Any:
    if len(op.results) > 1 or kind_of(op.result.dtype) == "c":
        return None
    if any(each.contents is None for each in op.operands):
        return _checked(_rounded_ratio(op))
    if (array := _evaluated(op, {operand: _numbers_in(operand) for operand in op.operands})) is not None:
        return array.ravel().tolist()
    operands = list(map(_whole_numbers_in, op.operands))
    if op.name not in _ON_DIMS or any(each is None for each in operands) or op.needed_symbols():
        return None
    return _checked(_ON_DIMS[op.name](op, *operands))


def _checked(elements: Any) -> np.ndarray | None:
    """What is too long to be followed as a dim is left for a kernel to compute."""
    elements = objects(elements)
    try:
        limits.check_factors(elements.flat)
    except LimitError:
        return None
    return None if any(element is None for element in elements.flat) else elements


def _whole_numbers_in(value: Value) -> np.ndarray | None:
    """As dims, among which a boolean is 0 or 1. A size that was cast to a float is taken to be exact there."""
    if value.contents is None or kind_of(value.dtype) not in "bif" or is_half(value.dtype):
        return None
    elements = list(value.contents.flat)
    if not all(isinstance(each, Expr) or float(each).is_integer() for each in elements):
        return None
    return objects([each if isinstance(each, Expr) else int(each) for each in elements]).reshape(value.contents.shape)


def _for_each(function: Callable[..., Dim | None]) -> Callable[..., Any]:
    return lambda op, *operands: np.frompyfunc(function, len(operands), 1)(*operands)


def _over_all(function: Callable[..., Dim]) -> Callable[..., Any]:
    return lambda op, x: function(*x.flat) if op.result.tensor.size == 1 else None


def _truncated(x: Dim, y: Dim) -> Dim | None:
    return dims.select(x, x // y, -(-x // y)) if y != 0 and dims.is_nonnegative(y) else None


_ON_DIMS: dict[str, Callable[..., Any]] = {
    "pd_op.abs": _for_each(lambda x: dims.maximum(x, -x)),
    "pd_op.add": _for_each(operator.add),
    "pd_op.subtract": _for_each(operator.sub),
    "pd_op.multiply": _for_each(operator.mul),
    "pd_op.divide": lambda op, x, y: None if kind_of(op.result.dtype) == "f" else _for_each(_truncated)(op, x, y),
    "pd_op.floor": lambda op, x: x,
    "pd_op.ceil": lambda op, x: x,
    "pd_op.where": _for_each(lambda condition, x, y: dims.select(condition - 1, x, y)),
    "pd_op.logical_not": _for_each(lambda x: 1 - x),
    "pd_op.logical_and": _for_each(dims.minimum),
    "pd_op.logical_or": _for_each(dims.maximum),
    "pd_op.sum": _over_all(lambda *sizes: sum(sizes)),
    "cinn_op.reduce_max": _over_all(dims.maximum),
    "cinn_op.reduce_min": _over_all(dims.minimum),
    "pd_op.expand": lambda op, x: np.broadcast_to(x, op.result.shape),
    "pd_op.tile": lambda op, x: np.tile(x, op["repeat_times"]),
    "pd_op.transpose": lambda op, x: x.transpose(op["perm"]),
}
_ROUNDINGS: dict[str, Callable[[Dim, Dim], Dim | None]] = {
    "pd_op.floor": operator.floordiv,
    "pd_op.ceil": dims.ceil_divide,
    "pd_op.cast": _truncated,
}


def _rounded_ratio(op: Operation) -> Any:
    """Exporters halve a size, or scale it, in floats, and then round it."""
    inner = op.input.producer if op.name in _ROUNDINGS else None
    if inner is None or inner.name not in ("pd_op.divide", "pd_op.multiply") or inner.result.dtype.kind != "f":
        return None
    sizes, factors = _whole_numbers_in(inner.operands[0]), _numbers_in(inner.operands[1])
    if sizes is None or factors is None or (op.name == "pd_op.cast" and op.result.dtype not in (INT32, INT64)):
        return None

    def rounded(size: Dim, factor: float) -> Dim | None:
        if not 0 < factor <= _FINEST_EXACT_SCALE**2 or factor.as_integer_ratio()[1] > _FINEST_EXACT_SCALE:
            return None
        numerator, denominator = factor.as_integer_ratio()[:: -1 if inner.name == "pd_op.divide" else 1]
        return _ROUNDINGS[op.name](size * numerator, denominator)

    return _for_each(rounded)(op, sizes, factors.astype(object))
