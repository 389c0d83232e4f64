"""Symbolic integers, for the sizes of tensors and for the indices of loops alike.

A `Dim` is a Python int or an `Expr`, and takes `+ - * // %` either way. Expressions are canonical, so `==` means
"proved equal", and `!=` means only "not proved equal".
"""

from .bounds import at_most, is_nonnegative
from .constraint import Constraint
from .division import FloorDivision, ceil_divide
from .estimation import estimate
from .extrema import Broadcast, broadcast, clamp, maximum, minimum, select
from .polynomial import Atom, Dim, Expr, Symbol, atoms_in, evaluate, loop_variables, substitute, symbols_in

__all__ = [
    "Atom",
    "Broadcast",
    "Constraint",
    "Dim",
    "Expr",
    "FloorDivision",
    "Symbol",
    "at_most",
    "atoms_in",
    "broadcast",
    "ceil_divide",
    "clamp",
    "estimate",
    "evaluate",
    "is_nonnegative",
    "loop_variables",
    "maximum",
    "minimum",
    "select",
    "substitute",
    "symbols_in",
]
