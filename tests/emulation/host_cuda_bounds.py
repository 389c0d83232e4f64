"""Tells the emulated kernels where each buffer ends. By itself the device knows only the arena that they share."""

from unittest import mock

from piragua.ir import dims
from piragua.kernels.jit.cuda.runtime.launching import CudaVariant

from . import host_cuda_api


def exact():
    """A context within which a kernel fails if it reads or writes past an operand or a result."""
    bind = CudaVariant.bind

    def bind_with_sizes(variant, evaluate, card):
        bound, values = bind(variant, evaluate, card), {n: evaluate(dim) for n, dim in variant.parameters.items()}
        buffers = {buffer for launch in bound.launches for buffer in launch.candidate.function.buffers}
        sizes = {
            each: dims.evaluate(each.size, values) * each.dtype.itemsize for each in buffers if each.role != "scratch"
        }
        launch = bound.launch

        def launch_with_sizes(inputs, outputs, *others):
            # An empty buffer may start where another does, and then the larger counts.
            in_order = sorted(sizes, key=sizes.get)
            known = {(outputs if each.role == "output" else inputs)[each.number]: sizes[each] for each in in_order}
            with mock.patch.dict(host_cuda_api.sizes, known):
                launch(inputs, outputs, *others)

        bound.launch = launch_with_sizes
        return bound

    return mock.patch.object(CudaVariant, "bind", bind_with_sizes)
