"""A program as text, and back."""

from .dim_parser import parse_dim
from .parser import parse
from .printer import to_text

__all__ = ["parse", "parse_dim", "to_text"]
