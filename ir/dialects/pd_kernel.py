"""Copies between places, which placement inserts."""

from __future__ import annotations

from ..core.definition import Trait, pd_kernel
from ..core.types import TensorType


@pd_kernel.define(Trait.TRANSIENT)
def memcpy_h2d(x: TensorType) -> TensorType:
    return x


@pd_kernel.define(Trait.TRANSIENT)
def memcpy_d2h(x: TensorType) -> TensorType:
    return x
