"""Makes every op a kernel on a place, and gives every tensor type its place."""

from __future__ import annotations

from ..core import Block, Operation, Program
from ..definition import Trait
from ..dialects import builtin, pd_kernel


def place_ops(program: Program, place: str) -> None:
    """All on the executor's place, whatever an op's own `place` attribute says."""
    _place_block(program.block, place)


def _place_block(block: Block, place: str) -> None:
    for value in block.arguments:
        value.type = value.type.on(place)
    for op in block.ops:
        for value in op.results:
            value.type = value.type.on(place)
        for region in op.regions if not op.has(Trait.ISOLATED) else ():
            _place_block(region, place)
        if _runs_a_library_kernel(op):
            op.attributes = {"op": op.name, "place": place, "attributes": op.attributes}
            op.definition = pd_kernel.call_in_order if op.has(Trait.EFFECT) else pd_kernel.call
            op.arguments = (op.arguments,)


def _runs_a_library_kernel(op: Operation) -> bool:
    handled_elsewhere = (builtin.get_variable, builtin.set_variable, pd_kernel.call, pd_kernel.call_in_order)
    return not op.regions and not op.has(Trait.INTERFACE) and op.definition not in handled_elsewhere
