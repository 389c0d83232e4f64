"""Why a value passes through memory between two ops: the places where one kernel ends and another begins."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from ...executor.compile.pipeline import stages
from ...executor.targets.target import Target
from ...ir import Program
from ...ir.core.builder import clone
from ...ir.core.definition import Trait
from ...ir.core.locations import Location, without_dialect
from ...ir.core.operations import Block, Operation, Value
from ...ir.dialects import cinn_op
from ...ir.dialects.primitive import is_primitive
from ...ir.pass_manager import passes_of
from ...ir.passes.fuse.splitting import fusion_obstacles, split_groups


class Boundary(NamedTuple):
    producer: Location
    consumer: Location
    reason: str


def find_boundaries(program: Program, target: Target) -> list[Boundary]:
    """They are read off the grouped program, which is what the fusion planner sees."""
    grouped = clone(program)
    for step in itertools.takewhile(lambda step: step.name != split_groups.__name__, passes_of(stages(target))):
        step.run(grouped)
    return list(dict.fromkeys(_boundaries_in(grouped.block, target)))


def _boundaries_in(block: Block, target: Target) -> Iterator[Boundary]:
    for op in block.ops:
        for value in op.operands:
            if value.producer and _computes(value.producer) and _computes(op):
                reason = _reason_between(value.producer, op)
                yield from (_boundary(_maker(value), reader, reason) for reader in _readers(op, value))
        if op.definition is cinn_op.group:
            for producer, consumer, reason in fusion_obstacles(op, pads_are_free=target.pads_are_free):
                yield from (_boundary(producer, reader, reason) for reader in _past_views(consumer, op.body))
        elif not op.has(Trait.ISOLATED):
            for region in op.regions:
                yield from _boundaries_in(region, target)


def _boundary(producer: Operation, consumer: Operation, reason: str) -> Boundary:
    if producer.location == consumer.location:  # one of the user's ops takes several kernels
        reason = f"between its own {without_dialect(producer.name)} and {without_dialect(consumer.name)}: {reason}"
    return Boundary(producer.location, consumer.location, reason)


def _computes(op: Operation) -> bool:
    return not op.has(Trait.INTERFACE, Trait.GENERATOR)


def _reason_between(producer: Operation, consumer: Operation) -> str:
    for op in (producer, consumer):
        if op.has(Trait.ISOLATED):
            continue
        if op.regions:
            return f"{without_dialect(op.name)} is control flow"
        if op.definition is cinn_op.reshape:
            return "a reshape of what is in memory already needs no kernel"
        if op.has(Trait.EFFECT):
            return f"{without_dialect(op.name)} has an effect, which keeps its place in the order"
        form = " here" if is_primitive(op) or op.definition.decompose else ""
        return f"{without_dialect(op.name)} has no fused form{form}, and runs on a library kernel"
    return "an op that is not fused with them must run between them"


def _maker(value: Value) -> Operation:
    op = value.producer
    assert op is not None
    inner = op.body.yielded[op.results.index(value)].producer if op.has(Trait.ISOLATED) else None
    return inner or op


def _readers(op: Operation, value: Value) -> list[Operation]:
    if not op.has(Trait.ISOLATED):
        return [op]
    body = op.body
    argument = body.arguments[op.operands.index(value)]
    return [
        reader for inner in body.ops_before_yield if argument in inner.operands for reader in _past_views(inner, body)
    ]


def _past_views(op: Operation, body: Block) -> list[Operation]:
    """A view only changes an index, so the true consumers are the ops that read it."""
    readers = [inner for inner in body.ops_before_yield if op.result in inner.operands] if op.has(Trait.VIEW) else []
    return [consumer for reader in readers for consumer in _past_views(reader, body)] or [op]
