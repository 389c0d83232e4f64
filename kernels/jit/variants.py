"""Compiled fusions, for either target."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Generic, NamedTuple, Protocol, TypeVar, cast

from ...ir.analysis.broadcasts import dynamic_broadcasts
from ...ir.core.builder import Builder
from ...ir.core.operations import Block, Operation, Value
from ...ir.debugging import is_debugging
from ...ir.dialects import builtin
from ...ir.dims import Dim, Symbol
from ...ir.text.printer import Printer
from .loops.specialization import Specialized, specialize

if TYPE_CHECKING:
    from .loops.nests import LoopKernel

BroadcastPattern = tuple[bool, ...]  # for each dynamic broadcast, whether it stretches
Lower = Callable[[Specialized, Collection[int]], "LoopKernel"]


class FusionSource(NamedTuple):
    body: Block
    weights: tuple[int, ...]  # the numbers of the operands that never change
    small_weights: tuple[int, ...]  # those of them that are int8 and lie within ±64, for which there is faster code
    text: str  # of all three: sources with the same text get the same code


class Request(NamedTuple):
    """A fusion to be compiled for one broadcast pattern."""

    source: FusionSource
    pattern: BroadcastPattern

    def lowered(self, lower: Lower) -> tuple[LoopKernel, dict[Symbol, Dim]]:
        """The loop nests, and each of their parameters as a dim of the program."""
        if is_debugging("loops"):
            print(self.source.text, file=sys.stderr)
        specialized = specialize(self.source.body, self.pattern)
        kernel = lower(specialized, self.source.weights)
        kernel.small_weights = self.source.small_weights
        return kernel, specialized.parameters


class Compiled(Protocol):
    @property
    def overwritable(self) -> Sequence[tuple[int, int]]:
        """Pairs of a result, and an operand whose memory it may take over."""
        ...

    @property
    def bytes_to_borrow(self) -> Dim:
        """Of scratch memory that may as well lie in the arena."""
        ...


AnyVariant = TypeVar("AnyVariant", bound=Compiled)
Compiler = Callable[[Sequence[Request]], Sequence[AnyVariant]]


class JitKernel(Generic[AnyVariant]):
    """The code of one fusion, at every size. An unusual broadcast pattern is compiled when it is met."""

    def __init__(self, request: Request, usual: AnyVariant, compiler: Compiler[AnyVariant]) -> None:
        self._source, self._compiler = request.source, compiler
        self._broadcasts = dynamic_broadcasts(request.source.body)
        self.usual_pattern = request.pattern
        self.variants = {self.usual_pattern: usual}

    def pattern(self, evaluate: Callable[[Dim], int]) -> BroadcastPattern:
        return tuple(evaluate(size) != evaluate(target) for size, target in self._broadcasts)

    def variant(self, pattern: BroadcastPattern) -> AnyVariant:
        if pattern not in self.variants:
            self.variants.setdefault(pattern, *self._compiler([self.request(pattern)]))
        return self.variants[pattern]

    def request(self, pattern: BroadcastPattern) -> Request:
        return Request(self._source, pattern)

    def may_overwrite(self, result: int) -> Sequence[int]:
        """The operands whose memory this result can take over."""
        return [] if self._broadcasts else [operand for own, operand in self.variants[()].overwritable if own == result]

    @property
    def bytes_to_borrow(self) -> Dim:
        return 0 if self._broadcasts else self.variants[()].bytes_to_borrow


def compile_all(fusions: Sequence[Operation], compiler: Compiler[AnyVariant]) -> list[JitKernel[AnyVariant]]:
    """Fusions that print alike share a kernel, and the compiler runs once for all."""
    requests = list(map(usual_request, fusions))
    distinct = distinct_requests(requests)
    kernels = {
        request.source.text: JitKernel(request, usual, compiler)
        for request, usual in zip(distinct, compiler(distinct), strict=True)
    }
    return [kernels[request.source.text] for request in requests]


def usual_request(fusion: Operation) -> Request:
    """The request for the broadcast pattern in which no unknown size stretches."""
    (body,), printer = fusion.regions, Printer()
    weights = tuple(number for number, value in enumerate(fusion.operands) if value.made_by(builtin.parameter))
    small = tuple(number for number in weights if _is_small(fusion.operands[number]))
    lines = [f"# weights: {weights}, small: {small}", printer.region_header(body), *printer.block(body, "  ")]
    return Request(FusionSource(body, weights, small, "\n".join(lines)), (False,) * len(dynamic_broadcasts(body)))


def _is_small(weight: Value) -> bool:
    """Kernels are asked for anew for each set of weights, so unlike a pass, this may look at their values."""
    if weight.producer is None or weight.dtype != "int8":
        return False
    numbers = cast(Builder, weight.builder).program.weights.get(weight.producer["name"])  # text may come without them
    return numbers is not None and bool(numbers.min(initial=0) >= -64 and numbers.max(initial=0) <= 64)


def distinct_requests(requests: Sequence[Request]) -> list[Request]:
    """In an order of their own, since that of a program's ops changes when it is scheduled."""
    distinct = {(request.source.text, request.pattern): request for request in requests}
    return [distinct[key] for key in sorted(distinct)]
