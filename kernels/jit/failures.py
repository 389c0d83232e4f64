"""Says what a failed check in a kernel means."""

from __future__ import annotations

from ...ir.core.definition import Trait
from ...ir.core.operations import Operation
from ...ir.errors import KernelError


def failure_in(kernel: Operation, position: int) -> KernelError:
    """`position` is that of the op in the kernel's body. An op with no body has failed itself."""
    op = kernel.body.ops[position] if kernel.regions else kernel
    problem = "an integer is divided by zero" if op.has(Trait.ELEMENTWISE) else "an index is out of range"
    return KernelError(f"{problem}\n  in {op.location}")
