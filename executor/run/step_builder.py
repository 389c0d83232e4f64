"""Turns a block's plan into the steps that a run takes."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...ir.core.definition import Trait, find_definition
from ...ir.core.operations import Block, Value
from ...ir.dialects import builtin, pd_kernel
from ...ir.dialects.pd_op.structure import control_flow
from ...ir.dialects.pd_op.structure.interface import data
from ...ir.errors import CompilerError
from ...ir.forking import no_fork
from ...scope import Scope
from ..plan.block_plan import BlockPlan
from ..plan.instructions import Instruction, Registers
from ..plan.schedule import Wave
from ..plan.sizes import SizesCache
from ..targets.frame import Frame, Step
from ..targets.gpu.transfers import Await, Copy
from .profile import Profile, checked_for_nan
from .rng import Generator
from .steps import Branch, Draw, GetVariable, LibraryCall, Loop, Region, SetVariable

_ARRIVING = (data, pd_kernel.memcpy_h2d, pd_kernel.memcpy_d2h)


@dataclass
class Assembler:
    scope: Scope
    parameters: Scope
    generator: Generator
    threads: int
    device: Any  # a `cupy.cuda.Device`, or None for the CPU
    profile: Profile | None
    check_nan: bool
    registers: Registers = field(default_factory=Registers)
    cache: SizesCache = field(default_factory=SizesCache)
    tags: Iterator[int] = field(default_factory=itertools.count)

    def plan(self, block: Block) -> BlockPlan:
        return BlockPlan(block, self.registers, use_arena=not self.check_nan)  # the check must see every value

    def steps(self, plan: BlockPlan) -> Iterator[Step]:
        for run in self._runs(plan):
            instructions = [instruction for wave in run for instruction in wave]
            yield from self._awaiting(value for instruction in instructions for value in instruction.inputs)
            first = instructions[0]
            yield self._observed(self._jit_run(run, plan) if first.is_jit else self._python_step(first, plan), first)

    def _runs(self, plan: BlockPlan) -> Iterator[list[Wave]]:
        """The instructions of each step."""
        # A fetch has nothing to do until the run ends, and must not break a run of kernels in two.
        waves = [wave for wave in plan.waves if not wave[0].op.has(Trait.INTERFACE)]
        is_watched = self.profile is not None or self.check_nan
        for is_one_step, group in itertools.groupby(waves, lambda wave: wave[0].is_jit and not is_watched):
            run = list(group)
            yield from [run] if is_one_step else ([[instruction]] for wave in run for instruction in wave)

    def _awaiting(self, values: Iterable[Value]) -> list[Step]:
        arriving = [
            value for value in dict.fromkeys(values) if value.producer and value.producer.definition in _ARRIVING
        ]
        return [Await(map(self.registers.__getitem__, arriving))] if arriving and self.device is not None else []

    def _observed(self, step: Step, instruction: Instruction) -> Step:
        if self.device is not None and (self.profile is not None or self.check_nan):
            step = _drained(step)
        step = step if self.profile is None else self.profile.timed(step, instruction)
        return checked_for_nan(step, instruction, self.registers) if self.check_nan else step

    def _jit_run(self, waves: Sequence[Wave], plan: BlockPlan) -> Step:
        if self.device is not None:
            with no_fork:
                from ..targets.gpu.graph_step import DeviceRun

            return DeviceRun(
                [each for wave in waves for each in wave], plan.arena, self.registers, self.device, self.tags
            )
        with no_fork:
            from ..targets.cpu.tape_step import NativeRun  # LLVM is loaded only for a program that needs it

        return NativeRun(waves, plan.arena, self.registers, self.parameters, self.threads)

    def _python_step(self, instruction: Instruction, plan: BlockPlan) -> Step:
        op, common = instruction.op, (instruction, self.registers, self.cache)
        if op.definition in (pd_kernel.call, pd_kernel.call_in_order):
            is_random = Trait.RANDOM in find_definition(op["op"]).traits
            return Draw(*common, self.generator) if is_random else LibraryCall(*common)
        if op.definition in (builtin.get_variable, builtin.set_variable):
            return (GetVariable if op.definition is builtin.get_variable else SetVariable)(*common, self.scope)
        if op.definition in (control_flow.if_, control_flow.while_):
            return (Branch if op.definition is control_flow.if_ else Loop)(*common, *map(self._region, op.regions))
        if instruction.is_copy and self.device is not None:
            return self._copy(instruction, plan)
        raise CompilerError(f"{op.name} is not a kernel: lower the program first, or give it to an Executor")

    def _region(self, block: Block) -> Region:
        return Region(block, [*self.steps(self.plan(block)), *self._awaiting(block.yielded)], self.registers)

    def _copy(self, instruction: Instruction, plan: BlockPlan) -> Step:
        op, number = instruction.op, self.registers.__getitem__
        to_device, is_for_fetch = op.definition is pd_kernel.memcpy_h2d, op.result in plan.only_fetched
        frees = map(number, instruction.frees)
        return Copy(number(op.input), number(op.result), frees, to_device=to_device, is_for_fetch=is_for_fetch)


def _drained(step: Step) -> Step:
    def run(frame: Frame) -> None:
        step(frame)
        frame.device.drain()

    return run
