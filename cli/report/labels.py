"""How tables and pictures name an instruction."""

from __future__ import annotations

import re
from collections import Counter

from ...executor.plan.instructions import Instruction


def kind_of_instruction(instruction: Instruction) -> str:
    if instruction.is_jit:
        return "fused"
    if instruction.is_copy:
        return "copy"
    if instruction.op.name == "pd_op.fetch":
        return "fetch"
    return "control" if instruction.op.regions else "library"


def title_of(instruction: Instruction) -> str:
    """The user's ops that a fused kernel stands for, or else the instruction's own op."""
    if instruction.op.name == "pd_op.fetch":
        return instruction.op["name"]
    if not instruction.is_jit:
        return short_name(instruction.name)
    names = Counter(short_name(source.partition(" ")[0]) for source in instruction.sources)
    return ", ".join(name + f" x{count}" * (count > 1) for name, count in names.items())


def result_types(instruction: Instruction) -> list[str]:
    return [str(result.type.on(None)) for result in instruction.op.results]


def short_name(text: str) -> str:
    """Without the dialect that it starts with."""
    return re.sub(r"^(pd_op|pd_kernel|cinn_op|builtin)\.", "", text)
