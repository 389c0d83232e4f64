"""Einstein summation."""

from __future__ import annotations

from collections.abc import Sequence

from ....ir.dialects.pd_op.linalg.einsum import spelled_out
from ..registry import Array, ArrayModule, kernel


@kernel()
def einsum(xp: ArrayModule, xs: Sequence[Array], *, equation: str) -> Array:
    terms, result = spelled_out(equation, [x.ndim for x in xs])
    return xp.einsum(f"{','.join(terms)}->{result}", *xs, optimize=True).astype(xs[0].dtype, copy=False)
