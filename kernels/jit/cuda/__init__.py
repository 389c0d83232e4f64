"""The CUDA target: schedules, CUDA C, and the way through NVRTC to a launch."""

from .backend import compile_variants, source_file
from .runtime.launching import Variant, card_of, decode_status, load_all

__all__ = ["Variant", "card_of", "compile_variants", "decode_status", "load_all", "source_file"]
