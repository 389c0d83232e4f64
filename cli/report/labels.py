"""How tables and pictures name an instruction."""

from __future__ import annotations

from collections import Counter

from ...executor.plan.instructions import Instruction
from ...ir.core.definition import Trait
from ...ir.core.locations import without_dialect


def kind_of_instruction(instruction: Instruction) -> str:
    if instruction.is_jit:
        return "fused"
    if instruction.is_copy:
        return "copy"
    if instruction.op.has(Trait.FETCH):
        return "fetch"
    return "control" if instruction.op.regions else "library"


def title_of(instruction: Instruction) -> str:
    """The user's ops that a fused kernel stands for, or else the instruction's own op."""
    if instruction.op.has(Trait.FETCH):
        return instruction.op["name"]
    if not instruction.is_jit:
        return without_dialect(instruction.name)
    names = Counter(location.short_op for location in instruction.locations)
    return ", ".join(name + f" x{count}" * (count > 1) for name, count in names.items())


def result_types(instruction: Instruction) -> list[str]:
    return [str(result.type.on(None)) for result in instruction.op.results]
