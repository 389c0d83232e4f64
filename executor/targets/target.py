"""A target is all that differs between places: how programs are compiled for one, and how they run there."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, NamedTuple, Protocol

from ...ir.core.builder import Program
from ...ir.core.definition import OpDefinition
from ...ir.core.locations import Location
from ...ir.core.operations import Operation, Value
from ...ir.dialects import cinn_runtime
from ...ir.dialects.error_bounds import Summation
from ...ir.errors import CompilerError
from ...ir.pass_manager import Pass
from ...kernels.jit.variants import JitKernel, Request, compile_all, distinct_requests, usual_request
from ..plan.block_plan import BlockPlan
from ..plan.instructions import Instruction, RegisterNumbers
from .frame import Frame, FrameLayout, Step
from .kernel_step import KernelRun


class Backend(Protocol):
    """A folder of `kernels/jit`."""

    def compile_variants(self, requests: Sequence[Request]) -> Sequence[Any]: ...

    def source_file(self, requests: Sequence[Request]) -> str: ...


class OwnPasses(NamedTuple):
    before_folding: Sequence[Pass] = ()  # on primitives
    on_weights: Sequence[Pass] = ()  # once constants are folded; what they add is folded too
    on_fusions: Sequence[Pass] = ()  # once their layouts are chosen


class Target(ABC):
    """It holds no state, and needs its hardware only for `open` and for what runs."""

    kind: ClassVar[str]  # its place, less any number
    language: ClassVar[str]  # of the source that its back end writes
    gpus: ClassVar[int]  # that one executor takes up
    summation: ClassVar[Summation]
    pads_are_free: ClassVar[bool]  # whether testing an index at each read costs less than storing a padded copy
    binds_weights: ClassVar[bool] = False  # whether its kernels find their weights by themselves, not in the frame

    def __init__(self, place: str) -> None:
        self.place = place

    # Compiling

    @abstractmethod
    def own_passes(self) -> OwnPasses: ...

    def keeps_whole(self, op: Operation) -> bool:
        """Whether the op is faster on its library kernel than decomposed and fused."""
        return False

    @abstractmethod
    def has_kernel(self, definition: OpDefinition) -> bool:
        """Whether the op's library kernel can run here."""

    @abstractmethod
    def backend(self) -> Backend: ...

    def compile(self, fusions: Sequence[Operation]) -> list[JitKernel[Any]]:
        return compile_all(fusions, self.backend().compile_variants) if fusions else []

    def source_of(self, kernel_program: Program) -> str:
        """The code of all its fused kernels, as one file."""
        kernels = kernel_program.ops_named(cinn_runtime.jit_kernel.name)
        return self.backend().source_file(distinct_requests(list(map(usual_request, kernels))))

    # Running

    @abstractmethod
    def open(self) -> Any:
        """The module whose arrays live here: NumPy or CuPy. Raises if the hardware is missing."""

    @abstractmethod
    def working(self, location: Location | None = None) -> AbstractContextManager[Any]:
        """The context in which to call that module."""

    @abstractmethod
    def adopt(self, array: Any) -> Any:
        """The array, or a finished copy if it is elsewhere."""

    @abstractmethod
    def frame_maker(self, layout: FrameLayout) -> Callable[[], Frame]: ...

    @abstractmethod
    def kernel_step(self, run: KernelRun) -> Step: ...

    def follows_natively(self, op: Operation) -> bool:
        """Whether this op is a loop that runs to its end with no return to Python."""
        return False

    def loop_step(self, run: KernelRun, stepwise: Step) -> Step:
        """The step for a loop that it `follows_natively`. `stepwise` is the same loop as Python follows it."""
        return stepwise

    def copy_step(self, instruction: Instruction, plan: BlockPlan, registers: RegisterNumbers) -> Step:
        raise CompilerError(f"nothing is copied to or from {self.place}, but the program has a {instruction.name}")

    def steps_before_reading(self, values: Iterable[Value], registers: RegisterNumbers) -> list[Step]:
        """The steps that wait for any of these values which may still be on their way."""
        return []
