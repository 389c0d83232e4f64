"""From a source file to functions on a device, by NVRTC.

CuPy's `RawModule` is passed by, since it compiles with `-ftz=true`, which would turn denormal numbers into zeros.
"""

from __future__ import annotations

import threading
from typing import Any

from ....ir.errors import CompilerError, DeviceError
from ....scope.device import load_cupy
from ..cache import cached
from .prelude import PRELUDE
from .renderer import NAME

_OPTIONS = ("--std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true")


class Library:
    """One source file. Few programs ever need 64-bit indices, so it is compiled with those only when one does."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}  # of each distinct function, by its text
        self._lock = threading.Lock()
        self._images: dict[tuple[int, bool], bytes] = {}
        self._modules: dict[tuple[int, bool], Any] = {}
        self._functions: dict[tuple[str, int, bool], Any] = {}

    def add(self, text: str) -> str:
        """The name of a rendered function. All are added before any is asked for."""
        return self._names.setdefault(text, f"kernel{len(self._names)}")

    @property
    def source(self) -> str:
        return "\n".join([PRELUDE, *(text.replace(NAME, name) for text, name in self._names.items())])

    def function(self, name: str, device: Any, *, is_wide: bool) -> Any:
        """A `cupy.cuda.Function`."""
        key = (name, device.id, is_wide)
        if key not in self._functions:
            with self._lock, device:
                self._functions[key] = self._module(device, is_wide).get_function(name)
        return self._functions[key]

    def _module(self, device: Any, is_wide: bool) -> Any:
        if (device.id, is_wide) not in self._modules:
            architecture = int(device.compute_capability)
            if (architecture, is_wide) not in self._images:
                self._images[architecture, is_wide] = compile_source(self.source, architecture, is_wide=is_wide)
            module = load_cupy().cuda.Module()
            try:
                module.load(self._images[architecture, is_wide])
            except RuntimeError as error:
                raise DeviceError(f"the driver did not load the compiled kernels: {error}") from error
            self._modules[device.id, is_wide] = module
        return self._modules[device.id, is_wide]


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
