"""From a source file to functions on a device, by NVRTC.

CuPy's `RawModule` is passed by, since it compiles with `-ftz=true`, which would turn denormal numbers into zeros.
"""

from __future__ import annotations

import weakref
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .....ir.errors import CompilerError, DeviceError
from .....ir.forking import Lock
from .....ir.operating_system import usable_cores
from .....scope.device import load_cupy
from ...cache import cached
from ..codegen.prelude import PRELUDE
from ..codegen.renderer import NAME
from ..codegen.template import TEMPLATE

_OPTIONS = ("--std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true")


class SourceFile:
    """One source file. Few programs ever need 64-bit indices, so it is compiled with those only when one does."""

    def __init__(self, template: str = "") -> None:
        self._template = template
        self._names: dict[str, str] = {}  # of each distinct function, by its text
        self._lock = Lock()
        self._images: dict[tuple[int, bool], bytes] = {}
        self._modules: dict[tuple[int, bool], Any] = {}
        self._functions: dict[tuple[str, int, bool], Any] = {}

    def add(self, text: str) -> str:
        """The name of a rendered function. All are added before any is asked for."""
        return self._names.setdefault(text, f"kernel{len(self._names)}")

    @property
    def source(self) -> str:
        functions = (text.replace(NAME, name) for text, name in self._names.items())
        return "\n".join([PRELUDE + self._template, *functions])

    def is_compiled(self, architecture: int, is_wide: bool) -> bool:
        return (architecture, is_wide) in self._images

    def image(self, architecture: int, is_wide: bool) -> bytes:
        with self._lock:
            if not self.is_compiled(architecture, is_wide):
                self._images[architecture, is_wide] = compile_source(self.source, architecture, is_wide=is_wide)
            return self._images[architecture, is_wide]

    def function(self, name: str, device: Any, shared_bytes: int, *, is_wide: bool) -> Any:
        """A `cupy.cuda.Function`, which may be launched with so much shared memory."""
        key = (name, device.id, is_wide)
        if key not in self._functions:
            with self._lock, device:
                function, driver = self._module(device, is_wide).get_function(name), load_cupy().cuda.driver
                driver.funcSetAttribute(
                    function.ptr, driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes
                )
                self._functions[key] = function
        return self._functions[key]

    def _module(self, device: Any, is_wide: bool) -> Any:
        if (device.id, is_wide) not in self._modules:
            image, module = self.image(int(device.compute_capability), is_wide), load_cupy().cuda.Module()
            try:
                module.load(image)
            except RuntimeError as error:
                raise DeviceError(f"the driver did not load the compiled kernels: {error}") from error
            self._modules[device.id, is_wide] = module
        return self._modules[device.id, is_wide]


_OF_PRODUCTS: weakref.WeakValueDictionary[str, SourceFile] = weakref.WeakValueDictionary()


def file_of_product(text: str, template: str = TEMPLATE) -> SourceFile:
    """A file for this function alone, so that it is compiled only if it is launched, and cached for any program."""
    return _OF_PRODUCTS.setdefault(text, SourceFile(template))


def compile_together(files: Collection[tuple[SourceFile, bool]], architecture: int) -> None:
    """Each comes with whether its indices are wide. NVRTC releases the GIL, so threads compile side by side."""
    if missing := [(file, is_wide) for file, is_wide in files if not file.is_compiled(architecture, is_wide)]:
        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(lambda each: each[0].image(architecture, each[1]), missing))


def compile_source(source: str, architecture: int, *, is_wide: bool) -> bytes:
    """A cubin, or for a card that NVRTC does not know, PTX for the driver to finish."""
    nvrtc = load_cupy().cuda.nvrtc
    try:
        version, known = nvrtc.getVersion(), nvrtc.getSupportedArchs()
    except (RuntimeError, OSError) as error:
        advice = 'piragua\'s "cuda12" and "cuda13" extras install it'
        raise DeviceError(f"compiling for a GPU needs NVRTC, which cannot be loaded ({error}); {advice}") from None
    if architecture < min(known):
        raise DeviceError(f"NVRTC {version[0]}.{version[1]} compiles for sm_{min(known)} and up, not sm_{architecture}")
    nearest = max(each for each in known if each <= architecture)
    target = f"sm_{nearest}" if nearest == architecture else f"compute_{nearest}"
    options = (*_OPTIONS, f"--gpu-architecture={target}", *([] if is_wide else ["-DINDEX=int"]))

    def produce() -> bytes:
        program = nvrtc.createProgram(source, "piragua.cu", (), ())
        try:
            nvrtc.compileProgram(program, options)
            return nvrtc.getCUBIN(program) if nearest == architecture else nvrtc.getPTX(program)
        except nvrtc.NVRTCError as error:
            raise CompilerError(f"NVRTC refused our source ({error}):\n{nvrtc.getProgramLog(program)}") from None
        finally:
            nvrtc.destroyProgram(program)

    return cached(repr(("NVRTC", version, options, source)), produce)
