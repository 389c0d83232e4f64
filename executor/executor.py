"""What users call: compile a program once, then run it."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..ir import Program
from ..ir.core.types import CPU
from ..ir.dims import Constraint
from ..ir.errors import Error, KernelError, ShapeError
from ..ir.garbage import few_collections
from ..ir.passes.canonicalize.ranks import without_guess
from ..ir.progress import compile_progress
from ..scope import Scope
from .compile.cache import kernel_program_of
from .plan.demands import WrongGuess
from .plan.instructions import Instruction
from .run.interpreter import InterpreterCore
from .run.profile import Profile
from .run.rng import SHARED, KeyGenerator
from .targets import target_for

if TYPE_CHECKING:
    import networkx as nx

_KEPT_EXECUTORS = 8


class _Compiled(NamedTuple):
    program: Program
    kernel_program: Program
    core: InterpreterCore
    others: dict[Constraint, _Compiled]  # for the runs in which a guess at a rank or a length is wrong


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
        self._target = target_for(place)
        self._target.open()  # before a compile that may be long
        self._options: dict[str, Any] = {"threads": threads, "profile": profile, "check_nan": check_nan}
        self._seed, self._accuracy_check = seed, accuracy_check
        self._generator = SHARED if seed is None else KeyGenerator(seed)
        self._compiled = self._compile(_as_it_is_now(program), scope, profile)
        self.kernel_program, self._core = self._compiled.kernel_program, self._compiled.core

    @compile_progress()
    @few_collections()
    def _compile(self, program: Program, scope: Scope | None, profile: bool | Profile | None) -> _Compiled:
        options: dict[str, Any] = self._options | {"profile": profile}
        try:
            lowered = kernel_program_of(program, self._target, self._use_cinn, self._accuracy_check)
            core = InterpreterCore(lowered, scope, **options, generator=self._generator, target=self._target)
        except MemoryError as error:
            raise KernelError(f"there is not enough memory to prepare the program's weights: {error}") from None
        return _Compiled(program, lowered, core, {})

    def run(
        self, feed: Mapping[str, Any] | None = None, fetch_list: Iterable[str] | None = None, return_numpy: bool = True
    ) -> list[Any]:
        """The fetches, in the program's order or in that of `fetch_list`. They are the caller's to keep or change.

        `return_numpy=False` leaves them on the executor's place: on a GPU they are CuPy arrays, and may still be in
        the making on CuPy's current stream.
        """
        compiled = self._compiled
        names = fetch_list if fetch_list is None or isinstance(fetch_list, str) else list(fetch_list)
        while True:
            try:
                return compiled.core.run(feed, names, return_numpy)
            except WrongGuess as error:
                compiled = self._without_guess(compiled, error)

    def release_memory(self) -> None:
        """Give back the working memory that is kept for later runs. Weights, code and the scope stay."""
        pending = [self._compiled]
        for compiled in pending:
            compiled.core.release_memory()
            pending += compiled.others.values()

    def _without_guess(self, compiled: _Compiled, error: WrongGuess) -> _Compiled:
        if error.guess not in compiled.others:
            try:
                rebuilt = without_guess(compiled.program, error.guess)
            except Error as reason:
                raise ShapeError(f"{error}, and the program cannot run at the other rank: {reason}") from None
            compiled.others.setdefault(error.guess, self._compile(rebuilt, self.scope, self.profile))
        return compiled.others[error.guess]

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
        options = self._options | {"scope": self.scope, "seed": self._seed, "accuracy_check": self._accuracy_check}
        return functools.partial(type(self), **options), (self._compiled.program, self.place, self._use_cinn)


def _as_it_is_now(program: Program) -> Program:
    """A copy that stays as it is if the builder adds ops later, or weights are replaced."""
    fixed = Program(program.builder)
    fixed.block.ops, fixed.weights = list(program.block.ops), program.weights
    return fixed


def run(
    program: Program, feed: Mapping[str, Any] | None = None, fetch_list: Iterable[str] | None = None, place: str = CPU
) -> list[np.ndarray]:
    """Compile and run in one call. The executors of the last few programs are kept."""
    weights = tuple(program.weights.data.items())
    return _executor_for(program, len(program.block.ops), weights, place).run(feed, fetch_list)


@functools.lru_cache(maxsize=_KEPT_EXECUTORS)
def _executor_for(program: Program, op_count: int, weights: Hashable, place: str) -> Executor:
    """Ops may have been added since it last ran, or weights replaced."""
    return Executor(program, place)
