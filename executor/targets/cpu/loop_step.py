"""A whole `while`, replayed by one native call."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ....ir.core.definition import Trait
from ....ir.core.operations import Operation
from ....ir.errors import ShapeError
from ....kernels.library.registry import run_kernel
from ...plan.block_plan import BlockPlan
from ...plan.demands import WrongGuess, demands_of
from ...plan.sizes import Sizes
from ..frame import Step
from ..kernel_step import KernelRun
from .frame import CpuFrame
from .loop_writer import LoopWriter
from .native_ops import is_constant
from .tape_step import TapeStep
from .tape_writer import Patterns, TapeWriter


class LoopStep(TapeStep):
    """`stepwise` is the same loop as Python follows it.

    A tape checks sizes and takes memory for all its paths ahead of the run. Where that fails, the fault may lie on a
    path that is never taken. So the loop is then followed in Python, which raises on reaching the op if it ever does.
    """

    def __init__(self, run: KernelRun, stepwise: Step) -> None:
        ((instruction,),) = run.waves
        self.loop, self.stepwise = instruction.op, stepwise
        regions = [region for op in self.loop.walk() if not op.has(Trait.ISOLATED) for region in op.regions]
        self.plans = {region: BlockPlan(region, run.registers) for region in regions}
        inside = [op for region in regions for op in region.ops]
        self.constants = [op for op in inside if is_constant(op)]
        super().__init__(run)
        self.demands |= demands_of(inside)

    def __call__(self, frame: CpuFrame) -> None:
        try:
            bound = frame.sizes.bound.get(self) or self.bind(frame.sizes)
            self.prepare(frame, bound)
        except (ShapeError, WrongGuess, MemoryError):
            return self.stepwise(frame)
        return self.replay(frame, bound)

    def arrays_at(self, sizes: Sizes) -> list[tuple[int, Callable[[], np.ndarray]]]:
        constants = [(self.registers[op.result], _constant(op, sizes).view) for op in self.constants]
        return [*super().arrays_at(sizes), *constants]

    def written(self, patterns: Patterns) -> TapeWriter:
        writer = LoopWriter(self.run, patterns, self.plans)
        writer.write_outermost(self.loop)
        return writer


def _constant(op: Operation, sizes: Sizes) -> np.ndarray:
    result = op.result.tensor.with_shape(sizes.concrete(op.result.shape))
    return np.require(run_kernel(op.definition, (), sizes.concrete(op.attributes), result)[0], requirements=["C", "A"])
