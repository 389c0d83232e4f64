"""Complex numbers and their parts. The ops that read parts take real numbers too, as NumPy's do."""

from __future__ import annotations

from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, require_kind
from ....core.operations import Value
from ....core.types import COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, TensorType, real_type
from ....errors import ShapeError


def complex_type(x: TensorType) -> TensorType:
    """The type of the complex numbers whose parts are of the type of `x`."""
    if x.dtype not in (FLOAT32, FLOAT64):
        raise ShapeError(f"the input cannot be of type {x.dtype}: the parts of a complex number are float32 or float64")
    return x.with_dtype(COMPLEX64 if x.dtype == FLOAT32 else COMPLEX128)


@pd_op.define()
def complex_(check: Inference, real: TensorType, imag: TensorType) -> TensorType:
    return complex_type(TensorType(check.broadcast(real.shape, imag.shape), common_dtype(real, imag)))


def _part(x: TensorType) -> TensorType:
    return x.with_dtype(real_type(x.dtype))


real, imag = (pd_op.define(name=name)(_part) for name in ("real", "imag"))


@pd_op.define()
def conj(x: TensorType) -> TensorType:
    return x


@real.decomposition
@conj.decomposition
def _(b: Builder, x: Value) -> Value:
    return x


@imag.decomposition
def _(b: Builder, x: Value) -> Value:
    return b.full(x.shape, 0, x.dtype)


@pd_op.define()
def angle(x: TensorType) -> TensorType:
    return _part(require_kind(x, "fc"))


@angle.decomposition
def _(b: Builder, x: Value) -> Value:
    return b.atan2(0, x)


@pd_op.define()
def as_complex(check: Inference, x: TensorType) -> TensorType:
    check.equal_shapes(x.shape[-1:], (2,), "the last axis holds a real and an imaginary part")
    return complex_type(x.with_shape(x.shape[:-1]))


@pd_op.define()
def as_real(x: TensorType) -> TensorType:
    return _part(require_kind(x, "c")).with_shape([*x.shape, 2])
