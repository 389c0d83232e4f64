"""Ops that join tensors along an axis."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, normal_axis, replaced
from ....core.operations import Operation, Value
from ....core.types import TensorType
from ... import cinn_op


@pd_op.define()
def concat(check: Inference, xs: tuple[TensorType, ...], *, axis: int = 0) -> TensorType:
    return cinn_op.concat.infer(check, xs, axis=axis)


@concat.folding
def _(op: Operation, xs: Any) -> np.ndarray:
    return np.concatenate(xs, op["axis"])


@concat.to_cinn
def _(b: Builder, xs: tuple[Value, ...], *, axis: int) -> Value:
    return b.cinn.concat(xs, axis)


@pd_op.define()
def stack(check: Inference, xs: tuple[TensorType, ...], *, axis: int = 0) -> TensorType:
    dtype, shape = common_dtype(*xs), xs[0].shape
    for x in xs:
        shape = check.equal_shapes(shape, x.shape, "stacked tensors have one shape")
    axis = normal_axis(axis, len(shape) + 1)
    return TensorType([*shape[:axis], len(xs), *shape[axis:]], dtype)


@stack.folding
def _(op: Operation, xs: Any) -> np.ndarray:
    return np.stack(xs, op["axis"])


@stack.decomposition
def _(b: Builder, xs: tuple[Value, ...], *, axis: int, result: TensorType) -> Value:
    axis = normal_axis(axis, result.rank)
    return b.cinn.concat([b.cinn.reshape(x, replaced(result.shape, axis, 1)) for x in xs], axis)
