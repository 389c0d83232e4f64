"""Has the kernel that writes a tensor find its range on the way, which spares dynamic quantization a pass over it."""

from __future__ import annotations

from collections import defaultdict

from ...analysis.ranges import RangeEnd, as_range_end, before_rearranging, writes_once
from ...core.builder import Builder, Program
from ...core.definition import OpDefinition
from ...core.operations import Operation, Value
from ...dialects import cinn_op
from ...rewriting import rewrite
from ..canonicalize.cleanup import drop_dead_ops

_Wanted = tuple[Value, OpDefinition, OpDefinition]  # a fusion's result, and the two ops that make an end of its range


def find_ranges_in_producers(program: Program) -> None:
    """For a target whose kernels can do that. The ends become the producer's last results."""
    read: dict[Operation, dict[Operation, _Wanted]] = defaultdict(dict)  # by fusion, and by the op that gives way
    written: dict[Operation, dict[_Wanted, None]] = defaultdict(dict)
    for fusion in program.ops_named(cinn_op.fusion.name):
        for end in filter(None, (as_range_end(op.result) for op in fusion.body.ops_before_yield)):
            if (tensor := _written_by_a_fusion(end, fusion)) and tensor.producer:
                wanted = read[fusion][end.comparison] = tensor, end.reduction.definition, end.comparison.definition
                written[tensor.producer][wanted] = None
    ends: dict[_Wanted, Value] = {}

    def with_range_ends(fusion: Operation, b: Builder) -> list[Value]:
        body, given = fusion.body, [ends[wanted] for wanted in read[fusion].values()]

        def new_body(*arguments: Value) -> list[Value]:
            inside = dict(zip([*body.arguments, *(op.result for op in read[fusion])], arguments, strict=True))
            for op in body.ops_before_yield:
                if op not in read[fusion]:
                    b.copy(op, inside)
            results = dict(zip(fusion.results, (inside[value] for value in body.yielded), strict=True))
            found = [b.create(compare, b.create(reduce, results[x]), 0.0) for x, reduce, compare in written[fusion]]
            return [*results.values(), *found]

        operands = [*fusion.operands, *given]
        results = b.cinn.fusion(operands, regions=[b.region([value.type for value in operands], new_body)])
        ends.update(zip(written[fusion], results[len(fusion.results) :], strict=True))
        return results[: len(fusion.results)]

    if written:
        rewrite(program, lambda op: [with_range_ends] if op in read or op in written else [])
        drop_dead_ops(program)


def _written_by_a_fusion(end: RangeEnd, reader: Operation) -> Value | None:
    operand = dict(zip(reader.body.arguments, reader.operands, strict=True)).get(before_rearranging(end.tensor))
    producer = operand and operand.made_by(cinn_op.fusion)
    return operand if producer and writes_once(producer.body) else None
