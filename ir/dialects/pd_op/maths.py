"""Functions of one number."""

from __future__ import annotations

from ...builder import Builder
from ...core import Value
from ...definition import OpDefinition, Trait, pd_op
from ...inference import require_kind
from ...types import FLOAT32, TensorType


def unary(name: str, kinds: str, *traits: Trait) -> OpDefinition:
    def infer(x: TensorType) -> TensorType:
        return require_kind(x, kinds)

    return pd_op.define(*traits, name=name)(infer)


def _real(x: TensorType) -> TensorType:
    """Paddle computes these on integers too, in float32."""
    return x if require_kind(x, "iuf").dtype.kind == "f" else x.with_dtype(FLOAT32)


def real_primitive(name: str) -> OpDefinition:
    definition = pd_op.define(Trait.ELEMENTWISE, name=name)(_real)

    @definition.decomposition
    def _(b: Builder, x: Value) -> Value | None:
        return None if x.dtype.kind == "f" else b.create(definition, b.cast(x, FLOAT32))

    return definition


exp, expm1, log, log1p, sqrt, tanh, erf, sin, cos, tan, atan = map(
    real_primitive, ["exp", "expm1", "log", "log1p", "sqrt", "tanh", "erf", "sin", "cos", "tan", "atan"]
)
abs_, floor, ceil, trunc, rint = (
    unary(name, "iuf", Trait.ELEMENTWISE) for name in ("abs", "floor", "ceil", "trunc", "rint")
)
reciprocal, rsqrt = (unary(name, "f") for name in ("reciprocal", "rsqrt"))
square = unary("square", "iuf")


@reciprocal.decomposition
def _(b: Builder, x: Value) -> Value:
    return 1 / x


@rsqrt.decomposition
def _(b: Builder, x: Value) -> Value:
    return 1 / b.sqrt(x)


@square.decomposition
def _(b: Builder, x: Value) -> Value:
    return x * x
