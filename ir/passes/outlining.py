"""Wraps ops in a group or a fusion."""

from __future__ import annotations

from collections.abc import Sequence

from ..builder import Builder
from ..core import Operation, Value, inputs_of
from ..definition import OpDefinition


def outline(
    b: Builder, definition: OpDefinition, ops: Sequence[Operation], results: Sequence[Value], values: dict[Value, Value]
) -> None:
    """Append an op whose region holds copies of `ops`. `values` maps old values to new, and gains the `results`."""
    inputs = inputs_of(ops)

    def body(*arguments: Value) -> list[Value]:
        inside = dict(zip(inputs, arguments, strict=True))
        for op in ops:
            b.copy(op, inside)
        return [inside[result] for result in results]

    with b.at(ops[-1].location):
        region = b.region([value.type for value in inputs], body)
        outputs = b.create(definition, [values.get(value, value) for value in inputs], regions=[region])
    values.update(zip(results, outputs, strict=True))
