"""Primitives that make a tensor from its indices."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.attributes import Dims
from ...core.builder import Builder
from ...core.definition import cinn_op
from ...core.inference import Inference, replaced
from ...core.operations import Operation, Value
from ...core.types import Index, TensorType
from ...errors import ShapeError
from ..primitive import Generator
from ..scalars import Arithmetic, Element
from .pd_spelling import reshaped_exactly


class Iota(Generator):
    def shape_rule(self, check: Inference, *, shape: Dims, axis: int = 0, dtype: str = "int64") -> TensorType:
        """Each element is its own index along `axis`."""
        if not 0 <= axis < len(shape):
            raise ShapeError(f"axis {axis} is not one of {len(shape)} axes")
        return TensorType(check.sizes(shape), dtype)

    def element(self, math: Arithmetic[Element], op: Operation, index: Index, operands: Sequence[Element]) -> Element:
        return math.number(index[op["axis"]], op.result.dtype)

    def to_pd(self, b: Builder, op: Operation) -> Value:
        shape, axis = op.result.shape, op["axis"]
        line = reshaped_exactly(b, b.arange(0, shape[axis]), replaced((1,) * len(shape), axis, shape[axis]))
        return b.expand(b.cast(line, op.result.dtype), shape, exact=True)


iota = cinn_op.add(Iota("iota"))
