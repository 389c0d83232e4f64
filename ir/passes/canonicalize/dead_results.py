"""Stops loops from carrying, and branches from yielding, values that nothing needs.

Paddle carries every variable that a loop's body sets, from an empty placeholder, which gives it unknown sizes.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...analysis.effects import has_effect
from ...core.builder import Program
from ...core.definition import Trait
from ...core.operations import Operation, Value
from ...core.types import dims_of
from ...dialects.pd_op.structure.control_flow import if_, while_
from ...dims import Symbol, symbols_in
from .cleanup import drop_dead_ops

_Thing = Operation | Value | Symbol


def drop_dead_results(program: Program) -> None:
    ops = list(program.block.walk())
    if flows := [op for op in ops if op.definition in (if_, while_)]:
        needs = dict(entry for op in ops for entry in (_flow_needs(op) if op in flows else _plain_needs(op)))
        needed = _reached(needs, [op for op in ops if op.has(Trait.FEED, Trait.FETCH) or has_effect(op)])
        for op in flows:
            _keep(op, [number for number, result in enumerate(op.results) if result in needed], needed)
        drop_dead_ops(program)  # some of which read values that are gone


def _plain_needs(op: Operation) -> Iterator[tuple[_Thing, Sequence[_Thing]]]:
    yield op, [*op.operands, *op.needed_symbols()]
    for made in (*op.results, *op.symbols):
        yield made, [op]


def _flow_needs(op: Operation) -> Iterator[tuple[_Thing, Sequence[_Thing]]]:
    """A result, the loop's argument for it, and all the values that it may take stand or fall together."""
    is_loop = op.definition is while_
    conditions = [op.input, *op.body.yielded[:1]] if is_loop else [op.input]
    yield op, [*conditions, *(symbol for constraint in op.constraints for symbol in constraint.symbols)]
    sources = [op.operands[1:], op.body.yielded[1:]] if is_loop else [region.yielded for region in op.regions]
    for number, result in enumerate(op.results):
        yield result, [op, *(values[number] for values in sources), *_symbols_of(result)]
        yield from ((symbol, [result]) for symbol in _symbols_of(result) if symbol in op.symbols)
        if is_loop:
            yield op.body.arguments[number], [result]


def _symbols_of(value: Value) -> list[Symbol]:
    return [symbol for dim in dims_of(value.type) for symbol in symbols_in(dim)]


def _reached(needs: Mapping[_Thing, Sequence[_Thing]], roots: Iterable[_Thing]) -> set[_Thing]:
    reached, pending = set(), list(roots)
    while pending:
        if (thing := pending.pop()) not in reached:
            reached.add(thing)
            pending += needs.get(thing, ())
    return reached


def _keep(op: Operation, numbers: Sequence[int], needed: set[_Thing]) -> None:

    def kept(values: Sequence[Value]) -> tuple[Value, ...]:
        return tuple(values[number] for number in numbers)

    conditions = int(op.definition is while_)
    for region in op.regions:
        closing, yielded = region.ops[-1], region.yielded
        closing.arguments = ((*yielded[:conditions], *kept(yielded[conditions:])),)
        region.arguments = kept(region.arguments) if conditions else ()
    op.arguments = (op.input, kept(op.arguments[1])) if conditions else op.arguments
    op.results, op.symbols = kept(op.results), tuple(symbol for symbol in op.symbols if symbol in needed)
