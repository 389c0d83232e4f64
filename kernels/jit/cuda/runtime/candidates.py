"""For each nest of a fusion, the kernels that may run it, and the choice among them at the sizes of a run."""

from __future__ import annotations

import functools
import itertools
import sys
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from .....ir.debugging import is_debugging
from .....ir.dialects.scalars import SUM
from .....ir.dims import Symbol
from ...loops.analysis import running_totals
from ...loops.nests import LoopKernel, Nest
from ...loops.nodes import Reduce
from ...loops.reindexing import tidy
from ..codegen.attention_template import ATTENTION_TEMPLATE
from ..codegen.renderer import KernelSource, Scheduled, render
from ..codegen.template import TEMPLATE
from ..schedule.attention import Attention
from ..schedule.panels import schedule_product
from ..schedule.product import Product, Sides
from ..schedule.separation import split
from ..schedule.teams import PARTS_STEP, Evaluate, Splitting, schedule
from ..schedule.tilings import Card, Tiling, choose_tiling, tilings_for
from .nvrtc import SourceFile, file_of_product


class Candidate(NamedTuple):
    file: SourceFile
    name: str
    function: KernelSource
    schedule: Scheduled


Alternatives = Sequence[Candidate]  # for one launch; the first whose assumptions hold is taken, and the last has none
LaunchChoice = tuple[
    Sequence[Alternatives], dict[Symbol, int]
]  # with the values of the parameters that the choice brings in


def kernels_for(nest: Nest, parameter: Symbol, kernel: LoopKernel, file: SourceFile) -> NestKernels:
    """`parameter` is the nest's own, for counting the parts of a reduction that is split."""
    product = None if running_totals(nest.stores) else Product.of(nest)
    return ProductKernels(product, parameter, kernel, file) if product else PlainKernels(nest, parameter, kernel, file)


class PlainKernels:
    """One launch, or at some sizes those of a split reduction."""

    def __init__(self, nest: Nest, parameter: Symbol, kernel: LoopKernel, file: SourceFile) -> None:
        self._parameter, self._splitting = parameter, (splitting := Splitting.of(nest))
        part = Symbol("part", extent=parameter.dim * PARTS_STEP)
        pieces = split(nest, part, kernel, is_across_rows=splitting.is_across_rows) if splitting else []
        self._whole = [] if splitting and splitting.is_certain else [_plain_alternatives(nest, None, file)]
        self._split = [_plain_alternatives(piece, part, file) for piece in pieces]
        self.nests = [*pieces[:-1], nest]  # in the order of their launches

    def every_launch(self, architecture: int) -> Iterator[Alternatives]:
        yield from (*self._whole, *self._split)

    def choose(self, evaluate: Evaluate, card: Card) -> LaunchChoice:
        parts = self._splitting.parts(evaluate) if self._splitting else 0
        return (self._split, {self._parameter: parts // PARTS_STEP}) if parts else (self._whole, {})


class ProductKernels:
    """A matrix product. Its kernels are large and a run needs few of them, so each is rendered when first chosen."""

    def __init__(self, product: Product, parameter: Symbol, kernel: LoopKernel, file: SourceFile) -> None:
        self._product, self._parameter, self._part = product, parameter, Symbol("part", extent=parameter.dim)
        nest, contraction = product.nest, product.contraction
        over = (self._part, *product.batch, *product.left.lines, *product.right.lines)
        self._parts_nest, (share,) = kernel.through_scratch([contraction], over)
        joining = nest.replacing({contraction: Reduce.of(SUM, [self._part], share)})
        self._joining = _plain_alternatives(tidy(joining), None, file)
        self._rendered = functools.cache(self._render)
        self.nests = [nest]

    def every_launch(self, architecture: int) -> Iterator[Alternatives]:
        for tiling in tilings_for(self._product.stored_type, architecture):
            yield from (self._rendered(tiling, is_split) for is_split in (False, True))
        yield self._joining

    def choose(self, evaluate: Evaluate, card: Card) -> LaunchChoice:
        product = self._product
        tiling, parts = choose_tiling(
            Sides(*map(evaluate, product.counts)), product.stored_type, product.directions, card
        )
        if parts == 1:
            return [self._rendered(tiling, False)], {}
        return [self._rendered(tiling, True), self._joining], {self._parameter: parts}

    def _render(self, tiling: Tiling, is_split: bool) -> Alternatives:
        product, part = (self._product.writing(self._parts_nest), self._part) if is_split else (self._product, None)
        return _alternatives(functools.partial(schedule_product, product, tiling, part), file_of_product)


class AttentionKernels:
    """One launch where that pays, and otherwise those of the `stages`, between which the scores are stored."""

    def __init__(self, attention: Attention, stages: Sequence[NestKernels]) -> None:
        self._attention, self._stages = attention, stages
        file_for = functools.partial(file_of_product, template=TEMPLATE + ATTENTION_TEMPLATE)
        self._rendered = functools.cache(lambda: _alternatives(lambda in_packs: attention, file_for))
        self.nests = [nest for stage in stages for nest in stage.nests]

    def every_launch(self, architecture: int) -> Iterator[Alternatives]:
        yield self._rendered()
        for stage in self._stages:
            yield from stage.every_launch(architecture)

    def choose(self, evaluate: Evaluate, card: Card) -> LaunchChoice:
        if self._attention.pays(evaluate, card):
            return [self._rendered()], {}
        launches, parameters = zip(*(stage.choose(evaluate, card) for stage in self._stages), strict=True)
        return list(itertools.chain(*launches)), dict(ChainMap(*parameters))


NestKernels = PlainKernels | ProductKernels | AttentionKernels


def _plain_alternatives(nest: Nest, part: Symbol | None, file: SourceFile) -> Alternatives:
    return _alternatives(functools.partial(schedule, nest, part), lambda text: file)


def _alternatives(scheduled: Callable[..., Scheduled], file_for: Callable[[str], SourceFile]) -> Alternatives:
    def candidate(*, in_packs: bool) -> Candidate:
        schedule = scheduled(in_packs=in_packs)
        if is_debugging("loops"):
            print(schedule, file=sys.stderr)
        function = render(schedule, may_assume=in_packs)
        file = file_for(function.text)
        return Candidate(file, file.add(function.text), function, schedule)

    best = candidate(in_packs=True)
    return [best, candidate(in_packs=False)] if best.function.assumptions else [best]
