"""Ops that gather, scatter, search and sort."""

from __future__ import annotations

from typing import Any

from ......ir import Builder
from ......ir.core.operations import Value
from ......ir.core.types import INT64
from .rule import keep, rename, spelled

keep("gather", "X Index", axis="Axis axis")
keep("gather_nd index_sample", "X Index")
keep("index_select", "X Index", axis="dim")
keep("index_add", "X Index AddValue")
keep("index_put", "x indices* value", "out")
keep("masked_select", "X Mask", "Y")
keep("take_along_axis", "Input Index", "Result", axis="Axis")
keep("put_along_axis", "Input Index Value", "Result", axis="Axis", reduce="Reduce", include_self="Include_self")
keep("scatter", "X Ids Updates")
keep("scatter_nd_add", "X Index Updates")
keep("searchsorted", "SortedSequence Values")
keep("argsort kthvalue mode", "X", "Out Indices")
keep("unique_consecutive", "X", "Out Index Counts")
keep("bincount", "X Weights")
keep("gather_tree", "Ids Parents")
keep("segment_pool", "X SegmentIds")
rename(
    "graph_send_recv",
    "send_u_recv",
    "X Src_index Dst_index",
    out_size="Out_size out_size",
    reduce_op="reduce_op pool_type",
)
rename("where_index", "nonzero", "Condition")
rename("arg_max", "argmax")
rename("arg_min", "argmin")
rename("top_k", "topk", "X", "Out Indices", k="K k")
rename("top_k_v2", "topk", "X", "Out Indices", k="K k")
rename("lookup_table_v2", "embedding", "Ids W")


@spelled("lookup_table", "Ids W")
def _(b: Builder, ids: Value, table: Value, *, padding_idx: int = -1) -> Value:
    """The ids are a column, whose axis of one element is replaced."""
    return b.embedding(b.cinn.reshape(ids, ids.shape[:-1]), table, padding_idx)


@spelled("unique", "X", "Out Indices Index Counts", "unique")
def _(
    b: Builder, x: Value, *, is_sorted: bool = False, dtype: str = "int64", attributes: Any
) -> tuple[Value | None, ...]:
    return b.unique(x, **attributes) if is_sorted else _in_order_of_appearance(b, x, dtype=dtype)


@spelled("unique_with_counts", "X", "Out - Index Count")
def _in_order_of_appearance(b: Builder, x: Value, *, dtype: str = "int64") -> tuple[Value | None, ...]:
    distinct, first, inverse, counts = b.unique(x, True, True, True, dtype=dtype)
    order = b.argsort(first)[1]
    return (
        b.gather(distinct, order),
        None,
        b.cast(b.gather(b.argsort(order)[1], inverse), dtype),
        b.gather(counts, order),
    )


@spelled("multiplex", "X* Ids")
def _(b: Builder, xs: tuple[Value, ...], ids: Value) -> Value:
    """Each row comes from the tensor that its id names."""
    choices = b.cast(b.flatten(ids), INT64)
    return b.cinn.gather(b.stack(xs), [choices, b.cinn.iota(choices.shape)])


@spelled("shard_index")
def _(b: Builder, x: Value, *, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1) -> Value:
    size = -(-index_num // max(nshards, 1))
    return b.where(b.equal(x // size, shard_id), x % size, b.full((), ignore_value, x.dtype))
