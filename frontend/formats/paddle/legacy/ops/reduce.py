"""Reductions, scans and norms."""

from __future__ import annotations

from typing import Any

from ......ir import Builder
from ......ir.core.inference import normal_axis
from ......ir.core.operations import Value
from ...spelling import Spelling
from .rule import keep, rename, spelled

keep("cumsum cumprod logcumsumexp logsumexp p_norm histogram nanmedian")
keep("cummax cummin", "x", "out indices")
keep("frobenius_norm", axis="dim")
keep("dist", "X Y")
rename("mean", "mean_all")


def _reduction(target: str) -> Spelling:
    def spelling(
        b: Builder,
        x: Value,
        *,
        dim: Any = (0,),
        keep_dim: bool = False,
        reduce_all: bool = False,
        out_dtype: str | None = None,
    ) -> Value:
        wider = {"dtype": out_dtype} if target == "sum" else {}
        return b.create(target, x, axis=() if reduce_all else dim, keepdim=keep_dim, **wider)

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
