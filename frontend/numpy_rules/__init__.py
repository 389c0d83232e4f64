"""NumPy's functions in terms of our ops, with NumPy's element types. Importing this fills the table of rules."""

from . import assembly, elements, indexing, linalg, reductions, searching, shapes, ufuncs

__all__ = ["assembly", "elements", "indexing", "linalg", "reductions", "searching", "shapes", "ufuncs"]
