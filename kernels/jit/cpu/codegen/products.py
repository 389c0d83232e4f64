"""One step of a contraction: the product of its operands, added to its total."""

from __future__ import annotations

from typing import assert_never

import numpy as np

from .....ir.core.types import kind_of
from ..dot_products import DotProduct, dot_product_of
from ..llvm_builder import I32, Register, align, fma, joined
from ..processor import Processor
from .scalars import SCALARS

_I16 = np.dtype("i2")


def multiply_add(first: Register, second: Register, total: Register, processor: Processor) -> Register:
    """Operands may be bundles. The scheduler leaves those as bytes only where the best way for bytes is exact."""
    if first.dtype.shape and (dot := dot_product_of(first.dtype.base, second.dtype.base, processor, is_small=True)):
        first, second, total = align(*((first, second) if first.dtype == dot.first else (second, first)), total)
        parts = zip(*(each.pieces(dot.lanes) for each in (first, second, total)), strict=True)
        return joined([_dot_step(dot, *part) for part in parts], total.lanes)
    if kind_of(total.dtype) == "f":
        return fma(first, second, total)
    return SCALARS["add"](total, SCALARS["multiply"](first, second))


def _dot_step(dot: DotProduct, first: Register, second: Register, total: Register) -> Register:
    """Without the fences, LLVM regroups the additions of several steps, and runs out of registers."""
    call, names = total.function.call, [f"llvm.{name}" for name in dot.intrinsics]
    x, y = (each.reinterpret(each.dtype.base) for each in (first, second))
    match dot.method:
        case "whole":
            return call(names[0], [total, x, y], I32, dot.lanes)
        case "pairs":
            return (total + call(names[0], [x, y], I32, dot.lanes)).fenced()
        case "saturating":
            pairs = call(names[0], [x, y], _I16, 2 * dot.lanes)
            return (total + call(names[1], [pairs, pairs.like(1)], I32, dot.lanes)).fenced()
        case "shifted":
            excess = call(names[0], [total.like(0), y.like(-128), y], I32, dot.lanes)  # the same for every row
            return call(names[0], [total, x ^ 128, y], I32, dot.lanes) - excess
        case _:
            assert_never(dot.method)
