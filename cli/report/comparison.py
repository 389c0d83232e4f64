"""Compares a result with the one that was recorded."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...ir.core.types import is_inexact, real_type, widest_type

# About half of each type's digits: another machine sums in another order, and a deep network compounds that.
_TOLERANCES = {"float64": 1e-8, "float32": 1e-3, "float16": 3e-2, "bfloat16": 1e-1}


class Agreement(NamedTuple):
    matches: bool
    largest_difference: float | None
    summary: str


def compare(actual: np.ndarray, recorded: np.ndarray, rtol: float | None, atol: float | None) -> Agreement:
    """Floats may differ by `atol + rtol * abs(recorded)`. By default `atol` shrinks with a result that is all small."""
    if (actual.dtype, actual.shape) != (recorded.dtype, recorded.shape):
        return Agreement(False, None, f"DIFFERS: it was {recorded.dtype}{list(recorded.shape)}")
    ours, theirs = actual.astype(widest_type(actual.dtype)), recorded.astype(widest_type(actual.dtype))
    is_same = np.asarray((actual == recorded) | (np.isnan(ours) & np.isnan(theirs)))
    if is_same.all():
        return Agreement(True, 0.0, "identical")
    with np.errstate(all="ignore"):
        differences = np.where(is_same, 0, np.abs(ours - theirs))
        is_close = _are_close(ours, theirs, actual.dtype, rtol, atol) if is_inexact(actual.dtype) else is_same
    largest = float(differences.max())
    if is_close.all():
        return Agreement(True, largest, f"close: within {largest:.1e}")
    worst = tuple(map(int, np.unravel_index(np.where(is_close, -1, differences).argmax(), actual.shape)))
    where = f"at {list(worst)} it is {actual[worst]!s}, and was {recorded[worst]!s}"
    return Agreement(False, largest, f"DIFFERS in {(~is_close).sum():,} of {actual.size:,} elements: {where}")


def _are_close(
    ours: np.ndarray, theirs: np.ndarray, dtype: np.dtype, rtol: float | None, atol: float | None
) -> np.ndarray:
    usual = _TOLERANCES[real_type(dtype).name]
    scale = min(float(np.abs(theirs).max(initial=0, where=np.isfinite(theirs))), 1)
    rtol, atol = usual if rtol is None else rtol, usual * scale if atol is None else atol
    return np.asarray(np.isclose(ours, theirs, rtol, atol, equal_nan=True))
