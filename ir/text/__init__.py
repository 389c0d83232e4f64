"""A program as text, and back."""

from .parser import parse
from .printer import to_text

__all__ = ["parse", "to_text"]
