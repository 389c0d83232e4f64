"""Stand-ins for `cupy.cuda.nvrtc`, `Module` and `Function`, behind which kernels are compiled for the host."""

import functools
import json
from types import ModuleType, SimpleNamespace

import numpy as np

from . import cuda, device, host_cuda
from .device import Misuse

_ARCHITECTURES = (75, 80, 86, 89, 90)
_WORDS = ("i64", "long long")
_MOST_ARGUMENT_BYTES = 32764
_USUAL_SHARED_BYTES = 48 << 10
_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8

sizes = {}  # the bytes of the buffer at an address, if a test knows better than "up to the end of its allocation"


class NVRTCError(RuntimeError):
    pass


def createProgram(src, name, headers, include_names):
    return SimpleNamespace(source=src, log="", image=None)


def compileProgram(prog, options):
    """The host neither contracts products nor flushes denormals, so a GPU must be told not to."""
    if "--fmad=false" not in options or {"--ftz=true", "--use_fast_math"} & set(options):
        raise Misuse(f"with {options} a GPU would give other results than the host")
    try:
        library = host_cuda.compile_image(prog.source, [option for option in options if option.startswith("-D")])
    except host_cuda.CompileError as error:
        prog.log = str(error)
        raise NVRTCError("NVRTC_ERROR_COMPILATION (6)") from None
    prog.image = json.dumps(host_cuda.signatures(prog.source)).encode() + b"\n" + library


NVRTC = {
    "NVRTCError": NVRTCError,
    "createProgram": createProgram,
    "compileProgram": compileProgram,
    "destroyProgram": lambda prog: vars(prog).clear(),
    "getCUBIN": lambda prog: prog.image,
    "getPTX": lambda prog: prog.image,
    "getProgramLog": lambda prog: prog.log,
    "getSupportedArchs": lambda: _ARCHITECTURES,
    "getVersion": lambda: (0, host_cuda.version()),  # the disk cache must never take these images for NVRTC's
}


class Module:
    def load(self, cubin):
        device.refuse_in_capturing_thread("loading a module")
        description, _, library = cubin.partition(b"\n")
        signatures = {name: host_cuda.Signature(*fields) for name, fields in json.loads(description).items()}
        self._kernels, self._device_id = host_cuda.load_kernels(library, signatures), device.current.device_id

    def get_function(self, name):
        return Function(self, name)


class Function:
    def __init__(self, module, funcname):
        self.module, self._kernel = module, module._kernels[funcname]
        self.ptr, self.most_shared_bytes = self, _USUAL_SHARED_BYTES

    def __call__(self, grid, block, args, shared_mem=0, stream=None):
        if self.module._device_id != device.current.device_id:
            raise Misuse(f"a function of device {self.module._device_id} is launched on {device.current.device_id}")
        if not isinstance(grid, tuple) or not isinstance(block, tuple):
            raise TypeError("the grid and the block are tuples")
        if shared_mem > self.most_shared_bytes:
            raise Misuse(f"a function that may have {self.most_shared_bytes} bytes of shared memory gets {shared_mem}")
        grid, block, types = (*grid, 1, 1)[:3], (*block, 1, 1)[:3], self._kernel.signature.types
        self._kernel.check_launch(grid, block)
        _check_arguments(types, args)
        pointers = [(word, not type.startswith("const")) for word, type in zip(args, types, strict=True) if "*" in type]
        regions = [(address, _end_of(address), is_written) for address, is_written in pointers]
        reads, writes = ([start for start, stop, kind in regions if kind == w and stop > start] for w in (False, True))
        run = functools.partial(self._kernel.run, grid, block, args, regions, shared_mem)
        device.enqueue_kernel(run, reads, writes, stream)


def funcSetAttribute(func, attribute, value):
    if attribute != _MAX_DYNAMIC_SHARED_SIZE_BYTES or value > cuda.Device().attributes["MaxSharedMemoryPerBlockOptin"]:
        raise Misuse(f"attribute {attribute} of a function cannot be {value}")
    func.most_shared_bytes = value


def _check_arguments(types, args):
    """CuPy passes a Python int as 64 bits, whatever the kernel expects."""
    if len(args) != len(types) or 8 * len(args) > _MOST_ARGUMENT_BYTES:
        raise Misuse(f"{len(args)} arguments are passed to a kernel that takes {len(types)}")
    for argument, expected in zip(args, types, strict=True):
        if type(argument) not in (int, np.int64) or not ("*" in expected or expected in _WORDS):
            raise Misuse(f"{argument!r} is passed as {expected}")


def _end_of(address):
    block = device.block_at(address)
    return address + sizes[address] if address in sizes else block.address + block.size if block else address


def install(cupy):
    cupy.cuda.nvrtc = ModuleType("cupy.cuda.nvrtc")
    vars(cupy.cuda.nvrtc).update(NVRTC)
    cupy.cuda.Module, cupy.cuda.Function = Module, Function
    cupy.cuda.driver = SimpleNamespace(
        funcSetAttribute=funcSetAttribute,
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES=_MAX_DYNAMIC_SHARED_SIZE_BYTES,
    )
