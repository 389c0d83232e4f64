"""Ops that give the sizes of a tensor. Their results are known as dims, so they need no kernel once compiled."""

from __future__ import annotations

import numpy as np

from .... import dims
from ....core.contents import objects
from ....core.definition import pd_op
from ....core.operations import Operation
from ....core.types import BOOL, INT32, INT64, TensorType
from ....dims import Dim


@pd_op.define()
def shape64(x: TensorType) -> TensorType:
    return TensorType([x.rank], INT64)


@pd_op.define()
def shape(x: TensorType) -> TensorType:
    return TensorType([x.rank], INT32)


@shape.contents
@shape64.contents
def _(op: Operation) -> np.ndarray:
    return objects(op.input.shape)


@pd_op.define()
def numel(x: TensorType) -> TensorType:
    return TensorType([], INT64)


@numel.contents
def _(op: Operation) -> Dim:
    return op.input.tensor.size


@pd_op.define()
def is_empty(x: TensorType) -> TensorType:
    return TensorType((), BOOL)


@is_empty.contents
def _(op: Operation) -> list[Dim]:
    return [dims.select(op.input.tensor.size - 1, 0, 1)]
