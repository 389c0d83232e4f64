"""For each nest of a fusion, the kernels that may run it, and the choice among them at the sizes of a run."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .....ir.dims import Symbol
from .....ir.pass_manager import is_debugging
from ...loops import nodes as loops
from ...loops.nodes import Kernel, Nest
from ...loops.reindexing import tidy
from ..codegen.renderer import Function, Scheduled, render
from ..schedule.panels import schedule_product
from ..schedule.product import Product, Sides
from ..schedule.separation import split, through_scratch
from ..schedule.teams import PARTS_STEP, Evaluate, Splitting, schedule
from ..schedule.tilings import Card, Tiling, choose_tiling, tilings_for
from .nvrtc import Library, library_of_product


class Candidate(NamedTuple):
    library: Library
    name: str
    function: Function
    schedule: Scheduled


Stage = Sequence[Candidate]  # one launch, of the first whose assumptions hold; the last makes none
Choice = tuple[Sequence[Stage], dict[Symbol, int]]  # with the values of the parameters that the choice brings in


def step_for(nest: Nest, parameter: Symbol, kernel: Kernel, library: Library) -> Step:
    """`parameter` is the step's own, for counting the parts of a reduction that is split."""
    product = Product.of(nest)
    return ProductStep(product, parameter, kernel, library) if product else PlainStep(nest, parameter, kernel, library)


class PlainStep:
    """One launch, or at some sizes those of a split reduction."""

    def __init__(self, nest: Nest, parameter: Symbol, kernel: Kernel, library: Library) -> None:
        self._parameter, self._splitting = parameter, (splitting := Splitting.of(nest))
        part = Symbol("part", extent=parameter.dim * PARTS_STEP)
        pieces = split(nest, part, kernel, is_across_rows=splitting.is_across_rows) if splitting else []
        self._whole = [] if splitting and splitting.is_certain else [_plain_stage(nest, None, library)]
        self._split = [_plain_stage(piece, part, library) for piece in pieces]
        self.nests = [*pieces[:-1], nest]  # in the order of their launches

    def every_stage(self, architecture: int) -> Iterator[Stage]:
        yield from (*self._whole, *self._split)

    def choose(self, evaluate: Evaluate, card: Card) -> Choice:
        parts = self._splitting.parts(evaluate) if self._splitting else 0
        return (self._split, {self._parameter: parts // PARTS_STEP}) if parts else (self._whole, {})


class ProductStep:
    """A matrix product. Its kernels are large and a run needs few of them, so each is rendered when first chosen."""

    def __init__(self, product: Product, parameter: Symbol, kernel: Kernel, library: Library) -> None:
        self._product, self._parameter, self._part = product, parameter, Symbol("part", extent=parameter.dim)
        nest, contraction = product.nest, product.contraction
        over = (self._part, *product.batch, *product.left.lines, *product.right.lines)
        self._parts_nest, (share,) = through_scratch([contraction], over, kernel)
        joining = nest.replacing({contraction: loops.reduce("add", [self._part], share)})
        self._joining = _plain_stage(tidy(joining), None, library)
        self._stage = functools.cache(self._render)
        self.nests = [nest]

    def every_stage(self, architecture: int) -> Iterator[Stage]:
        for tiling in tilings_for(self._product.stored_type, architecture):
            yield from (self._stage(tiling, is_split) for is_split in (False, True))
        yield self._joining

    def choose(self, evaluate: Evaluate, card: Card) -> Choice:
        product = self._product
        tiling, parts = choose_tiling(
            Sides(*map(evaluate, product.counts)), product.stored_type, product.directions, card
        )
        if parts == 1:
            return [self._stage(tiling, False)], {}
        return [self._stage(tiling, True), self._joining], {self._parameter: parts}

    def _render(self, tiling: Tiling, is_split: bool) -> Stage:
        product, part = (self._product.writing(self._parts_nest), self._part) if is_split else (self._product, None)
        return _stage(functools.partial(schedule_product, product, tiling, part), library_of_product)


Step = PlainStep | ProductStep


def _plain_stage(nest: Nest, part: Symbol | None, library: Library) -> Stage:
    return _stage(functools.partial(schedule, nest, part), lambda text: library)


def _stage(scheduled: Callable[..., Scheduled], library_for: Callable[[str], Library]) -> Stage:
    def candidate(*, in_packs: bool) -> Candidate:
        schedule = scheduled(in_packs=in_packs)
        if is_debugging("loops"):
            print(schedule, file=sys.stderr)
        function = render(schedule, may_assume=in_packs)
        library = library_for(function.text)
        return Candidate(library, library.add(function.text), function, schedule)

    best = candidate(in_packs=True)
    return [best, candidate(in_packs=False)] if best.function.assumptions else [best]
