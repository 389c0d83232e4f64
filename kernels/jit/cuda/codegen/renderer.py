"""Writes a scheduled nest as a CUDA kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, assert_never

from .....ir.analysis.indices import extent_of
from .....ir.core.types import size_of
from .....ir.dims import Dim, Symbol
from ...loops.analysis import first_siblings, outer_reductions, running_totals
from ...loops.nodes import Buffer, Reduce
from ..schedule.attention import Attention
from ..schedule.panels import TiledProduct
from ..schedule.teams import MOST_BLOCKS, TILE, Teams, TiledTranspose
from . import scalars
from .attention import write_attention
from .points import Point
from .products import write_product
from .reductions import reduce_alone, reduce_shares
from .scalars import type_name
from .scans import Team, write_scan
from .sweeps import Share, clamped, points_at, run_through, unflatten
from .values import Values
from .writer import SourceWriter

Scheduled = Teams | TiledTranspose | TiledProduct | Attention

NAME = "@"  # stands for the kernel's name in its text


class KernelSource(NamedTuple):
    """Its arguments are the buffers, the parameters, and if it may fail the status and a code. Each has 64 bits."""

    text: str
    buffers: Sequence[Buffer]
    parameters: Sequence[Symbol]
    may_fail: bool
    assumptions: Sequence[tuple[Dim, int]]  # dims, each with a number that must divide it
    reaches: Sequence[Dim]  # bounds on its indices
    shared_bytes: int  # that a launch must ask for


def render(schedule: Scheduled, *, may_assume: bool) -> KernelSource:
    writer = SourceWriter()
    values = Values(writer, may_assume=may_assume)
    bounds, shared_bytes = str(schedule.threads), 0
    match schedule:
        case Teams():
            _TeamWork(schedule, values).write()
            if schedule.reduced and not schedule.is_unrolled:
                bounds = f"{bounds}, 1"  # or ptxas may spill in its loops, to fit one more block
        case TiledTranspose():
            _write_tiles(schedule, values)
        case TiledProduct():
            write_product(schedule, values)
        case Attention():
            write_attention(schedule, values)
        case _:
            assert_never(schedule)
    if isinstance(schedule, TiledProduct | Attention):
        bounds, shared_bytes = f"{bounds}, 1", schedule.shared_bytes  # one block may take every register
    # No pointer is `__restrict__`: a result may lie where an operand does, and loads come before stores anyway.
    read = writer.buffers.keys() - {store.buffer for store in schedule.nest.stores}
    arguments = [
        *(f"{'const ' * (each in read)}{type_name(each.dtype)}* {name}" for each, name in writer.buffers.items()),
        *(f"i64 {name}_wide" for name in writer.parameters.values()),
        *(["int* status", "i64 code"] if values.may_fail else []),
    ]
    lines = [
        f'extern "C" __global__ void __launch_bounds__({bounds}) {NAME}({", ".join(arguments)}) {{',
        *(f"  const Index {name} = (Index){name}_wide;" for name in writer.parameters.values()),
        *writer.lines,
        "}\n",
    ]
    buffers, parameters, assumptions = list(writer.buffers), list(writer.parameters), list(values.assumptions)
    return KernelSource(
        "\n".join(lines), buffers, parameters, values.may_fail, assumptions, writer.reaches(), shared_bytes
    )


def _grid(writer: SourceWriter) -> tuple[Dim, Dim]:
    """The number of this block, and how many there are."""
    return writer.below(MOST_BLOCKS + 1, "blockIdx.x"), writer.below(MOST_BLOCKS + 1, "gridDim.x")


class _TeamWork:
    def __init__(self, schedule: Teams, values: Values) -> None:
        self._schedule, self._values, self._writer = schedule, values, values.writer
        team_axis, member_axis = "xy" if schedule.is_across_rows else "yx"
        self._teams, self._team = self._axis(team_axis, schedule.members and schedule.threads // schedule.members)
        self._members, self._member = self._axis(member_axis, schedule.members)
        self._stride = self._teams if schedule.is_across_rows else 1  # between the members of a team

    def _axis(self, axis: str, size: int | None) -> tuple[Dim, Dim]:
        """The size of the block along it, and this thread's place."""
        threads = self._schedule.threads
        extent = size or self._writer.below(threads + 1, f"blockDim.{axis}")
        return extent, self._writer.below(size or threads, f"threadIdx.{axis}")

    def write(self) -> None:
        schedule, writer = self._schedule, self._writer
        for sweep in schedule.sweeps:
            if sweep.lanes > 1:
                self._values.is_multiple(extent_of(sweep.loops[-1]), sweep.lanes)
        (block, blocks), count, at_once = _grid(writer), schedule.rows.count, self._teams * schedule.turns
        with writer.loop(block * at_once, count, blocks * at_once, count, unrolling=1) as first:
            positions = [first + turn * self._teams + self._team for turn in range(schedule.turns)]
            self._rows([point for position in positions for point in points_at(writer, schedule.rows, position)])

    def _rows(self, points: Sequence[Point]) -> None:
        schedule, writer = self._schedule, self._writer
        pending = outer_reductions(schedule.nest)
        while siblings := first_siblings(pending):
            self._reduce(siblings, points)
            pending = [node for node in pending if node not in siblings]
        if of_row := [store for store in schedule.nest.stores if store.free.isdisjoint(schedule.rest.loops)]:
            leader = Point(guards=() if self._member == 0 else (f"{writer.index(self._member)} == 0",))
            self._values.store(of_row, [point | leader for point in points])
        if running_totals(others := [store for store in schedule.nest.stores if store not in of_row]):
            team = Team(schedule.threads, self._stride, self._members, self._member)
            write_scan(self._values, others, points, schedule.rest, team)
        elif others:
            share = Share(schedule.rest, self._member, self._members, is_unrolled=schedule.is_unrolled)
            with run_through(writer, share) as places:
                self._values.store(others, [point | place for place in places for point in points])

    def _reduce(self, siblings: Sequence[Reduce], points: Sequence[Point]) -> None:
        if self._members == 1 and not self._schedule.is_unrolled:
            totals = reduce_alone(self._values, siblings, points)
        else:
            totals = reduce_shares(self._values, siblings, points, [self._share(siblings[0], points[0])])
        for node, own in totals.items():
            self._values.remember(node, points, [self._combined(node, total) for total in own])

    def _share(self, node: Reduce, row: Point) -> Share:
        """The parts of a split reduction interleave, so that neighbouring threads still read neighbouring elements."""
        schedule, first, step = self._schedule, self._member, self._members
        if schedule.part is not None:
            part, parts = row.variables[schedule.part], extent_of(schedule.part)
            first, step = first * parts + part if schedule.is_across_rows else part * step + first, step * parts
        return Share(schedule.reduced[node.loops], first, step, is_unrolled=schedule.is_unrolled)

    def _combined(self, node: Reduce, total: str) -> str:
        if self._members == 1:
            return total
        function = scalars.combining(node.function, node.dtype)
        arguments = [total, self._writer.index(self._stride), self._writer.index(self._members), function]
        return self._writer.define(type_name(node.dtype), f"combine<{self._schedule.threads}>({', '.join(arguments)})")


def _write_tiles(schedule: TiledTranspose, values: Values) -> None:
    writer, height = values.writer, schedule.threads // TILE
    x, y = writer.below(TILE, "threadIdx.x"), writer.below(height, "threadIdx.y")
    lines = [y + line for line in range(0, TILE, height)]
    tiles = {load: writer.fresh("tile") for load in schedule.staged}
    pitch = TILE + 1  # with a spare column, so that a column falls in different banks
    for load, tile in tiles.items():
        writer.line(f"__shared__ {type_name(load.dtype)} {tile}[{TILE * pitch}];")
    (block, blocks), count = _grid(writer), size_of(schedule.extents)
    with writer.loop(block, count, blocks, count, unrolling=1) as number:
        *outer, top, left = unflatten(writer, number, schedule.extents)
        corner = Point(dict(zip(schedule.outer, outer, strict=True)))

        def point(down: Dim, across: Dim) -> Point:
            row = corner | _at(writer, schedule.down, top * TILE + down)
            return row | _at(writer, schedule.across, left * TILE + across)

        reading = [point(x, line) for line in lines]
        for load, tile in tiles.items():
            for line, value in zip(lines, values.of(load, reading), strict=True):
                writer.line(f"store<1>({tile}, {writer.index(line * pitch + x)}, {{{{{value}}}}});")
        writer.line("__syncthreads();")
        writing = [point(line, x) for line in lines]
        for load, tile in tiles.items():
            cells = (writer.index(x * pitch + line) for line in lines)
            values.remember(load, writing, [f"load<1>({tile}, {cell}).at[0]" for cell in cells])
        values.store(schedule.nest.stores, writing)
        writer.line("__syncthreads();")


def _at(writer: SourceWriter, loop: Symbol, position: Dim) -> Point:
    position, guards = clamped(writer, position, extent_of(loop))
    return Point({loop: position}, guards)
