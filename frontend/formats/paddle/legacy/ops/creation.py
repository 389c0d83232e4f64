"""Ops that make a tensor from attributes, or draw one."""

from __future__ import annotations

from typing import Any, Literal

from ......ir import Builder
from ......ir.core.attributes import Ints, Scalar
from ......ir.core.inference import normal_axis, replaced
from ......ir.core.operations import Value
from ......ir.core.types import element_type, kind_of
from ......ir.dialects.pd_op.creation import build_range
from ...spelling import Spelling
from .rule import TYPED_VALUES, Given, from_text, keep, rename, spelled

_SHAPE = "ShapeTensor ShapeTensorList shape"
_INT64 = Given("int64")

keep("eye", "")
keep("assign_value", "", values=TYPED_VALUES)
keep("linspace", "Start Stop", number="Num")
keep("randint", "", shape=_SHAPE)
keep("empty", "", shape=_SHAPE)
keep("bernoulli multinomial")
keep("tril_indices triu_indices", "", "out", dtype=("dtype", _INT64))
keep("sequence_mask", "X", "Y", max_len="MaxLenTensor maxlen")
keep("print", "In")
rename("fill", "assign_value", "", values="value")
rename("gaussian_random", "gaussian", "", shape=_SHAPE)
rename("one_hot_v2", "one_hot", num_classes="depth_tensor depth")


def _number(value: Scalar, text: str, dtype: str) -> Scalar:
    """The attribute `value` is a float32, so the exact number is written beside it as text."""
    return from_text(text, is_integer=kind_of(element_type(dtype)) in "iu") if text else value


@spelled("fill_constant", "ValueTensor", shape=_SHAPE)
def _(
    b: Builder,
    tensor: Value | None = None,
    *,
    shape: Any = (),
    value: Scalar = 0,
    str_value: str = "",
    dtype: str = "float32",
) -> Value:
    if tensor:
        return b.full_with_tensor(tensor, shape, dtype)
    return b.full(shape, _number(value, str_value, dtype), dtype)


@spelled("fill_constant_batch_size_like", "Input", "Out", "full_batch_size_like")
def _(
    b: Builder, x: Value, *, value: Scalar = 0, str_value: str = "", dtype: str = "float32", attributes: Any
) -> Value:
    return b.full_batch_size_like(x, **attributes | {"value": _number(value, str_value, dtype), "dtype": dtype})


@spelled("fill_any_like fill_any fill_zeros_like fill_zeros_like2")
def _(b: Builder, x: Value, *, value: Scalar = 0, dtype: str | None = None) -> Value:
    return b.full_like(x, b.full((), value, dtype or x.dtype), dtype)


@spelled("range", "Start End Step")
def _(b: Builder, start: Value, end: Value, step: Value) -> Value:
    return build_range(b, start, end, step, start.dtype.name)


@spelled("logspace", "Start Stop Base", number="Num")
def _(b: Builder, start: Value, stop: Value, base: Value, *, number: Any, dtype: str = "float32") -> Value:
    start, stop, base = (b.cast(b.cast(b.cinn.reshape(each, ()), dtype), "float64") for each in (start, stop, base))
    return b.cast(b.elementwise_pow(base, b.linspace(start, stop, number, "float64")), dtype)


@spelled("one_hot", depth="depth_tensor depth")
def _(b: Builder, x: Value, *, depth: Any) -> Value:
    """The classes are a column, whose axis of one element is replaced."""
    return b.one_hot(b.cinn.reshape(x, x.shape[:-1]), depth)


@spelled("uniform_random", "", "Out", "uniform", shape=_SHAPE)
def _(b: Builder, *, diag_num: Literal[0] = 0, attributes: Any) -> Value:
    return b.uniform(**attributes)


def _like_a_batch(target: str) -> Spelling:
    def spelling(
        b: Builder, x: Value, *, shape: Ints, input_dim_idx: int = 0, output_dim_idx: int = 0, attributes: Any
    ) -> Value:
        batch = (x.shape or (1,))[normal_axis(input_dim_idx, x.rank)]
        sizes = replaced(shape, normal_axis(output_dim_idx, len(shape)), batch)
        return b.create(target, **attributes | {"shape": sizes})

    return spelling


for _target in ("uniform", "gaussian"):
    spelled(f"{_target}_random_batch_size_like", "Input", "Out", _target)(_like_a_batch(_target))


@spelled("randperm", "")
def _(b: Builder, *, n: int, dtype: str = "int64") -> Value:
    return b.cast(b.argsort(b.uniform([n], dtype="float64"))[1], dtype)


@spelled("assert delete_var", "Cond Data* X*", "")
def _(b: Builder) -> tuple[()]:
    """They give nothing, so they are pruned."""
    return ()
