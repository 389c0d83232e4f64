"""What a compiled kernel can do with single elements. A primitive says in these terms how its element is computed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol, TypeVar

import numpy as np

from ..dims import Dim

Transcendental = Literal["exp", "expm1", "log", "log1p", "tanh", "erf", "sin", "cos", "tan", "atan", "atan2"]
Division = Literal["divide", "floor_divide", "remainder"]
Comparison = Literal["equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal"]
# Each means what the `pd_op` of its name does, and `bits` takes a float32 as an int32. Every target spells them all.
ScalarFunction = (
    Transcendental
    | Division
    | Comparison
    | Literal["add", "subtract", "multiply", "elementwise_pow", "maximum", "minimum", "where", "cast"]
    | Literal["abs", "sqrt", "floor", "ceil", "trunc", "rint", "bits"]
    | Literal["logical_and", "logical_or", "logical_xor", "logical_not"]
    | Literal["bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not", "logical_right_shift"]
)

Element = TypeVar("Element")


class Arithmetic(Protocol[Element]):
    """The JIT's loop IR provides this, with its nodes as the elements."""

    def number(self, number: float | Dim, dtype: np.dtype) -> Element: ...

    def cast(self, x: Element, dtype: np.dtype) -> Element: ...

    def apply(self, function: ScalarFunction, *operands: Element | float) -> Element:
        """A Python number takes the type of the last operand that is none."""
        ...


class Combiner(NamedTuple):
    """How a reduction joins two elements. Kernels take the elements in any order, and group them in any way."""

    function: ScalarFunction
    identity: Callable[[np.dtype], float]  # the result for no elements of this type

    def __repr__(self) -> str:
        return self.function


SUM = Combiner("add", lambda dtype: 0)
