"""The CPU target: schedules, LLVM code, vector maths and the thread pool."""

from .backend import compile_variants, source_file
from .runtime.image import Variant
from .runtime.tape import Address, NativeFrame, Tape

__all__ = ["Address", "NativeFrame", "Tape", "Variant", "compile_variants", "source_file"]
