"""Walks over graphs of nodes, and changed copies of them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ....ir.dims import Dim, Symbol, loop_variables, substitute
from .nodes import Choose, Node, Reduce


def walk(roots: Iterable[Node], enters: Callable[[Node], bool] = lambda node: True) -> list[Node]:
    """Each node once, operands first. The operands of a node that `enters` refuses are passed over."""
    return list(_visit(roots, enters, {}))


def _visit(nodes: Iterable[Node], enters: Callable[[Node], bool], seen: dict[Node, None]) -> dict[Node, None]:
    for node in nodes:
        if node not in seen:
            if node.operands and enters(node):
                _visit(node.operands, enters, seen)
            seen[node] = None
    return seen


def unguarded(roots: Iterable[Node]) -> list[Node]:
    """The nodes that are computed whatever the indices are, and so may be moved."""
    return walk(roots, lambda node: not isinstance(node, Choose))


def rewrite(roots: Iterable[Any], replace: Callable[[Node], Node | None]) -> tuple[Any, ...]:
    """Top down: a node for which `replace` gives another is replaced whole."""

    @functools.cache
    def visit(node: Node) -> Node:
        return replace(node) or node.changed(operands=tuple(map(visit, node.operands)))

    return tuple(map(visit, roots))


def substitute_in(roots: Iterable[Any], replacements: Mapping[Symbol, Dim]) -> tuple[Any, ...]:
    """Replace free loop variables. A node may bind the same symbol, which within it is then another variable."""

    @functools.cache
    def visit(node: Node) -> Node:
        if node.free.isdisjoint(replacements):
            return node
        if node.bound:
            needed = {variable: dim for variable, dim in replacements.items() if variable in node.free}
            if not loop_variables(needed.values()).isdisjoint(node.bound):
                return visit(_with_other_variables(node))
            if not replacements.keys().isdisjoint(node.bound):
                return substitute_in([node], needed)[0]
        dims = tuple(substitute(dim, replacements) for dim in node.dims)
        return node.changed(operands=tuple(map(visit, node.operands)), dims=dims)

    return tuple(map(visit, roots))


def _with_other_variables(node: Node) -> Node:
    fresh = tuple(Symbol(f"{variable}x", extent=variable.extent) for variable in node.bound)
    renaming = {old: new.dim for old, new in zip(node.bound, fresh, strict=True)}
    dims = tuple(substitute(dim, renaming) for dim in node.dims)
    binding = {"loops": fresh} if isinstance(node, Reduce) else {"variable": fresh[0]}
    return node.changed(operands=substitute_in(node.operands, renaming), dims=dims, **binding)
