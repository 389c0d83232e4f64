"""Takes nested tuples, lists and dicts apart, and puts them together again."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple


class Structure(NamedTuple):
    """A container without its contents. A leaf's structure is None."""

    kind: type
    keys: tuple[Any, ...]
    children: tuple[Structure | None, ...]


def branches_of(tree: Any) -> dict[Any, Any] | None:
    if type(tree) in (dict, OrderedDict):
        return tree
    is_named_tuple = isinstance(tree, tuple) and hasattr(tree, "_fields")
    return dict(enumerate(tree)) if type(tree) in (tuple, list) or is_named_tuple else None


def take_apart(tree: Any) -> tuple[list[Any], Structure | None]:
    leaves: list[Any] = []
    return leaves, _structure_of(tree, leaves)


def _structure_of(tree: Any, leaves: list[Any]) -> Structure | None:
    if (branches := branches_of(tree)) is None:
        leaves.append(tree)
        return None
    return Structure(type(tree), tuple(branches), tuple([_structure_of(each, leaves) for each in branches.values()]))


def put_together(structure: Structure | None, leaves: Iterable[Any]) -> Any:
    leaves = iter(leaves)
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    branches = [put_together(child, leaves) for child in children]
    if issubclass(kind, dict):
        return kind(zip(keys, branches, strict=True))
    return kind(branches) if kind in (tuple, list) else kind(*branches)


def map_tree(function: Callable[[Any], Any], tree: Any) -> Any:
    """Also reaches the bounds of slices."""

    def on_leaf(leaf: Any) -> Any:
        return slice(*map(function, (leaf.start, leaf.stop, leaf.step))) if type(leaf) is slice else function(leaf)

    leaves, structure = take_apart(tree)
    return put_together(structure, [on_leaf(leaf) for leaf in leaves])


def leaves_of(tree: Any) -> list[Any]:
    leaves: list[Any] = []
    map_tree(leaves.append, tree)
    return leaves


def leaf_names(structure: Structure | None, stem: str) -> Iterator[str]:
    """`stem`, then the keys that lead to each leaf."""
    if structure is None:
        yield stem
        return
    for key, child in zip(structure.keys, structure.children, strict=True):
        yield from leaf_names(child, f"{stem}_{key}" if stem else str(key))
