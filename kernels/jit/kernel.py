"""Compiled fusions."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Collection, Sequence

import numpy as np

from ...ir.broadcasts import doubtful_broadcasts
from ...ir.core import Block, Operation
from ...ir.dialects import builtin
from ...ir.dims import Dim
from ...ir.pass_manager import is_debugging
from ...ir.text.printer import Printer
from .cpu.backend import Batch, Variant
from .cpu.machine import host
from .cpu.tiling import Packing
from .lowering import lower
from .specialization import specialize

Pattern = tuple[bool, ...]  # for each doubtful broadcast, whether it stretches


class JitKernel:
    """The code of one fusion, at every size. An unusual broadcast pattern is compiled when it is met."""

    def __init__(self, body: Block, weights: Collection[int], batch: Batch) -> None:
        self._body, self._weights, self._target = body, weights, batch.target
        self._doubts = doubtful_broadcasts(body)
        self.usual_pattern: Pattern = (False,) * len(self._doubts)
        self.variants: dict[Pattern, Variant] = {self.usual_pattern: self._compile(self.usual_pattern, batch)}
        self._packed: weakref.WeakValueDictionary[tuple[Packing, int], np.ndarray] = weakref.WeakValueDictionary()

    def pattern(self, evaluate: Callable[[Dim], int]) -> Pattern:
        return tuple(evaluate(size) != evaluate(target) for size, target in self._doubts)

    def variant(self, pattern: Pattern) -> Variant:
        if pattern not in self.variants:
            batch = Batch(self._target)
            variant = self._compile(pattern, batch)
            batch.load()
            self.variants.setdefault(pattern, variant)
        return self.variants[pattern]

    def may_overwrite(self, result: int) -> Sequence[int]:
        """The operands whose memory this result can take over."""
        return () if self._doubts else self.variants[()].overwritable.get(result, ())

    def packed(self, packing: Packing, weight: np.ndarray) -> np.ndarray:
        """Shared for as long as some tape, which also holds the weight, uses it."""
        key = (packing, id(weight))
        if (array := self._packed.get(key)) is None:
            array = self._packed[key] = packing.apply(weight)
        return array

    def _compile(self, pattern: Pattern, batch: Batch) -> Variant:
        specialized = specialize(self._body, pattern)
        return batch.add(lower(specialized, self._weights), specialized.parameters)


def compile_all(fusions: Sequence[Operation]) -> list[JitKernel]:
    """Fusions that print alike share a kernel, and LLVM runs once for all."""
    batch, known, kernels = Batch(host()), {}, []
    for fusion in fusions:
        (body,), printer = fusion.regions, Printer()
        weights = frozenset(number for number, value in enumerate(fusion.operands) if value.made_by(builtin.parameter))
        key = (weights, printer.region_header(body), *printer.block(body, ""))
        if key not in known:
            if is_debugging("loops"):
                print("\n".join(key[1:]), file=sys.stderr)
            known[key] = JitKernel(body, weights, batch)
        kernels.append(known[key])
    batch.load()
    return kernels
