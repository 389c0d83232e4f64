"""Spells addresses so that LLVM has little to think about.

Its strength reduction tries out many ways to group the terms of every address in a loop. With all the terms in sight,
that takes twice as long as the rest of code generation. So those that the loop does not change are added up before it,
into two opaque numbers: what the enclosing loop contributes, and what is older. With one number for both, short loops
would spend more on being entered.
"""

from __future__ import annotations

import numpy as np

from .....ir.dims import Dim, atoms_in
from .....ir.dims.polynomial import Monomial, terms_of, total
from ..llvm_builder import Register
from .context import Context


def address(base: Register, offset: Dim, dtype: np.dtype, context: Context) -> Register:
    """`offset` is resolved, and counts elements of `dtype`."""
    loops = context.function.loops
    if base.is_on_stack or context.varies(offset):  # what is on the stack must stay in sight, to become registers
        return base.offset(context.compute(offset), dtype)
    depths = {monomial: _depth(monomial, context) for monomial in terms_of(offset) if monomial}
    for group in (range(len(loops) - 1), range(len(loops) - 1, len(loops))):
        if terms := [term for term in terms_of(offset).items() if depths.get(term[0]) in group]:
            part, loop = total(terms), loops[max(depths[monomial] for monomial, _ in terms)]
            key = part, *(context.integers[atom].text for atom in atoms_in(part))  # a variable may be bound again
            if key not in loop.invariants:
                with context.function.before(loop):
                    loop.invariants[key] = context.compute(part).opaque()
            base, offset = base.offset(loop.invariants[key], dtype), offset - part
    return base.offset(context.compute(offset), dtype)


def _depth(monomial: Monomial, context: Context) -> int:
    """How many of the open loops it has to be inside."""
    known = context.integers
    return max(known[atom].depth if atom in known else len(context.function.loops) for atom in monomial)
