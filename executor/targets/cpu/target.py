"""The host's processor. LLVM is loaded only for a program that needs it."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ....ir.core.definition import OpDefinition
from ....ir.core.locations import Location
from ....ir.core.operations import Operation
from ....ir.dialects.error_bounds import Summation
from ....ir.forking import no_fork
from ....scope.buffers import in_native_order
from ....scope.device import to_host
from ..frame import Frame, FrameLayout, Step
from ..kernel_step import KernelRun
from ..target import Backend, OwnPasses, Target
from .frame import CpuFrame
from .native_ops import changes_sizes, is_native_loop


class CpuTarget(Target):
    kind, language, gpus = "cpu", "llvm", 0
    binds_weights = True
    summation = Summation(512, shares_taps=True)  # a long sum is cut into blocks of 384 terms at most
    pads_are_free = False

    def own_passes(self) -> OwnPasses:
        with no_fork:
            from .passes import PASSES  # a start from the cache imports no pass

        return PASSES

    def has_kernel(self, definition: OpDefinition) -> bool:
        return True

    def backend(self) -> Backend:
        with no_fork:
            from ....kernels.jit.cpu import backend

        return backend

    def open(self) -> Any:
        return np

    def working(self, location: Location | None = None) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()

    def adopt(self, array: Any) -> np.ndarray:
        return in_native_order(to_host(array))

    def frame_maker(self, layout: FrameLayout) -> Callable[[], Frame]:
        return functools.partial(CpuFrame, layout)

    def kernel_step(self, run: KernelRun) -> Step:
        with no_fork:
            from .tape_step import TapeStep

        return TapeStep(run)

    def follows_natively(self, op: Operation) -> bool:
        return is_native_loop(op)

    def loop_step(self, run: KernelRun, stepwise: Step) -> Step:
        with no_fork:
            from .changing_step import ChangingLoopStep
            from .loop_step import LoopStep

        return (ChangingLoopStep if changes_sizes(run.waves[0][0].op) else LoopStep)(run, stepwise)
