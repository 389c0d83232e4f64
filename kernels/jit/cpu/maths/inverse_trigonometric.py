"""atan and atan2 in float32, folded into the first octant."""

from __future__ import annotations

import math

from ..assembly import Register, fma, intrinsic, select
from .arithmetic import has_sign_bit, polynomial

# atan t = t + t^3 P(t^2), degree 17 in all, on [0, 1]: error 1.7e-8.
_ATAN = (-0.33333153, 0.19993769, -0.14211024, 0.10665893, -0.075519934, 0.043209426, -0.01636652, 0.0029203598)


def atan(x: Register) -> Register:
    return intrinsic("copysign", _first_quadrant(abs(x), x.like(1)), x)


def atan2(y: Register, x: Register) -> Register:
    rise, run = abs(y), abs(x)
    # Two zeros or two infinities have no quotient, but C gives them an angle.
    tie = select(rise.equal(0), rise, math.pi / 4)
    angle = select(rise.equal(run), tie, _first_quadrant(rise, run))
    return intrinsic("copysign", select(has_sign_bit(x), math.pi - angle, angle), y)


def _first_quadrant(rise: Register, run: Register) -> Register:
    is_steep = rise > run
    slope = select(is_steep, run, rise) / select(is_steep, rise, run)
    square = slope * slope
    angle = fma(slope * square, polynomial(square, _ATAN), slope)
    return select(is_steep, math.pi / 2 - angle, angle)
