"""Compiled fusions, for either target."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

from ...ir.analysis.broadcasts import doubtful_broadcasts
from ...ir.core.operations import Block, Operation
from ...ir.dialects import builtin
from ...ir.dims import Dim, Symbol
from ...ir.pass_manager import is_debugging
from ...ir.text.printer import Printer
from .loops.lowering import lower
from .loops.nodes import Kernel
from .specialization import specialize

Pattern = tuple[bool, ...]  # for each doubtful broadcast, whether it stretches


class Source(NamedTuple):
    body: Block
    weights: tuple[int, ...]  # the numbers of the operands that never change
    text: str  # of both: sources with the same text get the same code


class Request(NamedTuple):
    """A fusion to be compiled for one broadcast pattern."""

    source: Source
    pattern: Pattern

    def lowered(self) -> tuple[Kernel, dict[Symbol, Dim]]:
        """The loop nests, and each of their parameters as a dim of the program."""
        if is_debugging("loops"):
            print(self.source.text, file=sys.stderr)
        specialized = specialize(self.source.body, self.pattern)
        return lower(specialized, self.source.weights), specialized.parameters


class Compiled(Protocol):
    @property
    def overwritable(self) -> Sequence[tuple[int, int]]:
        """Pairs of a result, and an operand whose memory it may take over."""
        ...


Variant = TypeVar("Variant", bound=Compiled)
Backend = Callable[[Sequence[Request]], Sequence[Variant]]


class JitKernel(Generic[Variant]):
    """The code of one fusion, at every size. An unusual broadcast pattern is compiled when it is met."""

    def __init__(self, request: Request, usual: Variant, backend: Backend[Variant]) -> None:
        self._source, self._backend = request.source, backend
        self._doubts = doubtful_broadcasts(request.source.body)
        self.usual_pattern = request.pattern
        self.variants = {self.usual_pattern: usual}

    def pattern(self, evaluate: Callable[[Dim], int]) -> Pattern:
        return tuple(evaluate(size) != evaluate(target) for size, target in self._doubts)

    def variant(self, pattern: Pattern) -> Variant:
        if pattern not in self.variants:
            self.variants.setdefault(pattern, *self._backend([Request(self._source, pattern)]))
        return self.variants[pattern]

    def may_overwrite(self, result: int) -> Sequence[int]:
        """The operands whose memory this result can take over."""
        return [] if self._doubts else [operand for own, operand in self.variants[()].overwritable if own == result]


def compile_all(fusions: Sequence[Operation], backend: Backend[Variant]) -> list[JitKernel[Variant]]:
    """Fusions that print alike share a kernel, and the back end runs once for all."""
    requests = list(map(usual_request, fusions))
    distinct = distinct_requests(requests)
    kernels = {
        request.source.text: JitKernel(request, usual, backend)
        for request, usual in zip(distinct, backend(distinct), strict=True)
    }
    return [kernels[request.source.text] for request in requests]


def usual_request(fusion: Operation) -> Request:
    """For the pattern in which no unknown size stretches."""
    (body,), printer = fusion.regions, Printer()
    weights = tuple(number for number, value in enumerate(fusion.operands) if value.made_by(builtin.parameter))
    lines = [f"# weights: {weights}", printer.region_header(body), *printer.block(body, "  ")]
    return Request(Source(body, weights, "\n".join(lines)), (False,) * len(doubtful_broadcasts(body)))


def distinct_requests(requests: Sequence[Request]) -> list[Request]:
    """In an order of their own, since that of a program's ops changes when it is scheduled."""
    distinct = {(request.source.text, request.pattern): request for request in requests}
    return [distinct[key] for key in sorted(distinct)]
