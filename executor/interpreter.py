"""Runs a kernel program."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np

from ..ir import Program
from ..ir.core import Block
from ..ir.definition import Trait, find_definition
from ..ir.dialects import builtin, pd_kernel
from ..ir.dialects.pd_op import control
from ..ir.errors import CompilerError, Error, NotFoundError
from ..scope import Scope
from ..scope.buffers import is_whole
from .feeds import Feeds
from .frame import Frame, Step
from .generator import SHARED, Generator
from .instructions import FETCH_SUFFIX, Instruction, Registers
from .observers import Profile, checked_for_nan
from .plan import BlockPlan
from .schedule import Wave
from .sizes import SizesCache
from .steps import Branch, Draw, GetVariable, LibraryCall, Loop, Region, SetVariable
from .threads import thread_count


class InterpreterCore:
    """Runs a kernel program, such as `Executor.kernel_program`, on a scope. Many threads may call `run` at once."""

    def __init__(
        self,
        program: Program,
        scope: Scope | None = None,
        *,
        threads: int | None = None,
        profile: bool = False,
        check_nan: bool = False,
        _generator: Generator = SHARED,
    ) -> None:
        self.scope = Scope() if scope is None else scope
        self.parameters = self.scope.new_scope()  # of our own, since different models use the same names
        self.profile = Profile() if profile else None
        self._threads, self._check_nan, self._generator = thread_count(threads), check_nan, _generator
        self._registers, self._cache, self._feeds = Registers(), SizesCache(), Feeds(program)
        self._feed_slots = [(name, self._registers[value], value.dtype) for name, value in self._feeds.values.items()]
        self._fetches = [
            (op["name"] + FETCH_SUFFIX, self._registers[op.input]) for op in program.ops_named("pd_op.fetch")
        ]
        self._weights = self._load_parameters(program)
        self._plan = self._plan_block(program.block)
        self._assemble()

    @property
    def instructions(self) -> list[Instruction]:
        """In the order in which they run."""
        return self._plan.instructions

    @property
    def graph(self) -> nx.DiGraph:
        return self._plan.graph

    def run(self, feed: Mapping[str, Any] | None = None, fetch_list: Iterable[str] | None = None) -> list[np.ndarray]:
        """The fetches, in the program's order or in that of `fetch_list`. Each also lands in the scope."""
        chosen = None if fetch_list is None else self._fetch_keys(fetch_list)
        try:
            frame = self._idle_frames.pop()
        except IndexError:
            frame = Frame(self._blank.copy())
        values = frame.values
        try:
            taken = self._enter(frame, {} if feed is None else feed)
            for step in self._steps:
                step(frame)
            fetched = {}
            for key, register in self._fetches:
                array = values[register]
                if id(array) in taken or not is_whole(array):  # the caller must own what it gets
                    array = array.copy()
                taken.append(id(array))
                fetched[key] = array
        finally:
            values[:] = self._blank
            self._idle_frames.append(frame)
        self.scope.publish(fetched)
        return list(fetched.values()) if chosen is None else [fetched[key] for key in chosen]

    def reorder(self, order: Sequence[Instruction]) -> None:
        """Run in another topological order of `graph` from now on, with the same memory plan."""
        self._plan.reorder(order)
        self._cache.clear()
        self._assemble()

    def _enter(self, frame: Frame, feed: Mapping[str, Any]) -> list[int]:
        """Put the feeds in the frame, and return their ids."""
        if type(feed) is dict and len(feed) == len(self._feed_slots):
            ids, shapes = [], ()
            for name, register, dtype in self._feed_slots:
                frame.values[register] = array = feed.get(name)
                if type(array) is not np.ndarray or array.dtype is not dtype:
                    break
                ids.append(id(array))
                shapes += (array.shape,)
            else:
                frame.sizes = self._cache.get(shapes) or self._cache.add(shapes, self._feeds.sizes(shapes))
                return ids
        return self._enter(frame, dict(zip(self._feeds.values, self._feeds.convert_all(feed), strict=True)))

    def _fetch_keys(self, fetch_list: Iterable[str]) -> list[str]:
        known = [key.removesuffix(FETCH_SUFFIX) for key, _ in self._fetches]
        names = [fetch_list] if isinstance(fetch_list, str) else list(fetch_list)
        for name in names:
            if name not in known:
                raise NotFoundError(f"there is no fetch {name!r}; there are: {', '.join(known) or 'none'}")
        return [name + FETCH_SUFFIX for name in names]

    def _load_parameters(self, program: Program) -> dict[int, np.ndarray]:
        weights = {}
        for op in program.ops_named("builtin.parameter"):
            if op["name"] not in program.weights:
                raise NotFoundError(f"the program has no weights for its parameter {op['name']!r}")
            array = np.require(program.weights[op["name"]], requirements=["C", "A"]).view()
            if (array.shape, array.dtype) != (op.result.shape, op.result.dtype):
                raise Error(
                    f"parameter {op['name']!r} must be {op.result.type}, but is {array.dtype}{list(array.shape)}"
                )
            array.flags.writeable = False
            self.parameters[op["name"]] = weights[self._registers[op.result]] = array
        return weights

    def _plan_block(self, block: Block) -> BlockPlan:
        return BlockPlan(block, self._registers, use_arena=not self._check_nan)  # the check must see every value

    def _assemble(self) -> None:
        self._steps = list(self._steps_of(self._plan))
        self._blank = [self._weights.get(register) for register in range(len(self._registers))]
        self._idle_frames: list[Frame] = []

    def _steps_of(self, plan: BlockPlan) -> Iterator[Step]:
        # A fetch has nothing to do until the run ends, and must not break a run of kernels in two.
        waves = [wave for wave in plan.waves if not wave[0].op.has(Trait.INTERFACE)]
        if self.profile is not None or self._check_nan:
            yield from (self._observed(instruction, plan) for wave in waves for instruction in wave)
            return
        for run in (list(run) for _, run in itertools.groupby(waves, lambda wave: wave[0].is_jit)):
            yield from [self._native_run(run, plan)] if run[0][0].is_jit else [self._python_step(w[0]) for w in run]

    def _observed(self, instruction: Instruction, plan: BlockPlan) -> Step:
        step = self._native_run([[instruction]], plan) if instruction.is_jit else self._python_step(instruction)
        step = step if self.profile is None else self.profile.timed(step, instruction)
        return checked_for_nan(step, instruction, self._registers) if self._check_nan else step

    def _native_run(self, waves: Sequence[Wave], plan: BlockPlan) -> Step:
        from .native import NativeRun  # LLVM is loaded only for a program that needs it

        return NativeRun(waves, plan.arena, self._registers, self.parameters, self._threads)

    def _python_step(self, instruction: Instruction) -> Step:
        op, common = instruction.op, (instruction, self._registers, self._cache)
        if op.definition in (pd_kernel.call, pd_kernel.call_in_order):
            is_random = Trait.RANDOM in find_definition(op["op"]).traits
            return Draw(*common, self._generator) if is_random else LibraryCall(*common)
        if op.definition in (builtin.get_variable, builtin.set_variable):
            return (GetVariable if op.definition is builtin.get_variable else SetVariable)(*common, self.scope)
        if op.definition in (control.if_, control.while_):
            regions = (
                Region(block, list(self._steps_of(self._plan_block(block))), self._registers) for block in op.regions
            )
            return (Branch if op.definition is control.if_ else Loop)(*common, *regions)
        raise CompilerError(f"{op.name} is not a kernel: lower the program first, or give it to an Executor")
