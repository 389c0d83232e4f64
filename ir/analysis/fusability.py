"""Which ops a fusion may hold."""

from __future__ import annotations

from ..core.builder import Program
from ..core.definition import Trait
from ..core.operations import Operation
from ..core.types import TensorType
from ..dialects.primitive import is_primitive
from ..errors import UnsupportedError

_MOST_OPERANDS = 64  # each part of a concat is code of its own


def has_only_tensors(op: Operation) -> bool:
    return all(isinstance(value.type, TensorType) for value in (*op.operands, *op.results))


def has_only_real_tensors(op: Operation) -> bool:
    """The JIT knows no complex numbers, so an op that touches one stays whole, on its library kernel."""
    return has_only_tensors(op) and all(value.dtype.kind != "c" for value in (*op.operands, *op.results))


def is_fusable(op: Operation) -> bool:
    return is_primitive(op) and not op.place and has_only_real_tensors(op) and len(op.operands) <= _MOST_OPERANDS


def require_primitives(holder: Operation) -> None:
    """Raise unless a group or a fusion holds only what can be fused. It may have been made by hand."""
    for op in holder.body.ops_before_yield:
        if not is_fusable(op):
            raise UnsupportedError(f"{op.name} cannot be fused, but is inside a {holder.name}\n  in {op.location}")


def fused_ops(program: Program) -> set[Operation]:
    """The ops inside groups, fusions and kernels. A pass must leave them primitives, since the JIT reads them."""
    return {inner for op in program.block.walk() if op.has(Trait.ISOLATED) for inner in op.body.ops}
