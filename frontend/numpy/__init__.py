"""NumPy's functions in terms of our ops, with NumPy's element types. Importing this fills the table of rules."""

from . import elements, indexing, joining, linalg, reductions, searching, shapes, ufuncs

__all__ = ["elements", "indexing", "joining", "linalg", "reductions", "searching", "shapes", "ufuncs"]
