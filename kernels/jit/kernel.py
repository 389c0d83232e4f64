"""Compiled fusions."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...ir.broadcasts import doubtful_broadcasts
from ...ir.core import Block, Operation
from ...ir.dialects import builtin
from ...ir.dims import Dim
from ...ir.pass_manager import is_debugging
from ...ir.text.printer import Printer
from .cache import cached
from .cpu.backend import Batch
from .cpu.image import Variant, load_image
from .cpu.machine import Target, host
from .cpu.packing import Packing
from .lowering import lower
from .specialization import specialize

Pattern = tuple[bool, ...]  # for each doubtful broadcast, whether it stretches


class Source(NamedTuple):
    body: Block
    weights: tuple[int, ...]  # the numbers of the operands that never change
    text: str  # of both: sources with the same text get the same code


class JitKernel:
    """The code of one fusion, at every size. An unusual broadcast pattern is compiled when it is met."""

    def __init__(self, source: Source, target: Target, usual: Variant) -> None:
        self._source, self._target = source, target
        self._doubts = doubtful_broadcasts(source.body)
        self.usual_pattern = _usual_pattern(source)
        self.variants = {self.usual_pattern: usual}
        self._packed: weakref.WeakValueDictionary[tuple[Packing, int], np.ndarray] = weakref.WeakValueDictionary()

    def pattern(self, evaluate: Callable[[Dim], int]) -> Pattern:
        return tuple(evaluate(size) != evaluate(target) for size, target in self._doubts)

    def variant(self, pattern: Pattern) -> Variant:
        if pattern not in self.variants:
            self.variants.setdefault(pattern, *_compile([(self._source, pattern)], self._target))
        return self.variants[pattern]

    def may_overwrite(self, result: int) -> Sequence[int]:
        """The operands whose memory this result can take over."""
        return [] if self._doubts else [operand for own, operand in self.variants[()].overwritable if own == result]

    def packed(self, packing: Packing, weight: np.ndarray) -> np.ndarray:
        """Shared for as long as some tape, which also holds the weight, uses it."""
        key = (packing, id(weight))
        if (array := self._packed.get(key)) is None:
            array = self._packed[key] = packing.apply(weight)
        return array


def compile_all(fusions: Sequence[Operation]) -> list[JitKernel]:
    """Fusions that print alike share a kernel, and LLVM runs once for all."""
    sources, target = list(map(_source_of, fusions)), host()
    distinct = list({source.text: source for source in sources}.values())
    variants = _compile([(source, _usual_pattern(source)) for source in distinct], target)
    kernels = {source.text: JitKernel(source, target, usual) for source, usual in zip(distinct, variants, strict=True)}
    return [kernels[source.text] for source in sources]


def _source_of(fusion: Operation) -> Source:
    (body,), printer = fusion.regions, Printer()
    weights = tuple(number for number, value in enumerate(fusion.operands) if value.made_by(builtin.parameter))
    lines = [f"# weights: {weights}", printer.region_header(body), *printer.block(body, "  ")]
    return Source(body, weights, "\n".join(lines))


def _usual_pattern(source: Source) -> Pattern:
    return (False,) * len(doubtful_broadcasts(source.body))


def _compile(requests: Sequence[tuple[Source, Pattern]], target: Target) -> list[Variant]:
    def make_image() -> bytes:
        batch = Batch(target)
        for source, pattern in requests:
            if is_debugging("loops"):
                print(source.text, file=sys.stderr)
            specialized = specialize(source.body, pattern)
            batch.add(lower(specialized, source.weights), specialized.parameters)
        return batch.image()

    recipe = repr([target, *((source.text, pattern) for source, pattern in requests)])
    return load_image(make_image() if is_debugging("loops") or is_debugging("source") else cached(recipe, make_image))
