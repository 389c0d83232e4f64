"""Ops that tie a program to what is outside it: weights, Scope variables, random keys, run-time dims and Python."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from ..core.attributes import Dims, Ints
from ..core.contents import MOST_ELEMENTS
from ..core.definition import Trait, builtin
from ..core.inference import Inference, normal_axes
from ..core.operations import Block, Operation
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


class HostFunction:
    """Python code that takes arrays and returns a list of them. No text can spell one, so no file names code to run."""

    _numbers = itertools.count()

    def __init__(self, name: str, call: Callable[..., list[Any]]) -> None:
        self.name, self.call, self._number = name, call, next(self._numbers)

    def __repr__(self) -> str:
        return f"<{self.name} #{self._number}>"


@builtin.define(Trait.TRANSIENT)
def host_call(
    check: Inference,
    operands: tuple[TensorType, ...],
    *,
    function: HostFunction,
    dtypes: tuple[str, ...],
    ranks: Ints,
    sizes: Dims,
) -> list[TensorType]:
    """Call a pure function on the host. `sizes` has the dims of each result in turn, with -1 where a run tells."""
    dims = (check.unknown() if size == -1 else size for size in sizes)
    return [TensorType(itertools.islice(dims, rank), dtype) for dtype, rank in zip(dtypes, ranks, strict=True)]


# The same, for a function that must run: it draws random numbers, raises, or checks the types of its results.
host_effect = builtin.define(Trait.EFFECT, Trait.TRANSIENT, name="host_effect")(host_call.infer)


def host_functions(block: Block) -> list[HostFunction]:
    return [op["function"] for op in block.walk() if op.definition in (host_call, host_effect)]
