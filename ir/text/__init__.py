"""A program as text, and back."""

from .parser import parse, parse_dim
from .printer import to_text

__all__ = ["parse", "parse_dim", "to_text"]
