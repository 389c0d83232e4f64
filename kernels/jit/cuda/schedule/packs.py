"""Which accesses can move several elements at once. Every buffer starts on a boundary of 16 bytes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from .....ir.analysis.indices import extent_of, trip_count
from .....ir.dims import Dim, Symbol, loop_variables, substitute
from .....ir.dims.polynomial import terms_of, total
from ...loops.analysis import accesses
from ...loops.nodes import Load, Node, Store

PACK_BYTES = 16
_MOST_LANE_BYTES = 32  # of the widest type that a thread takes side by side


def traffic(access: Load | Store) -> int:
    """An estimate of the bytes that it moves."""
    return trip_count(access.free) * access.dtype.itemsize


def alignment_needs(offset: Dim, count: int) -> list[Dim] | None:
    """Dims of the parameters that make `offset` a multiple of `count` if each is one. None if that is unlikely."""
    coefficients = defaultdict(list)
    for monomial, coefficient in terms_of(offset).items():
        if coefficient % count:
            varying = tuple(atom for atom in monomial if loop_variables([atom.dim]))
            coefficients[varying].append((tuple(atom for atom in monomial if atom not in varying), coefficient))
    needs = list(map(total, coefficients.values()))
    return None if any(() in terms_of(need) for need in needs) else needs


def lanes_along(loop: Symbol, roots: Sequence[Node]) -> int:
    """How many trips of `loop` a thread takes together: enough to fill a pack of the busiest access."""
    moving = [access for access in accesses(roots) if loop in access.free]
    if not moving:
        return 1
    busiest = max(moving, key=lambda access: (traffic(access), isinstance(access, Store)))
    widest = max(access.dtype.itemsize for access in moving)
    lanes = min(PACK_BYTES // busiest.dtype.itemsize, _MOST_LANE_BYTES // widest)
    while lanes > 1 and packing_needs(busiest.dims[0], loop, lanes) is None:
        lanes //= 2
    return lanes


def packing_needs(offset: Dim, loop: Symbol, lanes: int) -> list[Dim] | None:
    """Dims that must be multiples of `lanes` for so many trips of `loop` to reach one pack. None if they never do."""
    if (of_extent := alignment_needs(extent_of(loop), lanes)) is None:
        return None
    pack = Symbol("pack", extent=extent_of(loop) // lanes)
    first, *others = (substitute(offset, {loop: pack.dim * lanes + lane}) for lane in range(lanes))
    is_run = all(other - first == lane for lane, other in enumerate(others, 1))
    of_offset = alignment_needs(first, lanes) if is_run else None
    return None if of_offset is None else of_extent + of_offset
