"""Masks made by comparing each position with a class or a length."""

from __future__ import annotations

from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, require_kind
from ....core.operations import Value
from ....core.types import FLOAT32, INT64, TensorType, kind_of
from ....dims import Dim


@pd_op.define()
def one_hot(check: Inference, x: TensorType, *, num_classes: Dim) -> TensorType:
    return TensorType(check.sizes([*require_kind(x, "iu").shape, num_classes]), FLOAT32)


def checked_class(b: Builder, label: Value, count: Dim) -> Value:
    """An index that a gather refuses unless `label` is a class: a negative class does not count from the end."""
    label = b.cast(label, INT64)
    return b.where(label < 0, count, label)


@one_hot.decomposition
def _(b: Builder, x: Value, *, num_classes: Dim) -> Value:
    classes = b.cinn.iota([num_classes])
    chosen = b.cinn.gather(classes, [checked_class(b, x, num_classes)])
    return b.cast(b.equal(b.unsqueeze(chosen, -1), classes), FLOAT32)


@pd_op.define()
def sequence_mask(check: Inference, x: TensorType, *, max_len: Dim = -1, out_dtype: str = "int64") -> TensorType:
    """A negative `max_len` is the longest of the lengths `x`."""
    length = check.unknown() if isinstance(max_len, int) and max_len < 0 else max_len
    return TensorType(check.sizes([*require_kind(x, "iuf").shape, length]), out_dtype)


@sequence_mask.decomposition
def _(b: Builder, x: Value, *, max_len: Dim, out_dtype: str) -> Value:
    lengths = x if kind_of(x.dtype) == "f" else b.cast(x, INT64)
    return b.cast(b.cinn.iota([max_len], 0, lengths.dtype) < b.unsqueeze(lengths, -1), out_dtype)
