"""One step of a contraction: the product of its operands, added to its total."""

from __future__ import annotations

from .....ir.core.types import kind_of
from ..llvm_builder import Register, fma
from .scalars import SCALARS


def multiply_add(first: Register, second: Register, total: Register) -> Register:
    if kind_of(total.dtype) == "f":
        return fma(first, second, total)
    return SCALARS["add"](total, SCALARS["multiply"](first, second))
