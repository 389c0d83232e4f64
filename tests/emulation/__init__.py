"""An emulated GPU behind a stand-in for the `cupy` module. What runs on it has not run on a GPU.

`device` runs streams out of step and finds races, `memory` has the pools, and `arrays`, `routines` and `cuda` offer a
part of CuPy 14's interface, with its restrictions.
"""

import contextlib
import functools
import sys
from types import ModuleType

from . import arrays, cuda, device, elements, host_cuda_api, memory, routines
from .device import Misuse, Race, counting

__all__ = ["Misuse", "Race", "counting", "installed", "stand_in"]


def _module(name, **contents):
    module = ModuleType(name)
    vars(module).update(contents)
    return module


def _offered(source):
    return {name: getattr(source, name) for name in source.__all__}


@functools.cache
def stand_in():
    tricks = _module("cupy.lib.stride_tricks", as_strided=routines.as_strided)
    cupy = _module("cupy", ndarray=arrays.ndarray, **routines.OFFERED)
    cupy.fft = _module("cupy.fft", **routines.TRANSFORMS)
    cupy.lib = _module("cupy.lib", stride_tricks=tricks)
    cupy.cuda = _module("cupy.cuda", **_offered(cuda), **_offered(memory))
    cupy.cuda.runtime = _module("cupy.cuda.runtime", **cuda.RUNTIME)
    cupy.cuda.memory = _module("cupy.cuda.memory", OutOfMemoryError=memory.OutOfMemoryError, alloc=memory.alloc)
    host_cuda_api.install(cupy)
    return cupy


def _special_functions():
    return _module("cupyx.scipy.special", erf=functools.partial(arrays.compute, elements.erf))


STAND_INS = {"cupy": stand_in, "cupyx.scipy.special": _special_functions}


@contextlib.contextmanager
def installed():
    """Within the block, `import cupy` gives the stand-in."""
    previous = {name: sys.modules.get(name) for name in STAND_INS}
    sys.modules.update({name: make() for name, make in STAND_INS.items()})
    try:
        yield stand_in()
    finally:
        for name, module in previous.items():
            del sys.modules[name]
            if module is not None:
                sys.modules[name] = module
        device.drain()
