"""The intermediate representation: programs, how to build them, and their text."""

from . import dialects as dialects  # defines the ops
from .core.builder import Builder, Program
from .core.verifier import verify
from .text import parse

__all__ = ["Builder", "Program", "parse", "verify"]
