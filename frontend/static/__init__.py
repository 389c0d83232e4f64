"""`to_static`: traces a Python function to a program, compiles it, and keeps the result for later calls."""

from .. import numpy as numpy  # says how to trace NumPy
from .function import StaticFunction, to_static
from .spec import InputSpec

__all__ = ["InputSpec", "StaticFunction", "to_static"]
