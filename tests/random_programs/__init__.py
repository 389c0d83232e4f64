"""Random whole programs with their feeds, and the properties that all of them must have.

An *exact* program holds small whole numbers and keeps them whole, so whatever order a kernel adds in, fused and eager
results must be equal. That leaves no tolerance for a wrong index to hide in. Any other program holds what its types
can, and is judged by `reference.py`.
"""

from .cases import Case, make_case
from .strategies import for_all, programs

__all__ = ["Case", "for_all", "make_case", "programs"]
