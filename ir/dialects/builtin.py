"""Ops that tie a program to what is outside it: weights, Scope variables, random keys and run-time dims."""

from __future__ import annotations

from ..core.attributes import Dims, Ints
from ..core.contents import MOST_ELEMENTS
from ..core.definition import Trait, builtin
from ..core.inference import Inference, normal_axes
from ..core.operations import Operation
from ..core.types import TensorType, kind_of
from ..errors import UnsupportedError


@builtin.define(Trait.INTERFACE)
def parameter(*, name: str, shape: Ints, dtype: str) -> TensorType:
    return TensorType(shape, dtype)


@builtin.define(Trait.EFFECT)
def get_variable(check: Inference, *, name: str, shape: Ints, dtype: str = "float32") -> TensorType:
    """Read state from the Scope. A size of -1 is whatever the variable has when it is read."""
    return TensorType([check.unknown() if size == -1 else size for size in shape], dtype)


@builtin.define(Trait.EFFECT)
def set_variable(x: TensorType, *, name: str) -> tuple[()]:
    return ()


@builtin.define(Trait.EFFECT, Trait.RANDOM)
def random_key(*, seed: int = 0) -> TensorType:
    """The key of one draw, or `seed` if that is not 0. All else in a random op is pure, and can be fused."""
    return TensorType((), "int64")


@builtin.define()
def read_dims(check: Inference, x: TensorType) -> TensorType:
    """Give each element of `x` a symbol, so that other ops can have it as an attribute."""
    if kind_of(x.dtype) in "fc" or not x.is_static or int(x.size) > MOST_ELEMENTS:
        raise UnsupportedError(f"an attribute that is computed during the run must be a few integers, not {x}")
    for _ in range(int(x.size)):
        check.unknown(signed=True)
    return TensorType(x.shape, "int64")


@read_dims.contents
def _(op: Operation) -> Dims:
    return tuple(symbol.dim for symbol in op.symbols)


@builtin.define()
def name_dims(check: Inference, x: TensorType, *, axes: Ints) -> TensorType:
    """The same tensor, with a new symbol for the size of each of `axes`. The builder adds it where dims grow long."""
    named = normal_axes(axes, x.rank)
    return x.with_shape([check.unknown() if axis in named else size for axis, size in enumerate(x.shape)])
