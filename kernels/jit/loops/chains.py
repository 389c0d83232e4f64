"""Lowers a product of products. What lies between the products is stored: whole, or for one strip of rows at a time.

A strip's part stays in the cache, and its memory grows with the rows' length alone.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from ....ir import dims
from ....ir.analysis.chains import Chain, chain_ending_at
from ....ir.analysis.indices import extent_of, variables_of
from ....ir.core.definition import Trait
from ....ir.core.operations import Value
from ....ir.core.types import Index, offset_of, size_of
from ....ir.dims import Dim, Symbol, loop_variables
from .lowering import Lowering, lower
from .nests import LoopKernel, Nest
from .nodes import Buffer, Load, Node, Store
from .specialization import Specialized
from .traversal import substitute_in

MOST_ROWS = 48  # a whole number of register tiles, of most heights
START, HEIGHT = Symbol("start"), Symbol("height")  # of the strip's rows


@dataclass
class StripKernel(LoopKernel):
    """Its nests run once for each strip of each batch. To them, the numbers that say which are parameters."""

    rows: Dim = 1
    batches: tuple[tuple[Symbol, Dim], ...] = ()  # each parameter, and its extent


@dataclass(kw_only=True)
class StagedKernel(LoopKernel):
    whole: Nest  # the same result from one nest that stores nothing else, for a template to recognise


def lower_in_strips(fusion: Specialized, weights: Collection[int]) -> LoopKernel:
    """Any other fusion is lowered as usual."""
    lowering = _StripLowering(fusion, weights)
    return lowering.strips_of(chain) if (chain := _chain_in(lowering)) else lower(fusion, weights)


def lower_in_stages(fusion: Specialized, weights: Collection[int]) -> LoopKernel:
    """Any other fusion is lowered as usual."""
    kernel, lowering = lower(fusion, weights), Lowering(fusion, weights)
    if (chain := _chain_in(lowering)) is None:
        return kernel
    staged = lowering.kernel({*chain.first, chain.wide.producer})
    return StagedKernel(staged.nests, staged.scratch, whole=kernel.nests[0])


def _chain_in(lowering: Lowering) -> Chain | None:
    """Returns None unless the fusion's one result is that of a chain, in any order of axes."""
    ((value, _), *others), ops = lowering.unwritten, lowering.body.ops_before_yield
    is_plain = not others and not any(op.has(Trait.SCAN, Trait.SCATTER) or 0 in op.result.shape for op in ops)
    return chain_ending_at(value.producer, set(ops)) if value.producer and is_plain else None


class _StripLowering(Lowering):
    """The outer axes are loop variables while indices are simplified, and become parameters at the end."""

    def strips_of(self, chain: Chain) -> StripKernel:
        ((result, destination),) = self.unwritten
        outer = {axis: Symbol(f"outer{axis}", extent=result.shape[axis]) for axis in chain.outer_axes}
        self._outer, rows = frozenset(outer.values()), result.shape[chain.row_axis]
        self._row = Symbol("row", extent=_height_of(rows))
        places = {each: Symbol(f"batch{axis}") for axis, each in outer.items() if axis != chain.row_axis}
        batches = tuple((place, extent_of(each)) for each, place in places.items())
        self._kernel = StripKernel([], rows=rows, batches=batches)
        self._staged, self._stages = {chain.wide, *(op.result for op in chain.first)}, {}
        given = tuple(outer[axis].dim if axis in outer else None for axis in range(result.rank))
        index, loops = self._filled_in(result, given)
        self._kernel.nests.append(Nest(loops, (destination(index, self.element(result, index)),)))
        meanings: dict[Symbol, Dim] = {each: place.dim for each, place in places.items()}
        meanings[outer[chain.row_axis]] = self._row.dim + (0 if self._row.extent == rows else START.dim)
        self._kernel.nests = [Nest(nest.loops, substitute_in(nest.stores, meanings)) for nest in self._kernel.nests]
        return self._kernel

    def element(self, value: Value, index: Index) -> Node:
        if value not in self._staged:
            return super().element(value, index)
        # Behind a test of the index, a position may lie outside the tensor.
        given = tuple(at if loop_variables([at]) <= self._outer and not self.guards else None for at in index)
        if (value, given) not in self._stages:
            self._stages[value, given] = self._stage(value, given)
        return Load.of(self._stages[value, given], self._offset(value, given, index))

    def _stage(self, value: Value, given: tuple[Dim | None, ...]) -> Buffer:
        """Adds a nest that stores a strip's part of `value`: at the given positions, and along all other axes."""
        index, loops = self._filled_in(value, given)
        guards, self.guards = self.guards, 0
        element, self.guards = super().element(value, index), guards
        buffer = self._kernel.new_scratch(value.dtype, size_of(map(extent_of, loops)))
        self._kernel.nests.append(Nest(loops, (Store.of(buffer, self._offset(value, given, index), element),)))
        return buffer

    def _filled_in(self, value: Value, given: tuple[Dim | None, ...]) -> tuple[Index, tuple[Symbol, ...]]:
        """An index with a new loop wherever no position is given, and the loops of its nest."""
        own = self.namer.outer(tuple(size if at is None else 1 for size, at in zip(value.shape, given, strict=True)))
        index = tuple(new if at is None else at for new, at in zip(own, given, strict=True))
        return index, (self._row, *variables_of(own))

    def _offset(self, value: Value, given: tuple[Dim | None, ...], index: Index) -> Dim:
        axes = [axis for axis, at in enumerate(given) if at is None]
        shape = (extent_of(self._row), *(value.shape[axis] for axis in axes))
        return offset_of(shape, (self._row.dim, *(index[axis] for axis in axes)))


def _height_of(rows: Dim) -> Dim:
    """A number, where all strips have the same."""
    if dims.at_most(rows, MOST_ROWS):
        return rows
    return MOST_ROWS if rows % MOST_ROWS == 0 else HEIGHT.dim
