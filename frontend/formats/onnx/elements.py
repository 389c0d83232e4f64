"""ONNX's element types.

A program has no type of fewer than eight bits, and no float of fewer than sixteen. Such a narrow number is held exactly
in a wider type, and the reader remembers what it stands for.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ....ir.core.operations import Value
from ....ir.core.types import element_type
from ....ir.errors import FormatError, UnsupportedError
from ....ir.forking import no_fork


@dataclass(frozen=True)
class NarrowType:
    name: str  # in `ml_dtypes`
    bits: int
    holder: np.dtype

    def __str__(self) -> str:
        return self.name

    @property
    def numbers(self) -> np.ndarray:
        """What each pattern of bits stands for."""
        with no_fork:
            import ml_dtypes

        with np.errstate(invalid="ignore"):
            return np.arange(1 << self.bits, dtype=np.uint8).view(getattr(ml_dtypes, self.name)).astype(self.holder)


@dataclass(frozen=True)
class NarrowTensor:
    value: Value
    dtype: NarrowType


ElementType = np.dtype | NarrowType
AnyTensor = Value | NarrowTensor

_WIDE = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    14: "complex64",
    15: "complex128",
    16: "bfloat16",
}
_NARROW = {
    17: ("float8_e4m3fn", 8, "float32"),
    18: ("float8_e4m3fnuz", 8, "float32"),
    19: ("float8_e5m2", 8, "float32"),
    20: ("float8_e5m2fnuz", 8, "float32"),
    21: ("uint4", 4, "uint8"),
    22: ("int4", 4, "int8"),
    23: ("float4_e2m1fn", 4, "float32"),
    24: ("float8_e8m0fnu", 8, "float32"),
    25: ("uint2", 2, "uint8"),
    26: ("int2", 2, "int8"),
    27: ("float6_e2m3fn", 6, "float32"),
    28: ("float6_e3m2fn", 6, "float32"),
}
_STRING = 8


def type_of_code(code: int) -> ElementType:
    if code in _NARROW:
        name, bits, holder = _NARROW[code]
        return NarrowType(name, bits, np.dtype(holder))
    if code == _STRING:
        raise UnsupportedError("tensors of strings are not supported")
    if code not in _WIDE:
        raise FormatError(f"there is no element type {code}")
    return element_type(_WIDE[code])


def dtype_of_code(code: int) -> np.dtype:
    """For the ops that make no narrow numbers."""
    if isinstance(dtype := type_of_code(code), NarrowType):
        raise UnsupportedError(f"this op cannot give elements of type {dtype}")
    return dtype


def code_of(dtype: ElementType) -> int:
    names = _WIDE | {code: name for code, (name, _, _) in _NARROW.items()}
    return next(code for code, name in names.items() if name == dtype.name)


def holder_of(dtype: ElementType) -> np.dtype:
    return dtype.holder if isinstance(dtype, NarrowType) else dtype


def held(tensor: AnyTensor) -> Value:
    return tensor.value if isinstance(tensor, NarrowTensor) else tensor


def tagged(value: Value, dtype: ElementType) -> AnyTensor:
    return NarrowTensor(value, dtype) if isinstance(dtype, NarrowType) else value
