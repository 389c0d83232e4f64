"""Says which op there was no memory for."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.errors import KernelError
from ..plan.instructions import Instruction, bytes_of
from ..plan.sizes import Sizes


def out_of_memory(instructions: Sequence[Instruction], sizes: Sizes, error: MemoryError) -> KernelError:
    """Kernels that run together get their memory together, so the one with the largest result is named."""
    results = [(value, instruction) for instruction in instructions for value in instruction.op.results]
    value, instruction = max(results, key=lambda each: sizes.evaluate(bytes_of(each[0])))
    wanted = f"{value.tensor.with_shape(sizes.concrete(value.shape))}, of {sizes.evaluate(bytes_of(value)):,} bytes"
    yielded = instruction.op.regions[0].yielded[instruction.op.results.index(value)]
    location = (yielded.producer or instruction.op).location
    return KernelError(f"there is not enough memory for a result of {wanted} ({error})\n  in {location}")
