"""Builds a program again for a run in which a `squeeze` gives another rank.

An axis is dropped only if its size is 1, but ranks are settled before sizes are known. So a program is built on a
guess, which a constraint checks: that an unknown size is 1 if the op names its axis, and is not if the op names none.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from ...core.builder import Program, successor_of
from ...core.definition import Trait
from ...core.operations import Block, Operation, Value, flatten, map_leaves
from ...core.verifier import verify
from ...dialects import builtin
from ...dialects.pd_op.shape import sizes
from ...dialects.pd_op.shape.reshape import RANK_GUESS, rank_guesses, squeeze
from ...dialects.pd_op.structure import control_flow
from ...dialects.pd_op.structure.interface import print_
from ...dims import Constraint
from ...errors import UnsupportedError

_SEEN_FROM_OUTSIDE = (print_, builtin.set_variable)


def hoist_rank_guesses(program: Program) -> None:
    """Guesses that the feeds decide are checked before all else, and even if only the shape of the result is used."""
    if guesses := _decided_by_feeds(program):
        first = program.feeds[0]
        first.constraints = tuple(dict.fromkeys([*first.constraints, *guesses]))


def _decided_by_feeds(program: Program) -> list[Constraint]:
    symbols = program.feed_symbols
    constraints = (constraint for op in program.block.ops for constraint in op.constraints)
    return [each for each in constraints if each.reason == RANK_GUESS and each.symbols <= symbols]


def without_guess(program: Program, guess: Constraint) -> Program:
    """The program for runs in which `guess` is wrong."""
    if guess not in _decided_by_feeds(program) and any(
        op.definition in _SEEN_FROM_OUTSIDE for op in program.block.walk()
    ):
        raise UnsupportedError("the run would have to start again, after it has printed or written state")
    rebuilding = _Rebuilding(program, guess)
    rebuilding.block(program.block, ())
    if not rebuilding.has_found_guess:
        raise UnsupportedError("the squeeze has been compiled already; give the original program")
    verify(rebuilding.b.program)
    return rebuilding.b.program


class _Rebuilding:
    def __init__(self, program: Program, guess: Constraint) -> None:
        self.b, self.guess, self.has_found_guess = successor_of(program), guess, False
        self.values: dict[Value, Value] = {}
        self.ops = list(program.block.walk())

    def block(self, block: Block, arguments: Iterable[Value]) -> list[Value]:
        """Returns what a region yields."""
        self.values.update(zip(block.arguments, arguments, strict=True))
        for op in block.ops:
            if op.has(Trait.TERMINATOR):
                return list(self.current(op.operands))
            with self.b.at(op.location), self.b.verbatim():
                self.values.update(zip(op.results, flatten(self.op(op)), strict=True))
        return []

    def has_all(self, tree: Any) -> bool:
        return all(leaf in self.values for leaf in flatten(tree) if isinstance(leaf, Value))

    def current(self, tree: Any) -> Any:
        return map_leaves(lambda leaf: self.values[leaf] if isinstance(leaf, Value) else leaf, tree)

    def op(self, op: Operation) -> Any:
        operands, blocks = self.current(op.arguments), op.regions
        if op.definition is control_flow.if_:
            if_true, if_false = (functools.partial(self.block, region, ()) for region in blocks)
            return control_flow.build_if(self.b, operands[0], if_true, if_false)
        if op.definition is control_flow.while_:
            return control_flow.build_while(self.b, operands[0], operands[1], lambda *now: self.block(blocks[0], now))
        if op.definition is squeeze:
            return self.squeezed(op, *operands)
        if (
            op.definition in (sizes.shape, sizes.shape64)
            and operands[0].rank != op.input.rank
            and self.may_have_unknown_readers(op)
        ):
            raise UnsupportedError(f"sizes were taken from its shape, at the rank that was guessed\n  in {op.location}")
        sources = {name: source for name, source in op.read_from.items() if self.has_all(source)}
        attributes = op.attributes | {name: self.current(source) for name, source in sources.items()}
        return self.b.create(op.definition, *operands, **attributes, symbols=op.symbols)

    def may_have_unknown_readers(self, shape: Operation) -> bool:
        """Text records the sizes that an attribute holds, but not the values that they were read from."""
        if any(op.read_from for op in self.ops):
            return False
        others = (op for op in self.ops if not op.has(Trait.FETCH))
        return any(shape.result in op.operands or shape.input.shape in op.attributes.values() for op in others)

    def squeezed(self, op: Operation, x: Value) -> Value:
        guesses = rank_guesses(x.tensor, op["axis"])
        if self.guess not in guesses.values():
            return self.b.squeeze(x, op["axis"])
        self.has_found_guess = True
        wrong = {axis for axis, guess in guesses.items() if guess == self.guess}
        if not op["axis"]:
            return self.b.squeeze(
                self.b.cinn.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in wrong])
            )
        others = [axis for axis in op["axis"] if axis % x.rank not in wrong]
        return self.b.squeeze(x, others) if others else x
