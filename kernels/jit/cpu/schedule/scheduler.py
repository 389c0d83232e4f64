"""Decides how a kernel's loops map to lanes and threads. The renderer only spells out the outcome."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from .....ir.analysis.indices import extent_of
from .....ir.dims import Dim, Symbol, estimate
from ...loops.analysis import count_of, own_nodes, running_totals, whole_contraction
from ...loops.chains import StripKernel
from ...loops.nests import LoopKernel, Nest
from ...loops.nodes import Reduce, StoreAt
from ...loops.reindexing import tidy
from ...loops.traversal import walk
from ..processor import Processor
from ..runtime.packing import Packing
from .narrow import with_wide_epilogue, with_wide_reductions, with_wide_rows
from .products.patches import Convolution, convolution_in
from .products.tiling import tile
from .products.winograd import PatchNests
from .quantization.saturation import with_short_quantizations
from .reductions import put_on_lanes, rows_of, spread_reductions
from .rows import fetching_ahead, keep_costly_rows
from .schedule import Schedule
from .strips import AnySchedule, own_strips
from .transposition import in_blocks
from .updates import in_order
from .vectors import choose_vectors, cycles_of, is_scattered, native_lanes, varying_lookups, work_of

_SMALLEST_UNIT = 1000  # cycles; threads are handed whole units
_SPREADING_CYCLES = 6  # for one channel of a patch
_LONG_BODY = 24.0  # cycles for each vector; such a body has enough to overlap with less unrolling


class Scheduler:
    def __init__(self, kernel: LoopKernel, processor: Processor) -> None:
        self.kernel, self.processor = kernel, processor
        self.packings: list[Packing] = []

    def schedules(self) -> Iterator[AnySchedule]:
        for nest in self.kernel.nests:
            yield from [in_order(nest, self.processor)] if isinstance(nest.stores[0], StoreAt) else self._in_parts(nest)

    def _in_parts(self, whole: Nest) -> Iterator[AnySchedule]:
        for nest in with_wide_reductions(tidy(with_short_quantizations(whole)), self.kernel):
            parts = spread_reductions(nest, choose_vectors(nest, self.processor)[None].vector, self.kernel)
            for part in (part if part == nest else tidy(part) for part in parts):
                if totals := running_totals(part.stores):
                    yield self._along(part, totals[0].loop)
                else:
                    yield from self._schedule(with_wide_rows(part, self.processor))

    def _schedule(self, nest: Nest) -> Iterator[AnySchedule]:
        choices = choose_vectors(nest, self.processor)
        vector, work, width = choices[None].vector, work_of(choices), native_lanes(nest.stores, self.processor)
        if vector and (contraction := whole_contraction(nest)) and vector in contraction.free:
            yield from self._contracting(nest, contraction, vector, work)
        elif vector and (blocked := in_blocks(nest, vector)):
            yield self._shared(blocked, vector, 2 * width, len(nest.loops), work)
        else:
            yield self._by_rows(nest, vector, work)

    def _contracting(self, nest: Nest, total: Reduce, vector: Symbol, work: Dim) -> Sequence[AnySchedule]:
        parts = with_wide_epilogue(nest, total, vector, self.kernel, native_lanes([total], self.processor))
        if len(parts) > 1:
            return [schedule for part in parts for schedule in self._schedule(part)]
        convolution = None if isinstance(self.kernel, StripKernel) else convolution_in(nest, total, vector)
        return self._in_patches(convolution) if convolution else self._tiled(nest, total, vector, work)

    def _tiled(self, nest: Nest, contraction: Reduce, vector: Symbol, work: Dim) -> list[Schedule]:
        tiled = tile(nest, contraction, vector, self.kernel, self.packings, self.processor)
        return [
            *map(self._copy, tiled.copies),
            self._shared(tiled.nest, tiled.vector, tiled.lanes, tiled.parallel, work),
        ]

    def _in_patches(self, convolution: Convolution) -> Sequence[AnySchedule]:
        """What lies between the nests is several times the image, so a large one goes through them in strips."""
        vector, width = convolution.vector, native_lanes([convolution.total], self.processor)
        first_buffer = len(self.kernel.scratch)
        nests = PatchNests(convolution, self.kernel)
        spreading, (multiplying, total) = nests.spreading(width), nests.multiplying()
        work = work_of(choose_vectors(multiplying, self.processor, only=[vector]))
        products = self._tiled(multiplying, total, vector, work)
        self.packings[-1] = self.packings[-1]._replace(spread=len(convolution.axes))
        joining = nests.joining(4 * width, self.packings)
        schedules = [
            Schedule(spreading, convolution.channel, width, 1, count_of(spreading.loops) * _SPREADING_CYCLES, width),
            *products,
            Schedule(joining, vector, 4 * width, 1, count_of(joining.loops), width),
        ]
        return [own_strips(self.kernel, first_buffer, schedules, nests.count)] if nests.in_strips else schedules

    def _by_rows(self, nest: Nest, vector: Symbol | None, work: Dim) -> Schedule:
        """The usual schedule, which has outermost the loops that the reductions depend on."""
        rows, width = rows_of(nest), native_lanes(nest.stores, self.processor)
        order = sorted(nest.loops, key=lambda loop: -sum(loop in row for row in rows))
        nest = fetching_ahead(keep_costly_rows(Nest(tuple(order), nest.stores), vector, self.kernel), vector)
        choices = choose_vectors(nest, self.processor, only=[vector])
        lanes = width * self._unrolling(nest, vector) if vector else 1
        parallel = min(map(len, rows), default=len(order))
        return self._shared(put_on_lanes(nest, choices, 4 * width), vector, lanes, parallel, work)

    def _along(self, nest: Nest, scanned: Symbol) -> Schedule:
        """For a nest with running totals. Their loop goes innermost, and no thread takes a part of it."""
        rows, width = [row for row in rows_of(nest) if scanned not in row], native_lanes(nest.stores, self.processor)
        order = sorted(nest.loops, key=lambda loop: (loop == scanned, -sum(loop in row for row in rows)))
        choices = choose_vectors(nest := Nest(tuple(order), nest.stores), self.processor)
        vector, parallel = choices[None].vector, min(map(len, rows), default=len(order) - 1)
        lanes = 1 if vector is None else width * (2 if vector == scanned else self._unrolling(nest, vector))
        return self._shared(put_on_lanes(nest, choices, 4 * width), vector, lanes, parallel, work_of(choices))

    def _copy(self, nest: Nest) -> Schedule:
        """The schedule of a packing copy: one native vector at a time, which never straddles two panels."""
        vector, work = nest.loops[-1], work_of(choose_vectors(nest, self.processor))
        lanes = native_lanes(nest.stores, self.processor)
        return self._shared(in_blocks(nest, vector) or nest, vector, lanes, len(nest.loops), work)

    def _unrolling(self, nest: Nest, vector: Symbol) -> int:
        """How many native vectors are worked on together, to hide latency."""
        nodes = [node for node in walk(nest.stores) if vector in node.free]
        looked_up = varying_lookups(walk(nest.stores), vector)
        if looked_up or any(is_scattered(node, vector) for node in nodes):
            return 1
        accumulators = sum(isinstance(node, Reduce) for node in nodes)
        return 2 if accumulators > 2 or sum(map(cycles_of, own_nodes(nest.stores))) > _LONG_BODY else 4

    def _shared(self, nest: Nest, vector: Symbol | None, lanes: int, parallel: int, work: Dim) -> Schedule:
        """Short inner loops stay within a unit, since finding a unit's place costs a division."""
        schedule = Schedule(nest, vector, lanes, parallel, work, native_lanes(nest.stores, self.processor))
        while schedule.parallel > 1 and isinstance(extent_of(nest.loops[schedule.parallel - 1]), int):
            coarser = replace(schedule, parallel=schedule.parallel - 1)
            if estimate(work) >= _SMALLEST_UNIT * estimate(coarser.units):
                break
            schedule = coarser
        return schedule
