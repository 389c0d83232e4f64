"""Finds the results that may be written over an operand."""

from __future__ import annotations

from ....ir.dims import Dim
from .nodes import Buffer, Load, Nest


def overwritable(nest: Nest) -> list[tuple[int, int]]:
    """An operand that is read only at the offset being written. A renderer stores last, so no read comes after."""
    offsets: dict[Buffer, set[Dim]] = {}
    for node in nest.nodes():
        if isinstance(node, Load) and node.buffer.role == "input":
            offsets.setdefault(node.buffer, set()).add(node.dims[0])
    return [
        (store.buffer.number, buffer.number)
        for store in nest.stores
        for buffer, read_at in offsets.items()
        if store.free == set(nest.loops) and read_at == {store.dims[0]}
        if (buffer.dtype, buffer.size) == (store.dtype, store.buffer.size)
    ]
