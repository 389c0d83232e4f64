"""Writes what is particular to one product: where its panels come from, and its epilogue. The template has the rest."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from .....ir import dims
from .....ir.analysis.indices import extent_of
from .....ir.core.types import size_of
from .....ir.dims import Dim
from ..schedule.packs import PACK_BYTES
from ..schedule.panels import Panel, TiledProduct
from ..schedule.teams import Sweep
from . import scalars
from .points import Point
from .scalars import type_name
from .sweeps import points_at, unflatten
from .values import Values

_ROWS_AT_ONCE = 4  # of the epilogue, so that a thread has several loads in flight


class _Copy(NamedTuple):
    """One of the copies by which a thread does its share of fetching a panel."""

    line: Point
    depth: Dim  # within the panel
    target: Dim  # the offset in the panel


def write_product(schedule: TiledProduct, values: Values) -> None:
    _Block(schedule, values).write()


class _Block:
    def __init__(self, schedule: TiledProduct, values: Values) -> None:
        self._schedule, self._product, self._tiling = schedule, schedule.product, schedule.tiling
        self._values, self._writer = values, values.writer
        self._depth = self._tiling.depth(self._product.stored_type)
        self._thread = self._writer.below(schedule.threads, "threadIdx.x")
        number = self._writer.below(size_of(schedule.extents), "blockIdx.x")
        self._part, batch, *self._tiles = unflatten(self._writer, number, schedule.extents)
        (self._corner,) = points_at(self._writer, Sweep(self._product.batch), batch)

    def write(self) -> None:
        writer, tiling, stored = self._writer, self._tiling, type_name(self._product.stored_type)
        steps, parts = dims.ceil_divide(self._product.counts[-1], self._depth), self._schedule.extents[0]
        panels = (
            f"Panel<{stored}, {panel.runs}, {panel.pitch}, {str(panel.operand.is_along_depth).lower()}>"
            for panel in self._schedule.panels
        )
        core = "TensorCores" if tiling.on_tensor_cores else "PlainCores"
        sizes = [tiling.rows, tiling.columns, self._depth, *tiling.warps, tiling.stages, tiling.totals_pitch]
        arguments = [core, type_name(self._product.contraction.dtype), *panels, *map(str, sizes)]
        self._write_fetch(stored, steps)
        first, stop = (writer.index(steps * part // parts) for part in (self._part, self._part + 1))
        writer.line(f"const auto totals = multiply_tile<{', '.join(arguments)}>({first}, {stop}, fetch);")
        self._write_epilogue()

    def _write_fetch(self, stored: str, steps: Dim) -> None:
        """What does not depend on the step is worked out ahead of the function."""
        panels = self._schedule.panels
        copies = [self._copies(panel, tile) for panel, tile in zip(panels, self._tiles, strict=True)]
        with self._writer.block(f"const auto fetch = [&](Index step, {stored}* left, {stored}* right)", ";"):
            step = self._writer.below(steps, "step")
            for name, panel, own in zip(("left", "right"), panels, copies, strict=True):
                for copy in own:
                    self._write_copy(name, panel, copy, step)

    def _copies(self, panel: Panel, tile: Dim) -> list[_Copy]:
        """A line beyond the operand's last repeats that one, and gives results that are not written."""
        for dim in panel.needs:
            self._values.is_multiple(dim, panel.lanes)
        is_along_depth, copies = panel.operand.is_along_depth, []
        packs = (self._depth if is_along_depth else panel.lines) // panel.lanes
        for turn in range(0, panel.runs * packs, self._schedule.threads):
            run, pack = (self._thread + turn) // packs, (self._thread + turn) % packs
            sweep = Sweep(panel.operand.lines, 1 if is_along_depth else panel.lanes)
            line = points_at(
                self._writer, sweep, tile * (panel.lines // sweep.lanes) + (run if is_along_depth else pack)
            )
            depth = pack * panel.lanes if is_along_depth else run
            copies.append(_Copy(Point(line[0].variables), depth, run * panel.pitch + pack * panel.lanes))
        return copies

    def _write_copy(self, name: str, panel: Panel, copy: _Copy, step: Dim) -> None:
        writer, operand = self._writer, panel.operand
        point = (
            self._corner | copy.line | self._at_depth(step, copy.depth, panel.lanes if operand.is_along_depth else 1)
        )
        tests = [f"{writer.index(point.resolve(test))} >= 0" for test in operand.tests]
        source = f"{writer.buffer(operand.load.buffer)}, {writer.index(point.resolve(operand.load.dims[0]))}"
        is_inside = " && ".join([*point.guards, *tests]) or "true"
        statement = f"start_copy<{panel.lanes}>({name} + {writer.simple_index(copy.target)}, {source}, {is_inside});"
        count = panel.lines * self._depth // panel.lanes
        writer.line(statement if count >= self._schedule.threads else f"if (threadIdx.x < {count}) {statement}")

    def _at_depth(self, step: Dim, within: Dim, lanes: int) -> Point:
        """Where a step never leaves the last loop, all threads share the work of finding its start."""
        loops = self._product.depth
        if extent_of(loops[-1]) % self._depth != 0:
            return points_at(self._writer, Sweep(loops, lanes), (step * self._depth + within) // lanes)[0]
        start = points_at(self._writer, Sweep(loops, self._depth), step)[0]
        return start | Point({loops[-1]: start.variables[loops[-1]] + within})

    def _write_epilogue(self) -> None:
        """The totals wait in shared memory, so each thread can take a pack of a row, whichever ones it has summed."""
        writer, product, tiling, lanes = self._writer, self._product, self._tiling, self._schedule.lanes
        self._values.is_multiple(extent_of(product.right.lines[-1]), lanes)
        packs, (down, across) = tiling.columns // lanes, self._tiles
        pack, leap = self._thread % packs, self._schedule.threads // packs
        columns = points_at(writer, Sweep(product.right.lines, lanes), across * packs + pack)
        corner = self._corner | Point({self._schedule.part: self._part} if self._schedule.part else {})
        at_once = max(min(_ROWS_AT_ONCE, tiling.rows // leap), 1)
        with writer.loop(self._thread // packs, tiling.rows, leap * at_once, tiling.rows, unrolling=1) as first:
            points, totals = [], []
            for row in (first + turn * leap for turn in range(at_once)):
                (line,) = points_at(writer, Sweep(product.left.lines), down * tiling.rows + row)
                points += [corner | line | column for column in columns]
                totals += self._totals(row * tiling.totals_pitch + pack * lanes)
            self._values.remember(product.contraction, points, totals)
            self._values.store(product.nest.stores, points)

    def _totals(self, offset: Dim) -> list[str]:
        """The warps that shared the depth have each left a tile of their own."""
        dtype, tiling = self._product.contraction.dtype, self._tiling

        def add(*terms: str) -> str:
            return self._writer.define(type_name(dtype), scalars.call("add", dtype, terms))

        starts = [offset + share * tiling.rows * tiling.totals_pitch for share in range(tiling.warps[2])]
        return [functools.reduce(add, terms) for terms in zip(*map(self._read_totals, starts), strict=True)]

    def _read_totals(self, start: Dim) -> Sequence[str]:
        lanes = self._schedule.lanes
        count = min(lanes, PACK_BYTES // self._product.contraction.dtype.itemsize)
        offsets = (self._writer.index(start + first) for first in range(0, lanes, count))
        packs = [self._writer.define("auto", f"load<{count}>(totals, {offset})") for offset in offsets]
        return [f"{pack}.at[{lane}]" for pack in packs for lane in range(count)]
