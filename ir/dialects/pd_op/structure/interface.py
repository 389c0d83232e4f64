"""Feeds, fetches and prints."""

from __future__ import annotations

from ....core.attributes import Dims
from ....core.definition import Trait, pd_op
from ....core.inference import Inference
from ....core.types import TensorType


@pd_op.define(Trait.INTERFACE, Trait.FEED)
def data(check: Inference, *, name: str, shape: Dims, dtype: str = "float32") -> TensorType:
    return TensorType(check.sizes(shape), dtype)


@pd_op.define(Trait.INTERFACE, Trait.EFFECT, Trait.FETCH)
def fetch(x: TensorType, *, name: str) -> tuple[()]:
    return ()


@pd_op.define(Trait.EFFECT)
def print_(x: TensorType, *, message: str = "", summarize: int = 20) -> TensorType:
    return x
