"""The targets. No other code asks which kind of place it has, but for the pass that inserts copies."""

from __future__ import annotations

from ...ir.core.builder import Program
from ...ir.core.types import CPU, TensorType, check_place
from ...ir.forking import no_fork
from .cpu.target import CpuTarget
from .target import Target

__all__ = ["HOST", "Target", "target_for", "target_of"]

HOST = CpuTarget(CPU)


def target_for(place: str) -> Target:
    if check_place(place) == CPU:
        return HOST
    with no_fork:
        from .gpu.target import GpuTarget  # with its passes, which a start from the cache need not import

    return GpuTarget(place)


def target_of(kernel_program: Program) -> Target:
    """That of the GPU which any of its tensors is on, or else the host."""
    types = (value.type for op in kernel_program.block.walk() for value in op.results)
    places = {type.place for type in types if isinstance(type, TensorType)} - {None, CPU}
    return target_for(str(places.pop())) if places else HOST
