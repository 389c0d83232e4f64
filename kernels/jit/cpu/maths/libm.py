"""Calls the C library, one lane at a time."""

from __future__ import annotations

from ..llvm_builder import F64, Cell, Register


def call_per_lane(name: str, *operands: Register) -> Register:
    """The C function `name` of float64 operands. A loop keeps the code short at any width."""
    function, lanes = operands[0].function, operands[0].lanes
    results = Cell(operands[0])
    with function.loop(0, lanes) as lane:
        result = function.call(name, [operand.lane(lane) for operand in operands], F64)
        results.set(results.get().with_lane(lane, result))
    return results.get()
