"""Which loops a tape can follow from end to end, with no return to Python at each step."""

from __future__ import annotations

from ....ir.analysis.effects import is_pure
from ....ir.analysis.fusability import has_only_tensors
from ....ir.core.definition import Trait, find_definition
from ....ir.core.operations import Operation
from ....ir.core.types import INT32, INT64, ArrayType, kind_of
from ....ir.dialects import builtin, cinn_op, cinn_runtime
from ....ir.dialects.pd_op.index.scatter import scatter
from ....ir.dialects.pd_op.structure import control_flow, tensor_array
from ....ir.dims import Symbol

MOST_ARRAY_AXES = 14
ARRAY_READS = (tensor_array.array_read, find_definition("slice_array_dense"))
_READING_INTEGERS = (builtin.read_dims, tensor_array.array_write, *ARRAY_READS)  # in their last operands
_ALWAYS = (
    cinn_runtime.jit_kernel,
    cinn_op.reshape,
    builtin.name_dims,
    tensor_array.create_array,
    tensor_array.array_length,
)


def is_native_loop(op: Operation) -> bool:
    """A loop with no compiled kernel, as under `use_cinn=False`, is no reason to load LLVM."""
    is_compiled = op.definition is control_flow.while_ and any(inner.kernel for inner in op.walk())
    return is_compiled and _is_native(op, late_symbols(op))


def late_symbols(loop: Operation) -> frozenset[Symbol]:
    """Those that get their values while it runs."""
    return frozenset(symbol for op in loop.walk() for symbol in op.symbols)


def changes_sizes(loop: Operation) -> bool:
    """Whether its memory cannot be laid out before it starts."""
    return any(op.symbols or not has_only_tensors(op) for op in loop.walk())


def is_constant(op: Operation) -> bool:
    """Whether its result is a tensor that follows from the sizes alone."""
    return is_pure(op) and not op.operands and has_only_tensors(op)


def is_row_write(op: Operation) -> bool:
    return op.definition is scatter and op["overwrite"] and op.operands[1].dtype == INT64


def _is_native(op: Operation, late: frozenset[Symbol]) -> bool:
    types = (value.type for value in (*op.reads(), *op.results))
    if any(isinstance(type, ArrayType) and len(type.sizes) > MOST_ARRAY_AXES for type in types):
        return False
    if op.definition in (control_flow.if_, control_flow.while_):
        return all(_is_native(inner, late) for region in op.regions for inner in region.ops)
    if op.definition in _READING_INTEGERS:
        return op.operands[-1].dtype in (INT32, INT64)
    if is_constant(op) and not late.isdisjoint(op.needed_symbols()):
        return op.result.contents is not None and kind_of(op.result.dtype) in "biu"
    return op.definition in _ALWAYS or op.has(Trait.INTERFACE) or is_constant(op) or is_row_write(op)
