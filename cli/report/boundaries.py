"""Why a value passes through memory between two ops: the places where one kernel ends and another begins."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from ...executor.compile.pipeline import stages
from ...ir import Program
from ...ir.core.builder import clone
from ...ir.core.definition import PRIMITIVE, Trait
from ...ir.core.operations import Block, Operation, Value
from ...ir.core.types import CPU
from ...ir.dialects import cinn_op
from ...ir.pass_manager import steps_of
from ...ir.passes.fuse.splitting import fusion_obstacles, split_groups
from .labels import short_name


class Boundary(NamedTuple):
    producer: str  # where the user wrote it
    consumer: str
    reason: str


def find_boundaries(program: Program, place: str) -> list[Boundary]:
    """They are read off the grouped program, which is what the fusion planner sees."""
    grouped = clone(program)
    for step in itertools.takewhile(lambda step: step.name != split_groups.__name__, steps_of(stages(place, True))):
        step.run(grouped)
    return list(dict.fromkeys(_boundaries_in(grouped.block, place)))


def _boundaries_in(block: Block, place: str) -> Iterator[Boundary]:
    for op in block.ops:
        for value in op.operands:
            if value.producer and _computes(value.producer) and _computes(op):
                reason = _reason_between(value.producer, op)
                yield from (_boundary(_maker(value), reader, reason) for reader in _readers(op, value))
        if op.definition is cinn_op.group:
            for producer, consumer, reason in fusion_obstacles(op, pads_are_free=place != CPU):
                yield from (_boundary(producer, reader, reason) for reader in _past_views(consumer, op.regions[0]))
        elif not op.has(Trait.ISOLATED):
            for region in op.regions:
                yield from _boundaries_in(region, place)


def _boundary(producer: Operation, consumer: Operation, reason: str) -> Boundary:
    if producer.location == consumer.location:  # one of the user's ops takes several kernels
        reason = f"between its own {short_name(producer.name)} and {short_name(consumer.name)}: {reason}"
    return Boundary(producer.location, consumer.location, reason)


def _computes(op: Operation) -> bool:
    return not op.has(Trait.INTERFACE, Trait.GENERATOR)


def _reason_between(producer: Operation, consumer: Operation) -> str:
    for op in (producer, consumer):
        if op.has(Trait.ISOLATED):
            continue
        if op.regions:
            return f"{short_name(op.name)} is control flow"
        if op.definition is cinn_op.reshape:
            return "a reshape of what is in memory already needs no kernel"
        if op.has(Trait.EFFECT):
            return f"{short_name(op.name)} has an effect, which keeps its place in the order"
        form = " here" if op.has(*PRIMITIVE) or op.definition.decompose else ""
        return f"{short_name(op.name)} has no fused form{form}, and runs on a library kernel"
    return "an op that is not fused with them must run between them"


def _maker(value: Value) -> Operation:
    op = value.producer
    assert op is not None
    inner = op.regions[0].yielded[op.results.index(value)].producer if op.has(Trait.ISOLATED) else None
    return inner or op


def _readers(op: Operation, value: Value) -> list[Operation]:
    if not op.has(Trait.ISOLATED):
        return [op]
    (body,) = op.regions
    argument = body.arguments[op.operands.index(value)]
    return [reader for inner in body.ops[:-1] if argument in inner.operands for reader in _past_views(inner, body)]


def _past_views(op: Operation, body: Block) -> list[Operation]:
    """A view only changes an index, so the true consumers are the ops that read it."""
    readers = [inner for inner in body.ops[:-1] if op.result in inner.operands] if op.has(Trait.VIEW) else []
    return [consumer for reader in readers for consumer in _past_views(reader, body)] or [op]
