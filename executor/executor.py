"""What users call: compile a program once, then run it."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..ir import Program
from ..ir.errors import Error
from ..ir.types import CPU, check_place
from ..scope import Scope
from ..scope.device import open_device
from .generator import SHARED, Generator
from .instructions import Instruction
from .interpreter import InterpreterCore
from .lowering import kernel_program_of
from .observers import Profile

if TYPE_CHECKING:
    import networkx as nx

_KEPT_EXECUTORS = 8


class Executor:
    """A compiled program. It runs at any size that the program allows, and many threads may call it at once.

    `use_cinn=False` runs op by op on library kernels. `threads` defaults to the cores that the process may use.
    `profile=True` times each instruction; `check_nan=True` stops at the first one to produce NaN or infinity.
    `accuracy_check=True` repeats each compiled kernel's work on library kernels, and raises if the two differ by more
    than rounding explains. With a `seed` the executor draws random numbers on its own; without one it shares the draws
    that `pg.seed` restarts.
    """

    def __init__(
        self,
        program: Program,
        place: str = CPU,
        use_cinn: bool = True,
        *,
        threads: int | None = None,
        scope: Scope | None = None,
        seed: int | None = None,
        accuracy_check: bool = False,
        profile: bool = False,
        check_nan: bool = False,
    ) -> None:
        if not isinstance(program, Program):
            raise Error(f"an Executor takes a Program, such as pg.load gives, not a {type(program).__name__}")
        if accuracy_check and check_nan:
            raise Error("use accuracy_check and check_nan one at a time: the bounds of the first may be infinite")
        self.program, self.place, self._use_cinn = program, place, use_cinn
        if check_place(place) != CPU:
            open_device(place)  # before a compile that may be long
        self.kernel_program = kernel_program_of(program, place, use_cinn, accuracy_check)
        options: dict[str, Any] = {"threads": threads, "profile": profile, "check_nan": check_nan}
        self._options = options | {"seed": seed, "accuracy_check": accuracy_check}
        generator = SHARED if seed is None else Generator(seed)
        self._core = InterpreterCore(self.kernel_program, scope, **options, _generator=generator, _place=place)

    def run(
        self, feed: Mapping[str, Any] | None = None, fetch_list: Iterable[str] | None = None, return_numpy: bool = True
    ) -> list[Any]:
        """The fetches, in the program's order or in that of `fetch_list`. They are the caller's to keep or change.

        `return_numpy=False` leaves them on the executor's place: on a GPU they are CuPy arrays, and may still be in
        the making on CuPy's current stream.
        """
        return self._core.run(feed, fetch_list, return_numpy)

    @property
    def scope(self) -> Scope:
        return self._core.scope

    @property
    def instructions(self) -> list[Instruction]:
        return self._core.instructions

    @property
    def graph(self) -> nx.DiGraph:
        return self._core.graph

    @property
    def profile(self) -> Profile | None:
        return self._core.profile

    def __reduce__(self) -> tuple[Any, ...]:
        """Machine code does not travel: the copy compiles for the machine that it arrives on."""
        rebuild = functools.partial(type(self), scope=self.scope, **self._options)
        return rebuild, (self.program, self.place, self._use_cinn)


def run(
    program: Program, feed: Mapping[str, Any] | None = None, fetch_list: Iterable[str] | None = None, place: str = CPU
) -> list[np.ndarray]:
    """Compile and run in one call. The executors of the last few programs are kept."""
    return _executor_for(program, len(program.block.ops), place).run(feed, fetch_list)


@functools.lru_cache(maxsize=_KEPT_EXECUTORS)
def _executor_for(program: Program, op_count: int, place: str) -> Executor:
    """`op_count` is part of the key: a builder may have added to the program since it last ran."""
    return Executor(program, place)
