"""The JIT: a fusion becomes loop IR, and a target schedules and renders that."""

from .cpu.image import Variant
from .cpu.tape import Address, NativeFrame, Tape
from .kernel import JitKernel, compile_all

__all__ = ["Address", "JitKernel", "NativeFrame", "Tape", "Variant", "compile_all"]
