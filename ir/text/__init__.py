"""A program as text, and back. Programs print as this text, and pickle as it."""

import copyreg
from typing import Any

from ..core.builder import Program
from .dim_parser import parse_dim
from .parser import parse
from .printer import to_text

__all__ = ["parse", "parse_dim", "to_text"]


def _pickled(program: Program) -> tuple[Any, ...]:
    """The graph of a deep program would overflow pickle's stack."""
    return parse, (to_text(program, locations=True), dict(program.weights)), {"metadata": dict(program.metadata)}


Program.__str__ = lambda self: to_text(self)
copyreg.pickle(Program, _pickled)
