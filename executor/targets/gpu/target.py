"""An NVIDIA GPU, through CuPy. Compiling for one needs neither."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any

from ....ir import dims
from ....ir.core.definition import OpDefinition
from ....ir.core.locations import Location
from ....ir.core.operations import Operation, Value
from ....ir.dialects import pd_kernel
from ....ir.dialects.error_bounds import Summation
from ....ir.dialects.pd_op.index.scatter import index_add, put_along_axis, scatter, scatter_nd_add
from ....ir.dialects.pd_op.nn.recurrent import rnn
from ....ir.dialects.pd_op.reduce.scans import cumsum
from ....ir.dialects.pd_op.structure.interface import data
from ....ir.dialects.pd_op.vision.regions import roi_align
from ....ir.passes.canonicalize.cleanup import drop_dead_ops
from ....ir.passes.decompose.filters import transpose_filters
from ....ir.passes.decompose.widening import narrow_contractions
from ....ir.passes.fuse.scatters import leave_scatters_to_the_library
from ....kernels.jit.cuda import backend as cuda_backend
from ....kernels.jit.cuda.schedule.tilings import LONGEST_CHAIN
from ....kernels.library.registry import runs_on_cupy
from ....scope.buffers import in_native_order
from ....scope.device import current_stream, is_on, load_cupy, open_device, to_device, to_host, working_on
from ...plan.block_plan import BlockPlan
from ...plan.instructions import Instruction, RegisterNumbers
from ..frame import Frame, FrameLayout, Step
from ..kernel_step import KernelRun
from ..target import Backend, OwnPasses, Target
from .cublas import goes_to_cublas
from .frame import GpuFrame
from .graph_step import GraphStep
from .transfers import Await, Copy

_ARRIVING = (data, pd_kernel.memcpy_h2d, pd_kernel.memcpy_d2h)
_SCATTERS = (scatter, scatter_nd_add, index_add, put_along_axis)
_LONGEST_SCAN_IN_A_BLOCK, _ENOUGH_SCANS = 1 << 14, 64


class GpuTarget(Target):
    kind, language, gpus = "gpu", "cuda", 1
    summation = Summation(LONGEST_CHAIN)
    pads_are_free = True

    def own_passes(self) -> OwnPasses:
        return OwnPasses((leave_scatters_to_the_library, narrow_contractions, drop_dead_ops), (transpose_filters,))

    def keeps_whole(self, op: Operation) -> bool:
        """Threads cannot scatter in order. An op gains from becoming a loop of kernels only if that is native."""
        return op.definition in (rnn, roi_align, *_SCATTERS) or goes_to_cublas(op) or _scans_few_long_rows(op)

    def has_kernel(self, definition: OpDefinition) -> bool:
        return runs_on_cupy(definition)

    def backend(self) -> Backend:
        return cuda_backend

    def open(self) -> Any:
        open_device(self.place)
        return load_cupy()

    def working(self, location: Location | None = None) -> AbstractContextManager[None]:
        return working_on(open_device(self.place), location)

    def adopt(self, array: Any) -> Any:
        return (
            array if is_on(array, self.place) else to_device(in_native_order(to_host(array)), open_device(self.place))
        )

    def frame_maker(self, layout: FrameLayout) -> Callable[[], Frame]:
        device = open_device(self.place)
        return functools.partial(GpuFrame, layout, self.place, device, current_stream(device))

    def kernel_step(self, run: KernelRun) -> Step:
        return GraphStep(run, open_device(self.place))

    def copy_step(self, instruction: Instruction, plan: BlockPlan, registers: RegisterNumbers) -> Step:
        op, frees = instruction.op, map(registers.__getitem__, instruction.frees)
        is_upload, is_for_fetch = op.definition is pd_kernel.memcpy_h2d, op.result in plan.only_fetched
        return Copy(registers[op.input], registers[op.result], frees, to_device=is_upload, is_for_fetch=is_for_fetch)

    def steps_before_reading(self, values: Iterable[Value], registers: RegisterNumbers) -> list[Step]:
        arriving = [each for each in dict.fromkeys(values) if each.producer and each.producer.definition in _ARRIVING]
        return [Await(map(registers.__getitem__, arriving))] if arriving else []


def _scans_few_long_rows(op: Operation) -> bool:
    """Our kernels give each row of a scan to one block, where CuPy's spread a row over the card."""
    if op.definition is not cumsum or not op.input.rank:
        return False
    length = op.input.tensor.size if op["flatten"] else op.input.shape[op["axis"]]
    is_short = dims.at_most(length, _LONGEST_SCAN_IN_A_BLOCK)
    return not is_short and dims.estimate(op.input.tensor.size) < _ENOUGH_SCANS * dims.estimate(length)
