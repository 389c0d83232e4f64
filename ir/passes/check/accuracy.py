"""Checks each fusion against its own ops, one at a time, and each sum of products against the user's op.

What a check expects is computed on the host, by library kernels: CuPy's flush subnormal numbers, and ours do not.
"""

from __future__ import annotations

import numpy as np

from ...analysis.effects import is_pure
from ...analysis.fusability import has_only_tensors, require_primitives
from ...core.builder import Builder, Program
from ...core.definition import Trait
from ...core.operations import Block, Operation, Value
from ...core.types import CPU, FLOAT64, kind_of, size_of
from ...dialects import builtin, cinn_op, cinn_runtime
from ...dialects.cinn_op.random import working_type
from ...dialects.error_bounds import (
    SHORTEST_BLOCK,
    Bounds,
    Summation,
    applied,
    around,
    relative_error,
    underflow,
    with_shared_taps,
)
from ...dialects.pd_op.elementwise.arithmetic import divide, multiply, subtract
from ...dialects.pd_op.elementwise.cast import cast
from ...dialects.pd_op.nn.convolution import conv2d, conv3d, depthwise_conv2d
from ...dialects.primitive import primitive_of
from ...rewriting import rewrite
from ..canonicalize.cleanup import drop_dead_ops


def check_sums_of_products(program: Program, summation: Summation) -> None:
    """Before they are decomposed, since a kernel can be true to primitives that mix in more than the user's op reads.

    The check needs the op's operands and result in memory. It gets them from a second copy of the computation, so that
    the program's own kernels stay those of an unchecked run.
    """
    for block in [
        program.block,
        *(region for op in program.block.walk() if not op.has(Trait.ISOLATED) for region in op.regions),
    ]:
        ops, block.ops, twins, scalings = block.ops, [], {}, _scalings_of_bytes(block.ops)
        with program.builder.inside(block):
            for op in ops:
                if is_pure(op) and has_only_tensors(op):
                    moved_scales = sum(scalings.get(operand, 0) for operand in op.operands)
                    _repeat(program.builder, op, twins, summation, moved_scales)
                block.ops.append(op)
    drop_dead_ops(program)


def _scalings_of_bytes(ops: list[Operation]) -> dict[Value, int]:
    """For each value that is dequantized bytes, how often they were multiplied or divided."""
    counts: dict[Value, int] = {}
    for op in filter(has_only_tensors, ops):
        known = [counts[operand] for operand in op.operands if operand in counts]
        only_moves = len(op.operands) == 1 and not op.has(Trait.ELEMENTWISE)
        if op.definition is cast and op.input.dtype.itemsize == 1:
            counts[op.result] = 0
        elif known and (only_moves or op.definition in (subtract, multiply, divide)):
            counts.update(dict.fromkeys(op.results, max(known) + (op.definition in (multiply, divide))))
    return counts


def _repeat(b: Builder, op: Operation, twins: dict[Value, Value], summation: Summation, moved_scales: int) -> None:
    with b.at(op.location):
        for operand in op.operands:
            if operand not in twins and not operand.made_by(builtin.parameter):
                twins[operand] = b.accuracy_check_copy(operand)
        twin = b.copy(op, twins)
        if op.has(Trait.BILINEAR) and kind_of(op.result.dtype) == "f":
            with b.on(CPU):
                bounds = _bounds_of_own_terms(b, twin, summation, moved_scales)
                b.accuracy_check(twin.result, *bounds, op.name, [str(op.location)])


def _bounds_of_own_terms(b: Builder, op: Operation, summation: Summation, moved_scales: int) -> Bounds:
    """The op is linear in each operand. On ones it counts an element's terms, and on magnitudes it adds them up.

    A scale that is moved out of the sum rounds once in the operand that the check sees, and once in the kernel.
    """
    wide, dtype = [b.cast(operand, FLOAT64) for operand in op.operands], working_type(op.result.dtype)
    terms = applied(b, op, (b.full(x.shape, 1, FLOAT64) for x in wide))
    first, second = (b.where(b.isfinite(x), b.abs(x), 0) for x in wide)  # any other term decides the total
    taps = (
        summation.shared_taps(range(2, second.rank), dtype)
        if op.definition in (conv2d, depthwise_conv2d, conv3d)
        else ()
    )
    size = applied(b, op, [first, with_shared_taps(b, second, taps, size_of(second.shape[1:]))])
    roundings = b.minimum(terms, summation.longest_chain + terms // SHORTEST_BLOCK) + 2 * moved_scales
    radius = size * relative_error(terms, roundings, dtype) + underflow(terms, dtype)
    may_overflow = size > float(np.finfo(dtype).max) / 2
    return around(b, applied(b, op, wide), b.where(may_overflow, np.inf, radius), op.result.dtype)


def insert_accuracy_checks(program: Program, summation: Summation) -> None:
    """Both sides start from the same operands, so an error is laid at the door of the kernel that made it.

    Later ops read a result through its check, and so never run on a wrong one.
    """
    fusions = [op for op in program.block.walk() if op.definition in (cinn_op.fusion, cinn_runtime.jit_kernel)]
    numbers = {op: number for number, op in enumerate(fusions)}

    def check_fusion(op: Operation, b: Builder) -> list[Value]:
        require_primitives(op)
        body = op.body
        sources = list(dict.fromkeys(str(inner.location) for inner in body.ops_before_yield))
        pairs = zip(b.copy(op, {}).results, _rebuilt(b, body, op.operands, summation), strict=True)
        return [
            b.accuracy_check(actual, *bounds, f"result {position} of jit_kernel {numbers[op]}", sources)
            for position, (actual, bounds) in enumerate(pairs)
        ]

    rewrite(program, lambda op: [check_fusion] if op in numbers else [])


def _rebuilt(b: Builder, body: Block, operands: tuple[Value, ...], summation: Summation) -> list[Bounds]:
    known = dict(zip(body.arguments, map(Bounds.exactly, operands), strict=True))
    for op in body.ops_before_yield:
        with b.at(op.location), b.on(CPU):
            known[op.result] = primitive_of(op).error_bounds(b, op, [known[x] for x in op.operands], summation)
    return [known[value] for value in body.yielded]
