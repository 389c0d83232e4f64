"""Wraps ops in a group or a fusion, and unwraps them."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.builder import Builder
from ...core.definition import OpDefinition, Trait
from ...core.operations import Operation, Value, inputs_of
from ...rewriting import RuleSet

dissolve_groups = RuleSet("dissolve_groups")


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


@dissolve_groups.rule()
def inline_body(op: Operation, b: Builder) -> list[Value] | None:
    if not op.has(Trait.ISOLATED):
        return None
    body = op.body
    values = dict(zip(body.arguments, op.operands, strict=True))
    for inner in body.ops_before_yield:
        b.copy(inner, values)
    return [values[value] for value in body.yielded]
