"""float16 and bfloat16, which registers hold as their bits.

LLVM's own conversions become calls to its runtime library where the processor lacks them, and nothing links that.
"""

from __future__ import annotations

import numpy as np

from .....ir.core.types import is_half
from ..llvm_builder import F32, Function, Register, select

_BITS, _WORD, _FLOAT16 = map(np.dtype, ["u2", "u4", "f2"])
_REBIAS = (127 - 15) << 23  # from float16's exponent to float32's
_DROPPED = 23 - 10  # float32's bits that float16 lacks
_SMALLEST_NORMAL, _FIRST_OVERFLOW = 2.0**-14, 65520.0


def in_register(dtype: np.dtype) -> np.dtype:
    return _BITS if is_half(dtype) else dtype


def constant(function: Function, value: float, half: np.dtype) -> Register:
    return function.constant(int(np.array(value, half).view(_BITS)), _BITS)


def widen(bits: Register, half: np.dtype, has_instruction: bool) -> Register:
    if half != _FLOAT16:
        return (bits.convert(_WORD) << 16).reinterpret(F32)
    return bits.reinterpret(half).convert(F32) if has_instruction else _from_float16(bits.convert(_WORD))


def narrow(x: Register, half: np.dtype, has_instruction: bool) -> Register:
    """The bits of the nearest half. Ties go to the even one."""
    if half != _FLOAT16:
        word = x.reinterpret(_WORD)
        return select(x.not_equal(x), word >> 16 | 0x40, _rounded_shift(word, 16)).convert(_BITS)
    if not has_instruction:
        return _to_float16(x).convert(_BITS)
    # Without the fence, LLVM merges this with a narrowing from float64, for which there is no instruction.
    return x.fenced().convert(half).reinterpret(_BITS)


def _rounded_shift(word: Register, count: int) -> Register:
    return (word + ((1 << count - 1) - 1) + (word >> count & 1)) >> count


def _from_float16(word: Register) -> Register:
    size = word & 0x7FFF
    normal = (size << _DROPPED) + _REBIAS
    subnormal = (normal + (1 << 23)).reinterpret(F32) - _SMALLEST_NORMAL  # given a leading 1, which is taken off again
    wide = select(size < 0x400, subnormal.reinterpret(_WORD), select(size < 0x7C00, normal, normal + _REBIAS))
    return (wide | (word & 0x8000) << 16).reinterpret(F32)


def _to_float16(x: Register) -> Register:
    size = abs(x)
    normal = _rounded_shift(size.reinterpret(_WORD) - _REBIAS, _DROPPED)
    subnormal = (size + 0.5).reinterpret(_WORD) & 0x7FF  # beside 0.5, float32 is spaced as the subnormals are
    special = select(x.not_equal(x), normal.like(0x7E00), 0x7C00)
    bits = select(size < _SMALLEST_NORMAL, subnormal, select(size < _FIRST_OVERFLOW, normal, special))
    return bits | x.reinterpret(_WORD) >> 16 & 0x8000
