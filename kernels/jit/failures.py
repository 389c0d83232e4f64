"""Says what a failed check in a kernel means."""

from __future__ import annotations

from ...ir.core.operations import Operation
from ...ir.dialects.primitive import Lookup
from ...ir.errors import KernelError


def failure_in(kernel: Operation, position: int) -> KernelError:
    """`position` is that of the op in the kernel's body."""
    op = kernel.body.ops[position]
    problem = "an index is out of range" if isinstance(op.definition, Lookup) else "an integer is divided by zero"
    return KernelError(f"{problem}\n  in {op.location}")
