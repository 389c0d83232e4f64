"""Shares out a kernel's strips among the threads. One thread runs all the nests of a strip, in memory of its own."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from .....ir import dims
from .....ir.analysis.indices import extent_of
from .....ir.core.types import size_of
from .....ir.dims import Dim, Symbol, substitute, symbols_in
from .....scope.buffers import ALIGNMENT
from ...loops.analysis import accesses
from ...loops.chains import HEIGHT, MOST_ROWS, START, StripKernel
from ...loops.nests import LoopKernel
from ...loops.nodes import Buffer, Store
from ..runtime.abi import THREADS
from .schedule import Schedule


@dataclass(frozen=True)
class StripSchedule:
    """A unit is one strip of one batch, for which the `stages` run whole, in order."""

    stages: Sequence[Schedule]
    batches: Sequence[tuple[Symbol, Dim]]
    rows: Dim
    of_batches: frozenset[Buffer]  # the scratch buffers with a part for each batch; the others have one for each thread

    @property
    def strips(self) -> Dim:
        return dims.ceil_divide(self.rows, MOST_ROWS)

    @property
    def units(self) -> Dim:
        return size_of(extent for _, extent in self.batches) * self.strips

    @property
    def work(self) -> Dim:
        return self.units * _at_most(sum(stage.work for stage in self.stages))

    def __str__(self) -> str:
        return "\n".join([f"# {self.units} strips, each of:", *map(str, self.stages)])


AnySchedule = Schedule | StripSchedule


def share_strips(kernel: StripKernel, stages: Sequence[Schedule]) -> list[StripSchedule]:
    """What all the strips of a batch would compute alike, such as a packed operand, is done once beforehand."""
    common: list[Schedule] = []
    for stage in stages if not dims.at_most(kernel.rows, MOST_ROWS) else ():
        reads = {node.buffer for node in accesses(stage.nest.stores) if node.buffer.role == "scratch"}
        if START not in _symbols_of(stage) and reads <= _written_by([*common, stage]) and _is_for_all_heights(stage):
            common.append(stage)
    of_batches, count = _written_by(common), size_of(extent for _, extent in kernel.batches)
    kernel.scratch = [_in_parts(each, count if each in of_batches else THREADS.dim) for each in kernel.scratch]
    parts = [(common, 1), ([stage for stage in stages if stage not in common], kernel.rows)]
    return [StripSchedule(own, kernel.batches, rows, of_batches) for own, rows in parts if own]


def own_strips(kernel: LoopKernel, first_buffer: int, stages: Sequence[Schedule], rows: Dim) -> StripSchedule:
    """For stages that use the kernel's scratch buffers from this one on, and no others."""
    kernel.scratch[first_buffer:] = [_in_parts(each, THREADS.dim) for each in kernel.scratch[first_buffer:]]
    return StripSchedule(stages, (), rows, frozenset())


def _in_parts(buffer: Buffer, count: Dim) -> Buffer:
    return replace(buffer, size=part_of(buffer) * count)


def part_of(buffer: Buffer) -> Dim:
    """The elements that one thread or one batch has of a scratch buffer. No two share a cache line."""
    return dims.ceil_divide(_at_most(buffer.size), ALIGNMENT) * ALIGNMENT


def _at_most(dim: Dim) -> Dim:
    return substitute(dim, {HEIGHT: MOST_ROWS, THREADS: 1})


def _written_by(stages: Iterable[Schedule]) -> frozenset[Buffer]:
    return frozenset(node.buffer for stage in stages for node in stage.nest.nodes() if isinstance(node, Store))


def _symbols_of(stage: Schedule) -> frozenset[Symbol]:
    return frozenset().union(*(symbols_in(dim) for node in stage.nest.nodes() for dim in node.dims))


def _is_for_all_heights(stage: Schedule) -> bool:
    return HEIGHT not in _symbols_of(stage).union(*(symbols_in(extent_of(loop)) for loop in stage.nest.loops))
