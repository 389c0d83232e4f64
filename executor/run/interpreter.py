"""Runs a kernel program."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...ir import Program
from ...ir.core.operations import Value
from ...ir.core.types import CPU
from ...ir.dialects import builtin, cinn_runtime
from ...ir.errors import Error, KernelError, NotFoundError
from ...ir.garbage import few_collections
from ...scope import Scope
from ..plan.instructions import FETCH_SUFFIX, Instruction
from ..targets import Target, target_for, target_of
from ..targets.frame import Frame, FrameLayout
from .feeds import Feeds
from .profile import Profile
from .rng import SHARED, KeyGenerator
from .step_builder import StepBuilder
from .threads import thread_count

if TYPE_CHECKING:
    import networkx as nx


_STATE_OPS = (builtin.get_variable, builtin.set_variable)


class InterpreterCore:
    """Runs a kernel program, such as `Executor.kernel_program`, on a scope. Many threads may call `run` at once."""

    @few_collections()
    def __init__(
        self,
        program: Program,
        scope: Scope | None = None,
        *,
        threads: int | None = None,
        profile: bool | Profile | None = False,
        check_nan: bool = False,
        generator: KeyGenerator = SHARED,
        target: Target | None = None,
    ) -> None:
        """The last two, and a `profile` that is shared with other cores, are what an `Executor` passes."""
        if any(op.kernel is None for op in program.ops_named(cinn_runtime.jit_kernel.name)):
            raise Error("a kernel program that was read from text holds no code: give it to an Executor")
        self.scope = Scope() if scope is None else scope
        self.profile = profile if isinstance(profile, Profile) else Profile() if profile else None
        self._feeds, target = Feeds(program), target or target_of(program)
        weights = program.weights.copy()  # as they are now
        builder = StepBuilder(self.scope, weights, generator, thread_count(threads), target, self.profile, check_nan)
        registers, self._cache = builder.registers, builder.cache
        self._feed_slots = [(name, registers[value], value.dtype) for name, value in self._feeds.values.items()]
        self._fetches = [(op["name"] + FETCH_SUFFIX, registers[op.input]) for op in program.fetches]
        arrays = {registers[value]: array for value, array in _weights_in_frames(program, target)}
        self._plan = builder.plan(program.block)
        self._steps = list(builder.steps(self._plan))
        self._blank = [arrays.get(register) for register in range(len(registers))]
        self._has_state = any(op.definition in _STATE_OPS for op in program.block.walk())
        places = {registers[value]: value.tensor.place for value in self._feeds.values.values()}
        self._new_frame = target.frame_maker(FrameLayout(self._blank, places, self._fetches, self._has_state))
        self._idle_frames: list[Frame] = []
        self._recyclers = builder.recyclers

    @property
    def instructions(self) -> list[Instruction]:
        """The instructions, in the order in which they run."""
        return self._plan.instructions

    @property
    def graph(self) -> nx.DiGraph:
        return self._plan.graph

    def run(
        self, feed: Mapping[str, Any] | None = None, fetch_list: Iterable[str] | None = None, return_numpy: bool = True
    ) -> list[Any]:
        """The fetches, in the program's order or in that of `fetch_list`. Each also lands in the scope."""
        if not self._has_state:
            return self._run(feed, fetch_list, return_numpy)
        with self.scope.lock:  # a run reads state and writes it as one step
            return self._run(feed, fetch_list, return_numpy)

    def release_memory(self) -> None:
        self._idle_frames.clear()
        for recycler in self._recyclers:
            recycler.release()

    def _run(self, feed: Mapping[str, Any] | None, fetch_list: Iterable[str] | None, return_numpy: bool) -> list[Any]:
        chosen = None if fetch_list is None else self._fetch_keys(fetch_list)
        try:
            frame = self._idle_frames.pop()
        except IndexError:
            frame = self._new_frame()
        try:
            fetched = frame.run(self._steps, self._enter(frame, {} if feed is None else feed), return_numpy)
        except MemoryError as error:
            raise KernelError(f"there is not enough memory for this run: {error}") from None
        except OverflowError:
            raise KernelError("a dim of this run does not fit in 64 bits") from None
        finally:
            frame.values[:] = self._blank
            self._idle_frames.append(frame)
        self.scope.publish(fetched)
        return list(fetched.values()) if chosen is None else [fetched[key] for key in chosen]

    def _enter(self, frame: Frame, feed: Mapping[str, Any]) -> list[int]:
        """Put the feeds in the frame, and return their ids."""
        ids, shapes = [], ()
        if type(feed) is dict and len(feed) == len(self._feed_slots):
            for name, register, dtype in self._feed_slots:
                frame.values[register] = array = feed.get(name)
                if type(array) is not np.ndarray or array.dtype is not dtype:
                    break
                ids.append(id(array))
                shapes += (array.shape,)
            else:
                frame.sizes = self._cache.get(shapes) or self._cache.add(shapes, self._feeds.sizes(shapes))
                return ids
        return self._enter_converted(frame, self._feeds.convert_all(feed))

    def _enter_converted(self, frame: Frame, arrays: Sequence[Any]) -> list[int]:
        for (_, register, _), array in zip(self._feed_slots, arrays, strict=True):
            frame.values[register] = array
        shapes = tuple(array.shape for array in arrays)
        frame.sizes = self._cache.get(shapes) or self._cache.add(shapes, self._feeds.sizes(shapes))
        return list(map(id, arrays))

    def _fetch_keys(self, fetch_list: Iterable[str]) -> list[str]:
        known = [key.removesuffix(FETCH_SUFFIX) for key, _ in self._fetches]
        names = [fetch_list] if isinstance(fetch_list, str) else list(fetch_list)
        for name in names:
            if name not in known:
                raise NotFoundError(f"there is no fetch {name!r}; there are: {', '.join(known) or 'none'}")
        return [name + FETCH_SUFFIX for name in names]


def _weights_in_frames(program: Program, target: Target) -> Iterator[tuple[Value, Any]]:
    """Only those that a step looks for there, since an array that is held stays in memory beside its packed copy."""
    readers = (op for op in program.block.walk() if not (op.kernel and target.binds_weights))
    wanted = {value for op in readers for value in op.operands}
    for op in program.ops_named(builtin.parameter.name):
        name, type = op["name"], op.result.tensor
        if (weight := program.weights.data.get(name)) is None:
            raise NotFoundError(f"the program has no weights for its parameter {name!r}")
        if (weight.shape, weight.dtype) != (type.shape, type.dtype):
            raise Error(f"parameter {name!r} must be {type}, but is {weight.dtype}{list(weight.shape)}")
        if op.result in wanted:
            array = np.require(weight.array(), requirements="A").view()
            array.flags.writeable = False
            yield op.result, target_for(type.place or CPU).adopt(array).view()
