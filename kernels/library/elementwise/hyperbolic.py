"""Hyperbolic functions and their inverses."""

from ..maths import real_functions

real_functions(sinh="sinh", cosh="cosh", asinh="arcsinh", acosh="arccosh", atanh="arctanh")
