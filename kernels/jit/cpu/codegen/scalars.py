"""The loop IR's functions, on registers. Each gives what NumPy gives, for every input."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import numpy as np

from .....ir.core.types import kind_of
from ..llvm_builder import BOOL, I32, I64, Cell, Register, align, intrinsic, select
from ..maths import FUNCTIONS

_Test = Callable[[Register, Register], Register]


def cast(x: Register, dtype: np.dtype) -> Register:
    """A float that does not fit gives the lowest int32 or int64, as on x86, truncated to the type."""
    if kind_of(x.dtype) != "f" or kind_of(dtype) not in "iu":
        return x.convert(dtype)
    through = I64 if dtype.itemsize == 8 else I32
    lowest = int(np.iinfo(through).min)
    return select(abs(x) < -float(lowest), x.convert(through), lowest).convert(dtype)


def _extreme(beats: _Test, yields: _Test) -> Callable[[Register, Register], Register]:
    def pick(x: Register, y: Register) -> Register:
        """NaN if either is. A tie goes to `y`, as in NumPy on x86, so that relu(-0.0) is 0.0."""
        if y.number == 0:
            return select(yields(x, y), y, x)
        if kind_of(x.dtype) != "f" or (y.number is not None and not math.isnan(y.number)):
            return select(beats(y, x), y, x)  # one instruction; ties are alike, but for zeros
        return select(x.not_equal(x), x, select(beats(x, y), x, y))

    return pick


def _truncated_division(x: Register, y: Register) -> Register:
    if kind_of(x.dtype) != "i":
        return x / y
    is_negation = y.equal(-1)  # the lowest integer, divided by -1, would trap
    return select(is_negation, -x, x / select(is_negation, 1, y))


def _is_short(rest: Register, y: Register) -> Register:
    """Whether a truncated quotient is one above the floor."""
    return rest.not_equal(0) & ((rest < 0) ^ (y < 0))


def _remainder(x: Register, y: Register) -> Register:
    rest = x % y if kind_of(x.dtype) == "f" else x - _truncated_division(x, y) * y
    rest = select(_is_short(rest, y), rest + y, rest)
    return select(rest.equal(0), intrinsic("copysign", 0.0, y), rest) if kind_of(x.dtype) == "f" else rest


def _floor_divide(x: Register, y: Register) -> Register:
    if kind_of(x.dtype) != "f":
        quotient = _truncated_division(x, y)
        return select(_is_short(x - quotient * y, y), quotient - 1, quotient)
    rest = x % y  # exact, where floor(x / y) would round first
    quotient = (x - rest) / y
    quotient = select(_is_short(rest, y), quotient - 1, quotient)
    floor = intrinsic("floor", quotient)
    rounded = select(quotient - floor > 0.5, floor + 1, floor)
    return select(y.equal(0), x / y, select(quotient.equal(0), intrinsic("copysign", 0.0, x / y), rounded))


def _power(x: Register, y: Register) -> Register:
    x, y = align(x, y)
    if kind_of(x.dtype) == "f":
        return FUNCTIONS["pow"](x, y)
    result, square, bits = Cell(x.like(1)), Cell(x), Cell(y)
    with x.function.loop(0, x.dtype.itemsize * 8):
        result.set(select((bits.get() & 1).equal(1), result.get() * square.get(), result.get()))
        square.set(square.get() * square.get())
        bits.set(bits.get() >> 1)
    return select((y < 0) & abs(x).not_equal(1), 0, result.get())


def _rounding(name: str) -> Callable[[Register], Register]:
    return lambda x: intrinsic(name, x) if kind_of(x.dtype) == "f" else x


SCALARS: dict[str, Callable[..., Register]] = {
    **FUNCTIONS,
    "atan2": lambda y, x: FUNCTIONS["atan2"](*align(y, x)),
    "add": lambda x, y: x | y if x.dtype == BOOL else x + y,
    "multiply": lambda x, y: x & y if x.dtype == BOOL else x * y,
    "subtract": operator.sub,
    "divide": _truncated_division,
    "floor_divide": _floor_divide,
    "remainder": _remainder,
    "elementwise_pow": _power,
    "maximum": _extreme(operator.gt, operator.le),
    "minimum": _extreme(operator.lt, operator.ge),
    "abs": abs,
    "sqrt": lambda x: intrinsic("sqrt", x),
    "floor": _rounding("floor"),
    "ceil": _rounding("ceil"),
    "trunc": _rounding("trunc"),
    "rint": _rounding("roundeven"),
    "bits": lambda x: x.reinterpret(I32),
    "logical_right_shift": lambda x, y: (x.convert(np.dtype("u8")) >> (y & 63).convert(np.dtype("u8"))).convert(I64),
    "where": select,
    "equal": Register.equal,
    "not_equal": Register.not_equal,
    "less_than": operator.lt,
    "less_equal": operator.le,
    "greater_than": operator.gt,
    "greater_equal": operator.ge,
    **{
        f"{family}_{name}": function
        for family in ("logical", "bitwise")
        for name, function in {
            "and": operator.and_,
            "or": operator.or_,
            "xor": operator.xor,
            "not": operator.invert,
        }.items()
    },
}
