"""Lays the filters of convolutions out for a GPU."""

from __future__ import annotations

from ...core.builder import Builder
from ...core.operations import Operation, Value
from ...dialects import builtin, cinn_op
from ...dialects.cinn_op.contraction import split_equation
from ...dims import estimate
from ...rewriting import RuleSet

transpose_filters = RuleSet("transpose_filters")


@transpose_filters.rule(cinn_op.contract)
def put_output_channels_last(op: Operation, b: Builder) -> Value | None:
    """Threads then load neighbouring weights, whichever order the image's layout gives to its channels and taps."""
    x, filter = op.operands
    left, right, result = split_equation(op["equation"])
    if not filter.made_by(builtin.parameter) or filter.rank <= 2:
        return None

    def rank_of(axis: int) -> tuple[bool, bool, int]:
        is_kept = right[axis] in result and filter.shape[axis] != 1
        return is_kept, is_kept and right[axis] not in left, estimate(filter.shape[axis]) if is_kept else 0

    if (order := sorted(range(filter.rank), key=rank_of)) == sorted(order):
        return None
    equation = f"{left},{''.join(right[axis] for axis in order)}->{result}"
    return b.cinn.contract(x, b.transpose(filter, order), equation, op["dtype"])
