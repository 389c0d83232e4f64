"""The ops that hold primitives."""

from __future__ import annotations

from ...core.definition import Trait, cinn_op
from ...core.operations import Block
from ...core.types import TensorType, Type
from ...errors import ShapeError


def region_results(inputs: tuple[TensorType, ...], regions: tuple[Block, ...]) -> list[Type]:
    if len(regions) != 1 or tuple(value.type.on(None) for value in regions[0].arguments) != inputs:
        raise ShapeError("there must be one region, with an argument of each operand's type")
    return [value.type.on(None) for value in regions[0].yielded]


@cinn_op.define(Trait.ISOLATED, Trait.TRANSIENT)
def group(inputs: tuple[TensorType, ...], *, regions: tuple[Block, ...]) -> list[Type]:
    """Primitives that nothing else needs to run between."""
    return region_results(inputs, regions)


@cinn_op.define(Trait.ISOLATED, Trait.TRANSIENT)
def fusion(inputs: tuple[TensorType, ...], *, regions: tuple[Block, ...]) -> list[Type]:
    """Primitives that make one kernel."""
    return region_results(inputs, regions)
