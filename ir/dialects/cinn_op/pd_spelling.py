"""Pieces that several primitives use on their way back to `pd_op`."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ...core.builder import Builder
from ...core.inference import replaced
from ...core.operations import Value
from ...dims import Dim


def reshaped_exactly(b: Builder, x: Value, shape: Sequence[Dim]) -> Value:
    return x if x.shape == tuple(shape) else b.reshape(x, shape, exact=True)


def picked(b: Builder, x: Value, index: Value, axis: int) -> Value:
    """`x` with one axis replaced by those of `index`."""
    picks = b.index_select(x, reshaped_exactly(b, index, [index.tensor.size]), axis)
    return reshaped_exactly(b, picks, replaced(x.shape, axis, *index.shape))


def progression(b: Builder, start: Dim, step: Dim, count: Dim) -> Value:
    return reshaped_exactly(b, b.arange(0, count), [count]) * step + start


def padded_by_pd(b: Builder, x: Value, before: Sequence[Dim], after: Sequence[Dim], value: float) -> Value:
    return b.pad(x, pad_value=value, paddings=[*itertools.chain(*zip(before, after, strict=True))])
