"""Reductions, scans and norms."""

from __future__ import annotations

import numpy as np

from ......ir import Builder
from ......ir.core.attributes import Ints
from ......ir.core.inference import normal_axis, replaced
from ......ir.core.operations import Value
from ......ir.core.types import kind_of
from ...spelling import Spelling
from .rule import Given, keep, rename, spelled

keep("cumsum cumprod logcumsumexp logsumexp p_norm histogram")
keep("nanmedian", "X", "Out", keepdim=("keepdim", Given(True)))
keep("cummax cummin", "x", "out indices")
keep("frobenius_norm", axis="dim")
keep("dist", "X Y")
rename("mean", "mean_all")


_NEVER_EXTREME = {"max": -np.inf, "amax": -np.inf, "min": np.inf, "amin": np.inf}


def _after_last_nan(b: Builder, x: Value, axis: int, filler: float) -> Value:
    """Paddle 2 compares along a row in order, and a NaN wins only until the next element, so those before are lost.

    Over several axes, or a whole tensor, its order depends on its blocking. There a NaN always wins, as in NumPy.
    """
    size = x.shape[axis]
    position = b.cinn.iota(replaced((1,) * x.rank, axis, size), axis)
    first = b.max(b.where(b.isnan(x), b.minimum(position + 1, size - 1), 0), axis, keepdim=True)
    return b.where(position < first, filler, x)


def _reduction(target: str) -> Spelling:
    def spelling(
        b: Builder,
        x: Value,
        *,
        dim: Ints = (0,),
        keep_dim: bool = False,
        reduce_all: bool = False,
        out_dtype: str | None = None,
    ) -> Value:
        axes, wider = () if reduce_all else dim, {"dtype": out_dtype} if target == "sum" else {}
        if target in _NEVER_EXTREME and kind_of(x.dtype) == "f" and len(axes) == 1 < x.rank:
            x = _after_last_nan(b, x, normal_axis(dim[0], x.rank), _NEVER_EXTREME[target])
        return b.create(target, x, axis=axes, keepdim=keep_dim, **wider)

    return spelling


for _target in ("sum", "mean", "prod", "max", "min", "amax", "amin", "all", "any"):
    spelled(f"reduce_{_target}", dim="AxisTensor AxisTensorList dim")(_reduction(_target))


@spelled("norm", "X", "Out Norm")
def _(b: Builder, x: Value, *, axis: int, epsilon: float = 1e-10) -> tuple[Value, Value]:
    length = b.sqrt(b.sum(x * x, axis, keepdim=True) + epsilon)
    return x / length, length


@spelled("l1_norm")
def _(b: Builder, x: Value) -> Value:
    return b.sum(b.abs(x))


@spelled("squared_l2_norm")
def _(b: Builder, x: Value) -> Value:
    return b.cinn.reshape(b.sum(x * x), [1])


@spelled("clip_by_norm")
def _(b: Builder, x: Value, *, max_norm: float) -> Value:
    length = b.sqrt(b.sum(x * x))
    return b.where(length <= max_norm, x, x * (max_norm / length))


@spelled("renorm")
def _(b: Builder, x: Value, *, p: float, axis: int, max_norm: float) -> Value:
    others = [number for number in range(x.rank) if number != normal_axis(axis, x.rank)]
    length = b.pow(b.sum(b.pow(b.abs(x), p), others, keepdim=True), 1 / p) if others and p else b.abs(x)
    return b.where(length > max_norm, x * (max_norm / length), x)


@spelled("cos_sim", "X Y")
def _(b: Builder, x: Value, y: Value) -> Value:
    x, y = b.flatten(x, 1), b.flatten(y, 1)
    product, first, second = (b.sum(each, 1, keepdim=True) for each in (x * y, x * x, y * y))
    return product / (b.sqrt(first) * b.sqrt(second))
