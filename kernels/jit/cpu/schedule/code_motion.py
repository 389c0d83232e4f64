"""Decides in which loop, and in what order, the nodes of a nest are computed.

A node is computed in the outermost loop that gives all its variables a value.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from .....ir.dims import Symbol
from ...loops.nodes import Choose, Node, Reduce, Store
from ...loops.traversal import unguarded, walk

IsBound = Callable[[Iterable[Symbol]], bool]  # whether the loops so far give all these variables a value


def movable(roots: Iterable[Node], is_bound: IsBound) -> list[Node]:
    """The nodes that may be computed ahead of the loops that use them.

    Reductions may share their variables. Within one, such a variable is not the one that is bound outside.
    """

    def enters(node: Node) -> bool:
        is_shadowing = isinstance(node, Reduce) and any(is_bound([loop]) for loop in node.loops)
        return not is_shadowing and not isinstance(node, Choose)

    return walk(roots, enters)


def reductions_and_others(nodes: Iterable[Node], is_bound: IsBound) -> tuple[list[Reduce], Sequence[Node]]:
    """The nodes that can be computed now. Reductions go first, since they need the registers, and stores last."""
    ready = [node for node in nodes if is_bound(node.free)]
    others = sorted((node for node in ready if not isinstance(node, Reduce)), key=lambda node: isinstance(node, Store))
    return [node for node in ready if isinstance(node, Reduce)], others


def sharing_loops(pending: Sequence[Reduce]) -> list[list[Reduce]]:
    """The reductions that read none of the others, in sets that can each run in one loop."""
    alike: dict[object, list[Reduce]] = defaultdict(list)
    for node in pending:
        if set(pending).isdisjoint(unguarded(node.operands)):
            alike[node.loops, node.dims, node.lanes].append(node)
    return list(alike.values())
