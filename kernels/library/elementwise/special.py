"""Special functions, which NumPy lacks. They are computed in float64."""

from __future__ import annotations

import math
import statistics

from ..maths import as_real, erf
from ..registry import Array, ArrayModule, host_only, kernel

_STIRLING_FROM = 10  # from here on, the series below is good to float64's last digit
_STIRLING_SERIES = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)


def _log_gamma_of_positive(xp: ArrayModule, x: Array) -> Array:
    """A small argument is first raised, by Γ(x + 1) = x Γ(x)."""
    is_small = x < _STIRLING_FROM
    factors = xp.where(is_small, math.prod(x + step for step in range(_STIRLING_FROM)), 1)
    raised, series = xp.where(is_small, x + _STIRLING_FROM, x), 0.0
    for coefficient in reversed(_STIRLING_SERIES):
        series = series / raised / raised + coefficient
    total = (raised - 0.5) * (xp.log(raised) - 1) + (math.log(math.tau) - 1) / 2 + series / raised
    return xp.where((x == 1) | (x == 2), 0, total - xp.log(factors))


@kernel("lgamma", "gammaln")
def lgamma(xp: ArrayModule, x: Array) -> Array:
    """A negative argument is reflected: Γ(x) Γ(1 - x) = π / sin(πx)."""
    wide = x.astype(xp.float64)
    positive = _log_gamma_of_positive(xp, xp.where(wide < 0, 1 - wide, wide))
    reflected = math.log(math.pi) - xp.log(xp.abs(xp.sin(math.pi * (wide - xp.rint(wide))))) - positive
    is_infinite = xp.isinf(wide) | (wide == 0)
    return xp.where(is_infinite, math.inf, xp.where(wide < 0, reflected, positive)).astype(as_real(xp, x).dtype)


@kernel()
@host_only
def erfinv(xp: ArrayModule, x: Array) -> Array:
    """The normal distribution's quantile of the tail. Near zero that loses digits, which a Newton step wins back."""
    size = xp.abs(x.astype(xp.float64))
    quantile = xp.vectorize(statistics.NormalDist(0, math.sqrt(0.5)).inv_cdf, [float])
    root = -quantile(xp.where(size < 1, (1 - size) / 2, 0.5))
    refined = root - (erf(xp, root) - size) * xp.exp(root * root) * (math.sqrt(math.pi) / 2)
    root = xp.select([size < 0.5, size < 1, size == 1], [refined, root, math.inf], math.nan)
    return xp.copysign(root, x).astype(as_real(xp, x).dtype)
