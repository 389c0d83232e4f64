"""Fixes dims that the traced code used as Python numbers, so that the program itself refuses any other size."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...ir import Program
from ...ir.core.builder import successor_of
from ...ir.core.operations import Block, Operation, Value, flatten, map_leaves
from ...ir.dims import Atom, Dim, Expr, substitute


def with_sizes(program: Program, sizes: Mapping[Atom, int]) -> Program:
    """Every op is built again, so that its types and constraints follow from the fixed sizes."""
    b, values, known = successor_of(program), dict[Value, Value](), dict[Atom, Dim](sizes)

    def fixed(attribute: Any) -> Any:
        return map_leaves(lambda leaf: substitute(leaf, known) if isinstance(leaf, Expr) else leaf, attribute)

    def rebuild_region(region: Block) -> Block:
        arguments = tuple(Value(each.tensor.with_shape(fixed(each.shape)), b) for each in region.arguments)
        values.update(zip(region.arguments, arguments, strict=True))
        with b.inside(Block(arguments)) as block:
            rebuild(region)
        return block

    def rebuild(block: Block) -> None:
        for op in block.ops:
            attributes = {name: fixed(attribute) for name, attribute in op.attributes.items()}
            regions, operands = list(map(rebuild_region, op.regions)), map_leaves(values.__getitem__, op.arguments)
            with b.at(op.location), b.verbatim():
                results = b.create(op.definition, *operands, **attributes, regions=regions, symbols=op.symbols)
            values.update(zip(op.results, flatten(results), strict=True))
            if op.regions:
                known.update(_revealed(op, b.block.ops[-1]))

    rebuild(program.block)
    return b.program


def _revealed(op: Operation, rebuilt: Operation) -> dict[Atom, Dim]:
    """What became of the symbols of an `if` or a `while`: sizes that differed between paths may now be equal."""
    before, after = ([dim for result in each.results for dim in result.shape] for each in (op, rebuilt))
    return {symbol: after[before.index(symbol.dim)] for symbol in op.symbols}
