"""Random tensors. Under `to_static` each call of the function draws anew, and draws what eager mode would."""

from __future__ import annotations

from collections.abc import Sequence

from numpy.typing import DTypeLike

from ...executor.run.rng import SHARED
from ...ir.core.types import element_type
from ...ir.errors import TracingError, UnsupportedError
from ..numpy.shapes import as_shape
from ..tracing import Tensor, active_trace, apply, as_tensor

# Paddle's Python API and its saved programs name the second mode differently.
_DROPOUT_MODES = {"upscale_in_train": "upscale_in_train", "downscale_in_infer": "downgrade_in_infer"}


def seed(seed: int) -> None:
    """Restart the draws of eager mode, of `to_static`, and of every executor that has no seed of its own."""
    if active_trace():
        raise TracingError("pg.seed would take effect only while the function is traced; call it outside")
    SHARED.restart(seed)


def uniform(shape: Sequence[int], dtype: DTypeLike | None = None, min: float = -1.0, max: float = 1.0) -> Tensor:
    """Numbers spread evenly from `min` up to but not including `max`, by default float32."""
    dtype = element_type("float32" if dtype is None else dtype)
    return apply("uniform", shape=as_shape(shape), min=min, max=max, dtype=dtype)


def gaussian(shape: Sequence[int], mean: float = 0.0, std: float = 1.0, *, dtype: DTypeLike | None = None) -> Tensor:
    """Normally distributed numbers, by default float32."""
    dtype = element_type("float32" if dtype is None else dtype)
    return apply("gaussian", shape=as_shape(shape), mean=mean, std=std, dtype=dtype)


def randint(
    low: int = 0, high: int | None = None, shape: Sequence[int] = (1,), dtype: DTypeLike | None = None
) -> Tensor:
    """Integers from `low` up to but not including `high`, by default int64. Without `high`, from 0 up to `low`."""
    low, high = (0, low) if high is None else (low, high)
    dtype = element_type("int64" if dtype is None else dtype)
    return apply("randint", shape=as_shape(shape), low=low, high=high, dtype=dtype)


def dropout(x: Tensor, p: float = 0.5, *, training: bool = True, mode: str = "upscale_in_train") -> Tensor:
    """In training, `x` with each element set to zero with probability `p`.

    To keep the mean, "upscale_in_train" divides by `1 - p` in training, and "downscale_in_infer" multiplies by it
    outside training.
    """
    if mode not in _DROPOUT_MODES:
        raise UnsupportedError(f"mode cannot be {mode!r}; it must be one of {', '.join(map(repr, _DROPOUT_MODES))}")
    return apply("dropout", as_tensor(x), p=p, is_test=not training, mode=_DROPOUT_MODES[mode])
