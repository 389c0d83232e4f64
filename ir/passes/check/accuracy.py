"""Checks each fusion against its own ops, one at a time, and each sum of products against the user's op."""

from __future__ import annotations

from ...core.builder import Builder
from ...core.definition import Trait
from ...core.operations import Block, Operation, Program, Value
from ...core.types import kind_of
from ...dialects import builtin, cinn_op, cinn_runtime
from ...rewriting import rewrite
from ..canonicalize.cleanup import drop_dead_ops, is_pure
from ..decompose.decomposition import has_only_tensors, require_primitives
from .error_bounds import Bounds, bounds_of

_SUMS_OF_PRODUCTS = ("matmul", "conv2d", "depthwise_conv2d", "conv3d", "conv2d_transpose", "depthwise_conv2d_transpose")


def check_sums_of_products(program: Program, longest_chain: int) -> None:
    """Before they are decomposed, since a kernel can be true to primitives that mix in more than the user's op reads.

    The check needs the op's operands and result in memory. It gets them from a second copy of the computation, so that
    the program's own kernels stay those of an unchecked run.
    """
    for block in [
        program.block,
        *(region for op in program.block.walk() if not op.has(Trait.ISOLATED) for region in op.regions),
    ]:
        ops, block.ops, twins = block.ops, [], {}
        with program.builder.inside(block):
            for op in ops:
                if is_pure(op) and has_only_tensors(op):
                    _repeat(program.builder, op, twins, longest_chain)
                block.ops.append(op)
    drop_dead_ops(program)


def _repeat(b: Builder, op: Operation, twins: dict[Value, Value], longest_chain: int) -> None:
    with b.at(op.location):
        for operand in op.operands:
            if operand not in twins and not operand.made_by(builtin.parameter):
                twins[operand] = b.accuracy_check_copy(operand)
        twin = b.copy(op, twins)
        if op.name.removeprefix("pd_op.") in _SUMS_OF_PRODUCTS and kind_of(op.result.dtype) == "f":
            b.accuracy_check_of_sums(twin.result, twin.operands, op.name, op.attributes, longest_chain)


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
