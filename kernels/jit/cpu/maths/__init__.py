"""Transcendental functions, emitted inline for float32 and float64 registers of any width.

exp and log are within 2 ULP of the true value and the others within 4, for every input, whether or not the target fuses
`fma`. NaN, infinities and signed zeros give what C gives.

In float32, exp, tanh and erf spend nearly all of that margin on speed. A sample can miss their worst inputs, so after
changing one, sweep every float32 in its range, with and without fused multiply-adds. float64 cannot be swept, so its
polynomials leave nearly all of the margin to rounding.
"""

from __future__ import annotations

from collections.abc import Callable

from ..llvm_builder import Register
from .exponential import exp, expm1
from .inverse_trigonometric import atan, atan2
from .logarithm import log, log1p
from .power import power
from .saturating import erf, tanh
from .trigonometric import cos, sin, tan

FUNCTIONS: dict[str, Callable[..., Register]] = {
    "exp": exp,
    "expm1": expm1,
    "log": log,
    "log1p": log1p,
    "tanh": tanh,
    "erf": erf,
    "sin": sin,
    "cos": cos,
    "tan": tan,
    "pow": power,
    "atan": atan,
    "atan2": atan2,
}
