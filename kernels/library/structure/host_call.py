"""Calls of Python functions, for what `to_static` has no op for."""

from __future__ import annotations

from ....ir.dialects.builtin import HostFunction
from ..registry import Array, ArrayModule, host_only, keeps_halves, kernel


@kernel("builtin.host_call", "builtin.host_effect")
@host_only
@keeps_halves
def host_call(xp: ArrayModule, operands: tuple[Array, ...], *, function: HostFunction) -> list[Array]:
    return function.call(*operands)
