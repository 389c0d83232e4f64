"""Stops a run at the first instruction that produces NaN or infinity."""

from __future__ import annotations

import numpy as np

from ...ir.core.types import TensorType, is_inexact
from ...ir.errors import KernelError
from ...scope.device import to_host
from ..plan.instructions import Instruction, RegisterNumbers
from ..targets.frame import Frame, Step


def checked_for_nan(step: Step, instruction: Instruction, registers: RegisterNumbers) -> Step:
    results = [registers[value] for value in instruction.op.results if isinstance(value.type, TensorType)]

    def run(frame: Frame) -> None:
        step(frame)
        for array in (to_host(frame.values[register]) for register in results):
            if is_inexact(array.dtype) and not np.isfinite(array).all():
                index = tuple(map(int, np.argwhere(~np.isfinite(array))[0]))
                sources = "\n  in ".join(instruction.sources)
                raise KernelError(
                    f"instruction {instruction.number} produced {array[index]} at {list(index)}\n  in {sources}"
                )

    return run
