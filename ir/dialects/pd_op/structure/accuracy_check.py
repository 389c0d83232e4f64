"""Compares a compiled kernel's result with the library kernels' one."""

from __future__ import annotations

from ....core.definition import Trait, pd_op
from ....core.inference import Inference, common_dtype
from ....core.types import TensorType


@pd_op.define(Trait.EFFECT, Trait.TRANSIENT)
def accuracy_check(
    check: Inference,
    actual: TensorType,
    expected: TensorType,
    low: TensorType,
    high: TensorType,
    *,
    fn_name: str,
    sources: tuple[str, ...] = (),
) -> TensorType:
    """Passes `actual` on if each element lies from `low` to `high`, and raises if one does not.

    NaN is right where the bounds are NaN. From -inf to inf anything is right, NaN too.
    """
    for other in (expected, low, high):
        check.equal_shapes(actual.shape, other.shape, "compared tensors have one shape")
    return actual.with_dtype(common_dtype(actual, expected, low, high))


@pd_op.define(Trait.TRANSIENT)
def accuracy_check_copy(x: TensorType) -> TensorType:
    """`x`, in a way that no pass sees through. What is computed from it stays apart from what is computed from `x`."""
    return x
