"""The intermediate representation: programs, how to build them, and their text."""

from . import dialects as dialects  # defines the ops
from .builder import Builder
from .core import Program
from .text import parse
from .verifier import verify

__all__ = ["Builder", "Program", "parse", "verify"]
