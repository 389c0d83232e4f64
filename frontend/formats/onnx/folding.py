"""Works out small tensors while a model is read.

ONNX computes shapes, axes and scales with ordinary ops. Their elements must be known, as numbers or as dims, for the
sizes of what follows to be formulas in the feeds' sizes. The ops' own rules follow only what Paddle's programs need.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ....ir import Builder, dims
from ....ir.analysis.effects import is_pure
from ....ir.core import limits
from ....ir.core.contents import is_small, objects
from ....ir.core.definition import OpDefinition
from ....ir.core.operations import Operation, Value, map_leaves
from ....ir.core.types import TensorType, kind_of
from ....ir.dialects.builtin import parameter
from ....ir.dims import Dim, Expr
from ....ir.errors import KernelError, LimitError
from ....kernels.library import run_kernel


class FoldingBuilder(Builder):
    """Gives a literal in place of each small result that follows from the contents of its operands."""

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
        type = TensorType(array.shape, array.dtype)
        if (
            kind_of(array.dtype) != "c"
            and is_small(Value(type, self))
            and (array.size < 2 or array.dtype.kind in "biu")
        ):
            return self.literal(array.ravel().tolist(), type)
        with self.inside(self.program.block):
            return self.constant(array) if not name or name in self.program.weights else self.parameter(name, array)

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


_MOST_OPERANDS = 8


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
    if len(op.results) > 1 or kind_of(op.result.dtype) == "c" or any(each.contents is None for each in op.operands):
        return None
    if (array := _evaluated(op, {operand: _numbers_in(operand) for operand in op.operands})) is not None:
        return array.ravel().tolist()
    if op.name not in _ON_DIMS or kind_of(op.result.dtype) == "f" or op.needed_symbols():
        return None
    elements = objects(_ON_DIMS[op.name](op, *(operand.contents for operand in op.operands)))
    try:
        limits.check_factors(elements.flat)
    except LimitError:
        return None
    return None if any(element is None for element in elements.flat) else elements


def _for_each(function: Callable[..., Dim | None]) -> Callable[..., Any]:
    """`function` takes dims, among which a boolean is 0 or 1."""

    def on_dims(*elements: Any) -> Dim | None:
        return function(*(element if isinstance(element, Expr) else int(element) for element in elements))

    def on_tensors(op: Operation, *operands: np.ndarray) -> Any:
        is_whole = all(kind_of(operand.dtype) in "bi" for operand in op.operands)
        return np.frompyfunc(on_dims, len(operands), 1)(*operands) if is_whole else None

    return on_tensors


def _quotient(x: Dim, y: Dim) -> Dim | None:
    """Integers divide towards zero."""
    return dims.select(x, x // y, -(-x // y)) if y != 0 and dims.is_nonnegative(y) else None


_ON_DIMS: dict[str, Callable[..., Any]] = {
    "pd_op.abs": _for_each(lambda x: dims.maximum(x, -x)),
    "pd_op.divide": _for_each(_quotient),
    "pd_op.where": _for_each(lambda condition, x, y: dims.select(condition - 1, x, y)),
    "pd_op.logical_not": _for_each(lambda x: 1 - x),
    "pd_op.logical_and": _for_each(dims.minimum),
    "pd_op.logical_or": _for_each(dims.maximum),
    "pd_op.expand": lambda op, x: np.broadcast_to(x, op.result.shape),
    "pd_op.tile": lambda op, x: np.tile(x, op["repeat_times"]),
    "pd_op.transpose": lambda op, x: x.transpose(op["perm"]),
}
