"""The loop IR's types and functions, in CUDA C. Each function means what it does on the CPU."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .....ir.core.types import BOOL, FLOAT32, SHORT_NAMES, is_half, kind_of
from .....ir.errors import CompilerError

# In a spelling, {T} is the type of the operands, {U} an unsigned type that holds it, and {f} the suffix of C's maths.
_COMPARISONS = {
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "less_than": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "greater_than": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
    "maximum": "maximum({0}, {1})",
    "minimum": "minimum({0}, {1})",
}
_BITWISE = {
    f"{family}_{name}": "({T})({0} " + operator + " {1})"
    for family in ("logical", "bitwise")
    for name, operator in {"and": "&", "or": "|", "xor": "^"}.items()
}
_ROUNDINGS = ("floor", "ceil", "trunc", "rint")
_MATHS = ("exp", "expm1", "log", "log1p", "tanh", "erf", "sin", "cos", "tan", "atan", "sqrt", *_ROUNDINGS)

_BOOLEAN = {
    **_COMPARISONS,
    **_BITWISE,
    "add": _BITWISE["logical_or"],
    "multiply": _BITWISE["logical_and"],
    "logical_not": "!{0}",
    "bitwise_not": "!{0}",
}
_UNSIGNED = {
    **_COMPARISONS,
    **_BITWISE,
    **dict.fromkeys(("abs", *_ROUNDINGS), "{0}"),
    "add": "({T})(({U}){0} + ({U}){1})",  # signed overflow is undefined in C, and we want it to wrap
    "subtract": "({T})(({U}){0} - ({U}){1})",
    "multiply": "({T})(({U}){0} * ({U}){1})",
    "divide": "({T})({0} / {1})",
    "floor_divide": "({T})({0} / {1})",
    "remainder": "({T})({0} % {1})",
    "elementwise_pow": "({T})whole_power({0}, {1})",
    "bitwise_not": "({T})~{0}",
}
_SIGNED = {
    **_UNSIGNED,
    **{name: f"signed_{name}({{0}}, {{1}})" for name in ("divide", "floor_divide", "remainder")},
    "elementwise_pow": "({T})signed_power({0}, {1})",
    "abs": "{0} < 0 ? negated({0}) : {0}",
    "logical_right_shift": "(i64)((u64){0} >> ({1} & 63))",
}
_REAL = {
    **_COMPARISONS,
    **{name: name + "{f}({0})" for name in _MATHS},
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "floor_divide": "real_floor_divide({0}, {1})",
    "remainder": "real_remainder({0}, {1})",
    "elementwise_pow": "pow{f}({0}, {1})",
    "atan2": "atan2{f}({0}, {1})",
    "abs": "fabs{f}({0})",
    "bits": "(i32)__float_as_uint({0})",
    "fma": "fma{f}({0}, {1}, {2})",
}
_BY_KIND = {"b": _BOOLEAN, "u": _UNSIGNED, "i": _SIGNED, "f": _REAL}


def type_name(dtype: np.dtype) -> str:
    return SHORT_NAMES[dtype.name]


def call(function: str, dtype: np.dtype, operands: Sequence[str]) -> str:
    """`dtype` is that of the last operand. Each operand is a name, a literal or in brackets."""
    if function == "where":
        return "{} ? {} : {}".format(*operands)
    if is_half(dtype) or (spelling := _BY_KIND[kind_of(dtype)].get(function)) is None:
        raise CompilerError(f"a CUDA kernel cannot compute {function} of {dtype}")
    unsigned, suffix = ("u64", "") if dtype.itemsize == 8 else ("u32", "f")
    return spelling.format(*operands, T=type_name(dtype), U=unsigned, f=suffix)


def cast(value: str, source: np.dtype, target: np.dtype) -> str:
    if is_half(source):
        return cast(f"widen({value})", FLOAT32, target)
    if is_half(target):
        return f"to_{type_name(target)}({cast(value, source, FLOAT32)})"
    if target == BOOL:
        return f"{value} != 0"
    if kind_of(source) == "f" and kind_of(target) != "f":
        value = f"to_i{64 if target.itemsize == 8 else 32}({value})"
    return value if source == target else f"({type_name(target)}){value}"


def literal(value: float, dtype: np.dtype) -> str:
    """An expression of exactly this type and these bits."""
    with np.errstate(over="ignore"):
        element = np.array([value]).astype(dtype)[0]
    bits = int(element.view(f"u{dtype.itemsize}"))
    if dtype == BOOL:
        return "true" if element else "false"
    if is_half(dtype):
        return f"{type_name(dtype)}{{{bits:#x}}}"
    if kind_of(dtype) != "f":
        # C has no decimal literal for the lowest int64, nor a plain one for a uint64 above the highest.
        return f"(({type_name(dtype)}){hex(bits) if abs(int(element)) >= 1 << 63 else element})"
    if not np.isfinite(element):
        return f"__uint_as_float({bits:#x}u)" if dtype == FLOAT32 else f"__longlong_as_double((i64){bits:#x})"
    digits = np.format_float_scientific(element, trim="0").removesuffix("e+00") + ("f" if dtype == FLOAT32 else "")
    return f"({digits})" if np.signbit(element) else digits


def combining(function: str, dtype: np.dtype) -> str:
    """A lambda of two operands."""
    return f"[]({type_name(dtype)} x, {type_name(dtype)} y) {{ return {call(function, dtype, 'xy')}; }}"
