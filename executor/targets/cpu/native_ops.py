"""Which loops a tape can follow from end to end, with no return to Python."""

from __future__ import annotations

from ....ir.analysis.effects import is_pure
from ....ir.analysis.fusability import has_only_tensors
from ....ir.core.definition import Trait
from ....ir.core.operations import Operation
from ....ir.core.types import INT64
from ....ir.dialects import cinn_op, cinn_runtime
from ....ir.dialects.pd_op.index.scatter import scatter
from ....ir.dialects.pd_op.structure import control_flow


def is_native_loop(op: Operation) -> bool:
    """Every size in it must be known before it starts, so that its memory can be laid out once.

    A loop with no compiled kernel, as under `use_cinn=False`, is no reason to load LLVM.
    """
    return op.definition is control_flow.while_ and any(inner.kernel for inner in op.walk()) and _is_native(op)


def is_constant(op: Operation) -> bool:
    """Whether its result follows from the sizes alone, and so can be computed before the loop."""
    return is_pure(op) and not op.operands


def is_row_write(op: Operation) -> bool:
    return op.definition is scatter and op["overwrite"] and op.operands[1].dtype == INT64


def _is_native(op: Operation) -> bool:
    if op.symbols or not has_only_tensors(op):
        return False
    if op.definition in (control_flow.if_, control_flow.while_):
        return all(_is_native(inner) for region in op.regions for inner in region.ops)
    is_moved = op.definition in (cinn_runtime.jit_kernel, cinn_op.reshape) or op.has(Trait.INTERFACE)
    return is_moved or is_constant(op) or is_row_write(op)
