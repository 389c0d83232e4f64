"""Ops that read elements at indices held in a tensor. A negative index counts from the end; one out of range raises."""

from __future__ import annotations

import numpy as np

from ...builder import Builder
from ...core import Operation, Value
from ...definition import pd_op
from ...inference import Inference, require_rank
from ...types import TensorType
from .. import cinn_op


def _index_list(index: TensorType) -> TensorType:
    """Paddle takes a column of indices as a list of them."""
    return index.with_shape(index.shape[:1]) if index.rank == 2 and index.shape[1] == 1 else index


@pd_op.define()
def gather(check: Inference, x: TensorType, index: TensorType, *, axis: int = 0) -> TensorType:
    return cinn_op.gather.infer(check, x, (_index_list(index),), axis=axis)


@gather.folding
def _(op: Operation, x: np.ndarray, index: np.ndarray) -> np.ndarray | None:
    size = x.shape[op["axis"]]
    is_fixed = all(isinstance(entry, int) and -size <= entry < size for entry in index.flat)
    return x.take(index.astype(np.int64), op["axis"]) if is_fixed else None


@gather.to_cinn
def _(b: Builder, x: Value, index: Value, *, axis: int) -> Value:
    return b.cinn.gather(x, [b.cinn.reshape(index, _index_list(index.tensor).shape)], axis)


@pd_op.define()
def embedding(check: Inference, ids: TensorType, weight: TensorType, *, padding_idx: int = -1) -> TensorType:
    """The row of `padding_idx` reads as zeros."""
    require_rank(weight, 2, "the table")
    return cinn_op.gather.infer(check, weight, (ids,), axis=0)


@embedding.decomposition
def _(b: Builder, ids: Value, weight: Value, *, padding_idx: int) -> Value:
    is_padding = b.unsqueeze(b.equal(ids, padding_idx), -1)
    return b.where(is_padding, 0, b.cinn.gather(weight, [ids], 0))
