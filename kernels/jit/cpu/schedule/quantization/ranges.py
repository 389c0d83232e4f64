"""Finds the range of a result while it is stored. Each thread keeps its extremes so far in scratch memory.

Those are the elements whose bits are the greatest, read as signed and as unsigned integers, which takes one instruction
for each. Between them they have the largest positive element, the most negative one, and a NaN if there is any.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from ......ir.analysis.ranges import as_range_end, writes_once
from ......ir.core.operations import Block
from ......ir.core.types import FLOAT32, INT32
from ......ir.dialects.primitive import Reduction
from ......ir.dialects.scalars import Combiner
from ......ir.dims import Symbol
from ....loops.nests import LoopKernel, Nest
from ....loops.nodes import Buffer, Load, Reduce, Store, apply, constant
from ...runtime.abi import THREADS, WORKER
from ..schedule import Schedule
from ..strips import AnySchedule, StripSchedule

_READINGS = INT32, np.dtype("u4")
_PITCH = 1024  # elements between two threads' extremes: within a page, each core would prefetch the other's


class WatchedResult(NamedTuple):
    """The result numbered `end` is an end of the range of that numbered `tensor`."""

    tensor: int
    end: int
    combiner: Combiner


def without_range_ends(body: Block) -> tuple[Block, list[WatchedResult]]:
    """The body, less those of its last results that are ends of the range of another."""
    results, watched = list(body.yielded), []
    while writes_once(body) and results and (end := as_range_end(results[-1])) and end.tensor in results:
        results.pop()
        reduction = cast(Reduction, end.reduction.definition)
        watched.append(WatchedResult(results.index(end.tensor), len(results), reduction.combiner(end.reduction)))
    return Block(body.arguments, [*body.ops_before_yield, replace(body.ops[-1], arguments=(tuple(results),))]), watched


def with_range_ends(
    schedules: Sequence[AnySchedule], watched: Sequence[WatchedResult], kernel: LoopKernel, width: int
) -> Sequence[AnySchedule]:
    """One more nest before them clears the extremes, and one after them joins those of all threads."""
    if not watched:
        return schedules
    tensors = dict.fromkeys(each.tensor for each in watched)
    extremes = {tensor: kernel.new_scratch(FLOAT32, THREADS.dim * _PITCH) for tensor in tensors}
    stages = [stage for each in schedules for stage in each.stages]
    lanes = len(_READINGS) * max([width, *(stage.lanes for stage in stages)])
    thread, lane = Symbol("thread", extent=THREADS.dim), Symbol("lane", extent=lanes)
    place, zero = thread.dim * _PITCH + lane.dim, constant(0, FLOAT32)

    def joined(each: WatchedResult) -> Store:
        total = Reduce.of(each.combiner, [thread, lane], Load.of(extremes[each.tensor], place)).changed(lanes=width)
        return Store.of(Buffer("output", each.end, FLOAT32, 1), 0, apply(each.combiner.function, total, zero))

    clearing = Nest((thread, lane), tuple(Store.of(buffer, place, zero) for buffer in extremes.values()))
    return [
        Schedule(clearing, lane, width, 0, lanes, width),
        *(_watching(schedule, extremes) for schedule in schedules),
        Schedule(Nest((), tuple(map(joined, watched))), None, 1, 0, lanes, width),
    ]


def _watching(schedule: AnySchedule, extremes: Mapping[int, Buffer]) -> AnySchedule:
    if isinstance(schedule, StripSchedule):
        return replace(schedule, stages=[_watching(stage, extremes) for stage in schedule.stages])

    def noted(store: Store, number: int, dtype: np.dtype) -> Store:
        lane = schedule.vector.dim % schedule.lanes if schedule.vector and schedule.vector in store.free else 0
        buffer, offset = extremes[store.buffer.number], WORKER.dim * _PITCH + number * schedule.lanes + lane
        so_far = Load(dtype, (store,), (offset,), buffer)  # its operand keeps it in the store's own loops
        bits = apply("cast", apply("bits", store, dtype=INT32), dtype=dtype)
        return Store(dtype, (apply("maximum", so_far, bits),), (offset,), buffer)

    stores = schedule.nest.stores
    watched = (store for store in stores if store.buffer.role == "output" and store.buffer.number in extremes)
    notes = (noted(store, *reading) for store in watched for reading in enumerate(_READINGS))
    return replace(schedule, nest=replace(schedule.nest, stores=(*stores, *notes)))
