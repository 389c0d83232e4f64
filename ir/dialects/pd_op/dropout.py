"""Dropout, as at inference."""

from __future__ import annotations

from typing import Literal

from ...builder import Builder
from ...core import Value
from ...definition import pd_op
from ...errors import UnsupportedError
from ...inference import require_kind
from ...types import TensorType


@pd_op.define()
def dropout(
    x: TensorType,
    seed: TensorType | None = None,
    *,
    p: float = 0.5,
    is_test: bool = True,
    mode: Literal["upscale_in_train", "downgrade_in_infer"] = "upscale_in_train",
) -> TensorType:
    if not is_test:
        raise UnsupportedError("dropout was saved in training mode; call eval() on the model before saving it")
    return require_kind(x, "f")


@dropout.decomposition
def _(b: Builder, x: Value, seed: Value | None, *, p: float, mode: str) -> Value:
    return x if mode == "upscale_in_train" else x * (1 - p)
