"""Spells a quantization, which rounds a float, shifts it, clips it and casts it to a byte, in fewer instructions.

It gives the same bits. A float that is clipped first is so small that one addition both rounds it and leaves the
integer in its lowest bits.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from ......ir.core.types import BOOL, FLOAT32, INT32, kind_of
from ....loops.nests import Nest
from ....loops.nodes import Apply, Constant, Node, apply, constant
from ....loops.traversal import rewrite

_ROUNDER = constant(1.5 * 2**23, FLOAT32)  # the floats around this are the integers, and its low bits are zeros
_ZERO = constant(0.0, FLOAT32)


class _Quantization(NamedTuple):
    steps: Node
    zero_point: Node
    low: Constant
    high: Constant


def with_short_quantizations(nest: Nest) -> Nest:
    @functools.cache
    def replace(node: Node) -> Node | None:
        match node:
            case Apply(function="cast") if found := _quantization_in(node):
                shift = apply("cast", settled(found.zero_point), dtype=INT32)
                return apply("cast", apply("add", apply("bits", rounded(found), dtype=INT32), shift), dtype=node.dtype)
            case Apply(function="cast", operands=(byte,)) if node.dtype == FLOAT32 and (
                found := _quantization_in(byte)
            ):
                return apply("subtract", rounded(found), apply("subtract", _ROUNDER, settled(found.zero_point)))
        return None

    @functools.cache
    def settled(node: Node) -> Node:
        return rewrite([node], replace)[0]

    def rounded(found: _Quantization) -> Node:
        return _rounded(found._replace(steps=settled(found.steps), zero_point=settled(found.zero_point)))

    return Nest(nest.loops, rewrite(nest.stores, replace)) if any(map(_quantization_in, nest.nodes())) else nest


def _rounded(found: _Quantization) -> Node:
    """The steps, clipped, plus `_ROUNDER`. A cast makes 0 of NaN, as does the test against a lowest of 0."""
    low, high, nothing = (apply("subtract", end, found.zero_point) for end in (found.low, found.high, _ZERO))
    steps = found.steps
    if found.low.value != 0:
        steps = apply("where", apply("equal", steps, steps, dtype=BOOL), steps, nothing)
    steps = apply("where", apply("greater_than", steps, low, dtype=BOOL), steps, low)
    return apply("add", apply("where", apply("less_than", steps, high, dtype=BOOL), steps, high), _ROUNDER)


def _quantization_in(node: Node) -> _Quantization | None:
    if (
        not isinstance(node, Apply)
        or node.function != "cast"
        or not _is_byte(node)
        or node.operands[0].dtype != FLOAT32
    ):
        return None
    match node.operands[0]:
        case Apply(
            function="minimum",
            operands=(Apply(function="maximum", operands=(whole, Constant() as low)), Constant() as high),
        ):
            numbers = range(np.iinfo(node.dtype).min, np.iinfo(node.dtype).max + 1)
            is_range = low.value in numbers and high.value in numbers and low.value <= 0 <= high.value
            return _shifted_rounding(whole, low, high) if is_range else None
    return None


def _shifted_rounding(whole: Node, low: Constant, high: Constant) -> _Quantization | None:
    match whole:
        case Apply(function="rint", operands=(steps,)):
            return _Quantization(steps, _ZERO, low, high)
        case Apply(function="add", operands=(Apply(function="rint", operands=(steps,)), shift)) if _holds_byte(shift):
            return _Quantization(steps, shift, low, high)
    return None


def _is_byte(node: Node) -> bool:
    return node.dtype.itemsize == 1 and kind_of(node.dtype) in "iu"


def _holds_byte(node: Node) -> bool:
    if isinstance(node, Constant):
        return node.value in range(-128, 256)
    return isinstance(node, Apply) and node.function == "cast" and _is_byte(node.operands[0])
