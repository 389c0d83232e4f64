"""Sees an operand of a contraction as narrow numbers, less a zero point, times scales.

It is found from the ops and their index maps, so it does not matter which format or which user spelled it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...analysis.indices import LoopNamer
from ...core.builder import Builder
from ...core.contents import uniform_value
from ...core.definition import OpDefinition, Trait
from ...core.inference import replaced
from ...core.operations import Operation, Value
from ...core.types import INT32, Index, Shape, kind_of, offset_of, size_of
from ...dialects import cinn_op
from ...dialects.cinn_op.contraction import ACCUMULATORS
from ...dialects.pd_op.elementwise.arithmetic import divide, multiply, subtract
from ...dialects.pd_op.elementwise.cast import cast
from ...dialects.primitive import inner_extents, operand_indices
from ...dims import loop_variables
from .widening import retyped_copy

_LONGEST_WAY = 24  # ops between the narrow numbers and the contraction


@dataclass(frozen=True)
class Setting:
    """A scale or a zero point that is the same for all the terms of a sum."""

    value: Value
    shape: Shape  # in which it broadcasts against the contraction's result

    def for_result(self, b: Builder) -> Value:
        return b.cinn.reshape(self.value, self.shape)


@dataclass(frozen=True)
class Dequantization:
    stored: Value
    zero: Setting | None = None
    scalings: tuple[tuple[OpDefinition, Setting], ...] = ()  # each multiplies or divides
    moves: tuple[Operation, ...] = ()  # views and pads with zeros, from the stored numbers to the operand

    @property
    def is_of_bytes(self) -> bool:
        return self.stored.dtype.itemsize == 1

    def shifted_to(self, b: Builder, byte: str) -> Dequantization:
        """The same numbers, stored in this type of byte. Both they and the zero point move by 128."""
        if self.stored.dtype == byte:
            return self
        shift = 128 if byte == "uint8" else -128
        if self.zero and uniform_value(self.zero.value) is None:
            zero = replace(self.zero, value=b.cast(self.zero.value, INT32) + shift)
        else:
            number = shift + (int(uniform_value(self.zero.value)) if self.zero else 0)
            zero = Setting(b.full((), number, INT32), ()) if number else None
        return replace(self, stored=b.cast(self.stored, byte) + shift, zero=zero)

    def moved(self, b: Builder, x: Value, filler: Value | None = None) -> Value:
        """`x`, which stands for the stored numbers, as the contraction reads it. Pads hold `filler`, or else zero."""
        for op in self.moves:
            if filler and op.definition is cinn_op.pad:
                x = _padded(b, op, x, filler)
            else:
                x = retyped_copy(b, op, {op.input: x}, x.dtype.name)
        return x


def dequantizations(contraction: Operation) -> list[Dequantization | None]:
    """One for each operand, or None where it is no such thing, or its scales change along the sum."""
    namer = LoopNamer()
    index = namer.outer(contraction.result.shape)
    indices = operand_indices(contraction, index, namer.inner(inner_extents(contraction), index))
    finder = _Finder(contraction.result.shape, index, namer)
    return [finder.find(operand, at, _LONGEST_WAY) for operand, at in zip(contraction.operands, indices, strict=True)]


@dataclass(frozen=True)
class _Finder:
    shape: Shape  # of the contraction's result
    index: Index
    namer: LoopNamer

    def find(self, value: Value, at: Index, ops_left: int) -> Dequantization | None:
        if (op := value.producer) is None or not ops_left:
            return None
        if op.has(Trait.VIEW) or (op.definition is cinn_op.pad and op["value"] == 0):
            source, _ = self.namer.shortened(op.input.shape, operand_indices(op, at)[0])
            return _with_move(self.find(op.input, source, ops_left - 1), op)
        if op.constraints or op.definition not in (cast, subtract, multiply, divide):
            return None
        if op.definition is cast:
            is_widening = op.input.dtype.name in ACCUMULATORS and op.result.dtype.itemsize >= 4
            return Dequantization(op.input) if is_widening else None
        for x, other in (op.operands, op.operands[::-1])[: 2 if op.definition is multiply else 1]:
            setting = self._setting(other, value.shape, at) if x.shape == value.shape else None
            if setting and (found := self.find(x, at, ops_left - 1)):
                return _with_zero(found, setting) if op.definition is subtract else _with_scale(found, op, setting)
        return None

    def _setting(self, value: Value, whole: Shape, at: Index) -> Setting | None:
        """`value` is broadcast to the shape `whole`, which is read at `at`."""
        skipped = len(whole) - value.rank
        sizes = list(zip(value.shape, whole[skipped:], at[skipped:], strict=True))
        offset = offset_of(value.shape, tuple(0 if size == 1 else position for size, _, position in sizes))
        varies = [bool(loop_variables([position]) & loop_variables([offset])) for position in self.index]
        shape = tuple(size if is_kept else 1 for size, is_kept in zip(self.shape, varies, strict=True))
        place = tuple(position if is_kept else 0 for position, is_kept in zip(self.index, varies, strict=True))
        is_whole = all(size in (1, full) for size, full, _ in sizes) and size_of(shape) == value.tensor.size
        return Setting(value, shape) if is_whole and offset == offset_of(shape, place) else None


def _with_move(found: Dequantization | None, op: Operation) -> Dequantization | None:
    if found is None or (op.definition is cinn_op.pad and found.zero and found.zero.value.tensor.size != 1):
        return None
    return replace(found, moves=(*found.moves, op))


def _with_scale(found: Dequantization, op: Operation, scale: Setting) -> Dequantization | None:
    """Halves are left out: their range is so wide that a sum may overflow where that of the scaled terms would not."""
    if not found.is_of_bytes or kind_of(op.result.dtype) != "f":
        return None
    return replace(found, scalings=(*found.scalings, (op.definition, scale)))


def _with_zero(found: Dequantization, zero: Setting) -> Dequantization | None:
    if (
        found.zero
        or found.scalings
        or found.moves
        or not found.is_of_bytes
        or not _fits(zero.value, found.stored.dtype)
    ):
        return None
    if uniform_value(zero.value) == 0:
        return found
    widening = zero.value.made_by(cast)
    is_stored = widening is not None and widening.input.dtype == found.stored.dtype
    return replace(found, zero=replace(zero, value=widening.input) if widening and is_stored else zero)


def _fits(value: Value, byte: np.dtype) -> bool:
    """Whether its elements are known to be numbers of this type."""
    while (op := value.producer) and op.has(Trait.VIEW):
        value = op.input
    numbers = [uniform_value(value)] if value.contents is None else value.contents.flat
    is_literal = all(number in range(np.iinfo(byte).min, np.iinfo(byte).max + 1) for number in numbers)
    return is_literal or ((widening := value.made_by(cast)) is not None and widening.input.dtype == byte)


def _padded(b: Builder, pad: Operation, x: Value, filler: Value) -> Value:
    """A pad holds only a literal, so any other filler is joined on."""
    if (number := uniform_value(filler)) is not None:
        return b.cinn.pad(x, pad["before"], pad["after"], int(number))
    filler = b.cinn.reshape(b.cast(filler, x.dtype), ())
    for axis in reversed(range(x.rank)):
        before, after = (
            [b.cinn.broadcast(filler, replaced(x.shape, axis, size))] if size != 0 else []
            for size in (pad["before"][axis], pad["after"][axis])
        )
        x = b.cinn.concat([*before, x, *after], axis) if before or after else x
    return x
