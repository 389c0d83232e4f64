"""The CUDA target: schedules, CUDA C, and the way through NVRTC to a launch."""

from .backend import compile_variants, source_file
from .launching import Variant, decode_status

__all__ = ["Variant", "compile_variants", "decode_status", "source_file"]
