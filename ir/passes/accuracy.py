"""Follows each fusion by its own ops, one at a time, and by an `accuracy_check` of every result."""

from __future__ import annotations

from ..builder import Builder
from ..core import Block, Operation, Program, Value
from ..dialects import cinn_op, cinn_runtime
from ..rewriting import rewrite
from .decomposition import require_primitives
from .rounding import Bounds, bounds_of


def insert_accuracy_checks(program: Program, longest_chain: int) -> None:
    """Both sides start from the same operands, so an error is laid at the door of the kernel that made it.

    Later ops read a result through its check, and so never run on a wrong one.
    """
    fusions = [op for op in program.block.walk() if op.definition in (cinn_op.fusion, cinn_runtime.jit_kernel)]
    numbers = {op: number for number, op in enumerate(fusions)}

    def check_fusion(op: Operation, b: Builder) -> list[Value]:
        require_primitives(op)
        (body,) = op.regions
        sources = list(dict.fromkeys(inner.location for inner in body.ops[:-1]))
        pairs = zip(b.copy(op, {}).results, _rebuilt(b, body, op.operands, longest_chain), strict=True)
        return [
            b.accuracy_check(actual, *bounds, f"result {position} of jit_kernel {numbers[op]}", sources)
            for position, (actual, bounds) in enumerate(pairs)
        ]

    rewrite(program, lambda op: [check_fusion] if op in numbers else [])


def _rebuilt(b: Builder, body: Block, operands: tuple[Value, ...], longest_chain: int) -> list[Bounds]:
    known = dict(zip(body.arguments, map(Bounds.exactly, operands), strict=True))
    for op in body.ops[:-1]:
        with b.at(op.location):
            known[op.result] = bounds_of(b, op, [known[operand] for operand in op.operands], longest_chain)
    return [known[value] for value in body.yielded]
