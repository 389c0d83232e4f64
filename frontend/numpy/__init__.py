"""NumPy's functions in terms of our ops, with NumPy's element types. Importing this fills the table of rules."""

from . import creation, elements, indexing, joining, linalg, reductions, scalars, searching, shapes, statistics, ufuncs

__all__ = [
    "creation",
    "elements",
    "indexing",
    "joining",
    "linalg",
    "reductions",
    "scalars",
    "searching",
    "shapes",
    "statistics",
    "ufuncs",
]
