"""The dependency graph. Any topological order of it gives the same results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ...ir.forking import no_fork
from .instructions import Instruction

if TYPE_CHECKING:
    import networkx as nx

Edge = tuple[Instruction, Instruction, str]  # the earlier, the later, and why


def must_keep_order(earlier: Instruction, later: Instruction) -> bool:
    shares_a_name = bool(earlier.writes & (later.reads | later.writes) or earlier.reads & later.writes)
    return shares_a_name or (earlier.is_effect and later.is_effect)


def dependency_graph(instructions: Sequence[Instruction]) -> nx.DiGraph:
    """`instructions` come in an order that is right. Each edge has its `kind`, and none is implied by the others."""
    with no_fork:
        import networkx as nx  # it takes longer to import than a model takes to start from the cache

    graph = nx.DiGraph()
    graph.add_nodes_from(instructions)
    graph.add_edges_from((earlier, later, {"kind": kind}) for earlier, later, kind in dependencies(instructions))
    return graph


def dependencies(instructions: Sequence[Instruction]) -> Iterator[Edge]:
    """The edges of that graph."""
    needs: dict[Instruction, dict[Instruction, str]] = {instruction: {} for instruction in instructions}
    for earlier, later, kind in _hazards(instructions):
        needs[later].setdefault(earlier, kind)
    return _transitive_reduction(needs)


def _hazards(instructions: Sequence[Instruction]) -> Iterator[Edge]:
    writer: dict[str, Instruction] = {}
    readers: dict[str, list[Instruction]] = defaultdict(list)
    last_effect = None
    for later in instructions:
        yield from ((writer[name], later, "read after write") for name in sorted(later.reads) if name in writer)
        for name in sorted(later.writes):
            yield from ((earlier, later, "write after read") for earlier in readers.pop(name, ()))
            if name in writer:
                yield writer[name], later, "write after write"
            writer[name] = later
        for name in later.reads - later.writes:
            readers[name].append(later)
        if later.is_effect:
            if last_effect:
                yield last_effect, later, "effect"
            last_effect = later


def _transitive_reduction(needs: dict[Instruction, dict[Instruction, str]]) -> Iterator[Edge]:
    """With ancestors as bit sets. NetworkX's own keeps sets of nodes, and takes minutes on 10,000 instructions."""
    position = {instruction: number for number, instruction in enumerate(needs)}
    ancestors: dict[Instruction, int] = {}
    for later, earlier_ones in needs.items():
        reached = 0
        for earlier in sorted(earlier_ones, key=position.__getitem__, reverse=True):
            if not reached >> position[earlier] & 1:
                reached |= ancestors[earlier] | 1 << position[earlier]
                yield earlier, later, earlier_ones[earlier]
        ancestors[later] = reached
