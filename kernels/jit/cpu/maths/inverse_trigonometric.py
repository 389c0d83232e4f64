"""atan and atan2, folded into the first octant."""

from __future__ import annotations

import math

from ..llvm_builder import F32, F64, Register, fma, intrinsic, select
from .arithmetic import has_sign_bit, polynomial

# atan t = t + t^3 P(t^2), on [0, 1].
_ATAN = {
    # Degree 17 in all: error 1.7e-8.
    F32: (-0.33333153, 0.19993769, -0.14211024, 0.10665893, -0.075519934, 0.043209426, -0.01636652, 0.0029203598),
    # Degree 39 in all: error 2.8e-17.
    F64: (
        -0.3333333333333186,
        0.19999999999755144,
        -0.14285714271338942,
        0.11111110678825054,
        -0.09090901236254559,
        0.0769221293686119,
        -0.06665860394054716,
        0.058773078708056224,
        -0.052392331907922446,
        0.04673949683997983,
        -0.04092637497445629,
        0.03406778577613514,
        -0.025826750247535488,
        0.016977978954467808,
        -0.009184511121570996,
        0.003855946988617117,
        -0.0011640611080035782,
        0.00022301999514728386,
        -2.0258310079409498e-05,
    ),
}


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
    angle = fma(slope * square, polynomial(square, _ATAN[slope.dtype]), slope)
    return select(is_steep, math.pi / 2 - angle, angle)
