"""Decides how the loops of one launch map to threads. The renderer only spells out the outcome.

A row is one trip of the loops that the nest's reductions depend on, and belongs to a team of threads. The team shares
out the loops of each reduction, combines what its members found, and then shares out the nest's other loops. With no
reduction, a row is an element and its team is one thread.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .....ir import dims
from .....ir.analysis.indices import extent_of
from .....ir.dims import Dim, Symbol, estimate, substitute, symbols_in
from ...loops.analysis import (
    Loops,
    accesses,
    by_stride,
    count_of,
    is_contiguous,
    is_far,
    outer_reductions,
    running_totals,
)
from ...loops.nests import Nest
from ...loops.nodes import Load, Node, Reduce
from ...loops.traversal import unguarded
from .packs import lanes_along, traffic
from .separation import is_short

Evaluate = Callable[[Dim], int]

WARP = 32
THREADS = 256  # of a block, unless one team needs more
MOST_THREADS = 1024
MOST_BLOCKS = 1 << 16  # beyond these, each block takes several turns
TILE = 32  # the side of a tile that is transposed in shared memory

_BUSY_THREADS = 1 << 18  # about as many as the largest cards hold at once
_KEPT = 16  # elements of a row that one thread keeps in registers
_SCALAR_TURNS = 4  # elements for a thread that cannot load packs, to have as many bytes in flight
_MOST_TILES = 4
_MOST_PARTS = 4096
PARTS_STEP = 4  # a split has a multiple of this many parts, so that their results can be loaded in packs


class Geometry(NamedTuple):
    blocks: int
    block: tuple[int, int]


@dataclass(frozen=True)
class Sweep:
    """Loops that are counted through as one. The last goes `lanes` trips at a time."""

    loops: Loops
    lanes: int = 1

    @property
    def extents(self) -> tuple[Dim, ...]:
        return tuple(extent_of(loop) // (self.lanes if loop == self.loops[-1] else 1) for loop in self.loops)

    @property
    def count(self) -> Dim:
        return count_of(self.loops[:-1]) * self.extents[-1] if self.loops else 1


@dataclass(frozen=True)
class Teams:
    nest: Nest
    rows: Sweep
    reduced: dict[Loops, Sweep] = field(default_factory=dict)  # for the loops of each outer reduction
    rest: Sweep = field(default=Sweep(()))
    is_across_rows: bool = True  # whether neighbouring threads are in neighbouring rows, or in the same team
    members: int | None = 1  # of a team; None if that depends on the sizes
    is_unrolled: bool = False  # whether a team's sweeps are written out, which keeps the row in registers
    turns: int = 1  # rows that a team takes at once
    part: Symbol | None = None  # the loop over the shares of a split reduction

    @property
    def threads(self) -> int:
        return max(THREADS, self.members or 1)

    @property
    def sweeps(self) -> list[Sweep]:
        return [self.rows, *self.reduced.values(), self.rest]

    def geometry(self, evaluate: Evaluate) -> Geometry:
        rows = evaluate(self.rows.count)
        members = self.members or self._members_for(max(rows, 1), evaluate)
        teams = self.threads // members
        blocks = min(-(-rows // (teams * self.turns)), MOST_BLOCKS)
        return Geometry(blocks, (teams, members) if self.is_across_rows else (members, teams))

    def _members_for(self, rows: int, evaluate: Evaluate) -> int:
        longest = max([*self.reduced.values()] or [self.rest], key=lambda sweep: evaluate(sweep.count))
        count = evaluate(longest.count) // (evaluate(extent_of(self.part)) if self.part else 1)
        to_fill_the_card = _power_of_two(min(_BUSY_THREADS // rows, count))
        if self.is_across_rows:
            return min(to_fill_the_card, THREADS // min(WARP // self.rows.lanes, _power_of_two(rows)))
        return min(max(to_fill_the_card, _members_along_row(count, longest.lanes)), THREADS)

    def __str__(self) -> str:
        team = f"teams of {self.members or 'any size'} {'across' if self.is_across_rows else 'along'} rows"
        sweeps = "; ".join(f"{list(sweep.loops)} by {sweep.lanes}" for sweep in self.sweeps if sweep.loops)
        return f"# {team}{', in registers' * self.is_unrolled}: {sweeps}\n{self.nest}"


@dataclass(frozen=True)
class TiledTranspose:
    """`staged` are read along `down`, and wait in shared memory for the threads that write along `across`."""

    nest: Nest
    down: Symbol
    across: Symbol
    staged: Sequence[Load]
    threads: int = THREADS

    @property
    def outer(self) -> Loops:
        return tuple(loop for loop in self.nest.loops if loop not in (self.down, self.across))

    @property
    def extents(self) -> tuple[Dim, ...]:
        """The extents of the loops over tiles."""
        sides = (dims.ceil_divide(extent_of(loop), TILE) for loop in (self.down, self.across))
        return (*map(extent_of, self.outer), *sides)

    def geometry(self, evaluate: Evaluate) -> Geometry:
        tiles = evaluate(count_of(self.outer)) * evaluate(self.extents[-2]) * evaluate(self.extents[-1])
        return Geometry(min(tiles, MOST_BLOCKS), (TILE, THREADS // TILE))

    def __str__(self) -> str:
        return f"# tiles of {self.down} by {self.across}\n{self.nest}"


class Splitting(NamedTuple):
    """What decides into how many parts the reductions of a nest are cut."""

    rows: Dim
    length: Dim
    is_across_rows: bool

    @staticmethod
    def of(nest: Nest) -> Splitting | None:
        """Returns None for a nest whose reductions are cut into parts at no size."""
        if not (reductions := outer_reductions(nest)) or running_totals(nest.stores):
            return None
        longest = _longest(reductions)
        splitting = Splitting(count_of(longest.free), count_of(longest.loops), _is_across_rows(longest))
        # A size that makes rows longer and more numerous alike, as in attention, never makes few long ones.
        fewest = dict.fromkeys(symbols_in(splitting.rows), 1)
        return splitting if splitting.parts(lambda dim: estimate(substitute(dim, fewest), 1 << 20)) else None

    @property
    def is_certain(self) -> bool:
        return isinstance(self.rows, int) and isinstance(self.length, int)

    def parts(self, evaluate: Evaluate) -> int:
        """0 if the rows alone keep the card busy, or are too short to be worth a second launch."""
        threads_of_row, shortest = (8, THREADS) if self.is_across_rows else (THREADS, THREADS * _KEPT + 1)
        wanted = _BUSY_THREADS // (max(evaluate(self.rows), 1) * threads_of_row)
        return min(wanted, evaluate(self.length) // shortest, _MOST_PARTS) // PARTS_STEP * PARTS_STEP


def schedule(nest: Nest, part: Symbol | None, *, in_packs: bool) -> Teams | TiledTranspose:
    """`nest` is one of those that `separation` gives."""

    def sweep(loops: Loops, roots: Sequence[Node]) -> Sweep:
        return Sweep(loops, lanes_along(loops[-1], roots) if loops and in_packs else 1)

    if totals := running_totals(nest.stores):
        return _along(nest, totals[0].loop, sweep)
    if not (reductions := outer_reductions(nest)):
        rows = sweep(nest.loops, nest.stores)
        return _tiles(nest) or Teams(nest, rows, turns=_SCALAR_TURNS if _takes_turns(nest, rows) else 1)

    longest, part = _longest(reductions), part if part in nest.loops else None
    row = tuple(loop for loop in nest.loops if loop in longest.free or loop == part)
    rest = tuple(loop for loop in nest.loops if loop not in row)
    if _is_across_rows(longest):
        reduced = {node.loops: Sweep(node.loops) for node in reductions}
        is_alone = all(map(is_short, reductions)) and not part
        row = row if is_alone else _with_last(row, _nearest_loop(longest, longest.free))
        return Teams(nest, sweep(row, nest.stores), reduced, Sweep(rest), True, 1 if is_alone else None, part=part)

    reduced = {}
    for node in reductions:
        operands = [operand for other in reductions if other.loops == node.loops for operand in other.operands]
        reduced[node.loops] = sweep(_with_last(node.loops, _nearest_loop(node, frozenset(node.loops))), operands)
    written = sweep(rest, nest.stores)
    members, is_unrolled = (None, False) if part else _fixed_team([*reduced.values(), written])
    return Teams(nest, Sweep(row), reduced, written, False, members, is_unrolled, part=part)


def _along(nest: Nest, scanned: Symbol, sweep: Callable[[Loops, Sequence[Node]], Sweep]) -> Teams:
    """For a nest with running totals. A team goes along the whole of their loop, so that is never split."""
    row = tuple(loop for loop in nest.loops if loop != scanned)
    reduced = {node.loops: Sweep(node.loops) for node in outer_reductions(nest)}
    if scanned != nest.loops[-1]:
        return Teams(nest, sweep(row, nest.stores), reduced, Sweep((scanned,)), True, None)
    return Teams(nest, Sweep(row), reduced, sweep((scanned,), nest.stores), False, None)


def _takes_turns(nest: Nest, rows: Sweep) -> bool:
    return rows.lanes == 1 and not nest.has_reductions and not dims.at_most(rows.count, _BUSY_THREADS)


def _fixed_team(sweeps: Sequence[Sweep]) -> tuple[int | None, bool]:
    """The size of a team along a row of known length, and whether its registers hold the row."""
    sizes = [_members_along_row(sweep.count, sweep.lanes) for sweep in sweeps if isinstance(sweep.count, int)]
    return (min(max(sizes), MOST_THREADS), max(sizes) <= MOST_THREADS) if len(sizes) == len(sweeps) else (None, False)


def _members_along_row(count: int, lanes: int) -> int:
    """The size of a team: few, since combining costs instructions, but enough to read whole cache lines."""
    if count <= 4 and count * lanes <= _KEPT // 2:
        return 1
    return max(_power_of_two(-(-count * lanes // _KEPT)), min(_power_of_two(count), WARP // lanes))


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def _longest(reductions: Sequence[Reduce]) -> Reduce:
    return max(reductions, key=lambda node: estimate(count_of(node.loops)))


def _nearest_loop(node: Reduce, among: frozenset[Symbol]) -> Symbol | None:
    """The loop that takes the shortest steps through what the reduction reads most of."""
    loads = [access for access in accesses(node.operands) if access.free & among and access.free & {*node.loops}]
    if not loads:
        return None
    busiest = max(loads, key=traffic)
    return by_stride(sorted(busiest.free & among, key=lambda loop: loop in node.free), busiest.dims[0])[-1]


def _with_last(loops: Loops, last: Symbol | None) -> Loops:
    return tuple(sorted(loops, key=lambda loop: loop == last))


def _is_across_rows(node: Reduce) -> bool:
    """Neighbouring threads should read neighbouring elements. The rows of a small window are too short for that."""
    nearest = _nearest_loop(node, node.free | {*node.loops})
    if nearest is None or nearest in node.free:
        return bool(node.free)
    return len(node.loops) > 1 and is_short(node) and estimate(extent_of(nearest)) < 8


def _tiles(nest: Nest) -> TiledTranspose | None:
    """The schedule for a nest that reads along another axis than it writes along, or None for any other."""
    wide = [loop for loop in nest.loops if estimate(extent_of(loop)) >= TILE // 2]
    if len(wide) < 2 or (across := wide[-1]) != nest.loops[-1]:
        return None
    loads = [node for node in unguarded(nest.stores) if isinstance(node, Load) and node.free <= set(nest.loops)]
    far = [load for load in loads if is_far(load.dims[0], across)]
    for down in wide[:-1]:
        if staged := [load for load in far if is_contiguous(load.dims[0], down)]:
            return TiledTranspose(nest, down, across, staged[:_MOST_TILES])
    return None
