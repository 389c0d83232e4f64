"""A tensor cut into several along one axis."""

from __future__ import annotations

import itertools

from ....ir.core.attributes import Ints
from ....ir.dialects.pd_op.shape.split import section_sizes
from ..registry import Array, ArrayModule, keeps_halves, kernel


@kernel()
@keeps_halves
def split(xp: ArrayModule, x: Array, *, sections: Ints, axis: int) -> list[Array]:
    return xp.split(x, list(itertools.accumulate(section_sizes(x.shape[axis], sections)))[:-1], axis)


@kernel()
@keeps_halves
def split_with_num(xp: ArrayModule, x: Array, *, axis: int, num: int) -> list[Array]:
    return xp.split(x, num, axis)


@kernel("unbind", "unstack")
@keeps_halves
def unbind(xp: ArrayModule, x: Array, *, axis: int) -> list[Array]:
    return list(xp.moveaxis(x, axis, 0))
