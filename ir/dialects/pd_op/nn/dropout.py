"""Dropout. In training it draws, and so is another op, with other traits."""

from __future__ import annotations

from typing import Any, Literal

from ....core.builder import Builder
from ....core.definition import OpDefinition, Trait, pd_op
from ....core.inference import require_kind
from ....core.operations import Value
from ....core.types import TensorType
from ....errors import ShapeError, UnsupportedError
from ..randomness import draw_fractions


def _dropout(
    x: TensorType,
    seed_tensor: TensorType | None = None,
    *,
    p: float = 0.5,
    is_test: bool = True,
    mode: Literal["upscale_in_train", "downgrade_in_infer"] = "upscale_in_train",
    seed: int = 0,
    fix_seed: bool = False,
) -> TensorType:
    if not 0 <= p <= 1:
        raise ShapeError(f"p is a probability, and cannot be {p}")
    if seed_tensor is not None and not is_test:
        raise UnsupportedError("dropout cannot take its seed from a tensor")
    return require_kind(x, "f")


dropout = pd_op.define(name="dropout")(_dropout)
training_dropout = pd_op.define(Trait.EFFECT, Trait.RANDOM, name="training_dropout")(_dropout)


@dropout.variants
def _(attributes: dict[str, Any]) -> OpDefinition:
    return dropout if attributes["is_test"] else training_dropout


@dropout.decomposition
def _(b: Builder, x: Value, seed_tensor: Value | None, *, p: float, mode: str) -> Value:
    return x if mode == "upscale_in_train" else x * (1 - p)


@training_dropout.decomposition
def _(b: Builder, x: Value, seed_tensor: Value | None, *, p: float, mode: str, seed: int, fix_seed: bool) -> Value:
    is_kept = draw_fractions(b, x.shape, x.dtype, seed if fix_seed else 0) >= p
    return b.where(is_kept, x / (1 - p) if mode == "upscale_in_train" else x, 0)
