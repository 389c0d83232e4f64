"""Reductions with several accumulators: argmax, variance and the sum of a softmax, each in one pass over memory.

Each of these *follows* a plain reduction of the same elements, whose total it reads. Where the two are cut into parts,
the follower does not wait for that total. It measures each part against the part's own, while the part is in the cache,
and its accumulators are corrected when the parts are joined. An element costs no more than it would in two passes,
where a correction at each element would cost a division or an exponential.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ....ir.core.types import BOOL, float_limits, kind_of
from ....ir.dialects.scalars import SUM, ScalarFunction
from ....ir.dims import Symbol
from .nodes import Apply, Constant, Node, Reduce, apply, constant
from .traversal import rewrite, walk


class Part(NamedTuple):
    total: Node  # of the leader
    size: Node  # the number of its elements, in their type


class Follower(NamedTuple):
    node: Reduce
    leader: Reduce
    terms: Callable[[Part], list[Node]]  # what each of its accumulators takes in for an element
    joined: Callable[..., Node]  # given a part and those accumulators, what the part gives to the whole


def followers_of(leaders: Sequence[Reduce], others: Sequence[Reduce]) -> list[Follower]:
    """Those among `others` that follow one of the leaders, and whose elements need no total that is yet to come."""
    pairs = (
        (node, leader)
        for node in others
        for leader in leaders
        if (node.loops, node.dims, node.free) == (leader.loops, leader.dims, leader.free)
        if not (node.is_contraction or leader.is_contraction)
        if set(others).intersection(walk(node.operands)) == {leader}
    )
    return [found for pair in pairs for find in (_position, _exponentials, _squares) if (found := find(*pair))]


def joined_from_parts(
    leaders: Sequence[Reduce],
    followers: Sequence[Follower],
    part: Symbol,
    *,
    cut: Callable[[Reduce], Node],
    count: Callable[[Reduce], Node],
    store: Callable[[Sequence[Node]], Sequence[Node]],
) -> dict[Reduce, Node]:
    """Returns what stands for each reduction, as one over the loop `part`.

    `cut` gives a reduction over one part, `count` the elements in that, and `store` the loads of what it has stored.
    """
    parts = {each: Part(cut(each.leader), count(each.leader)) for each in followers}
    own = {each: [cut(each.node.changed(operands=(term,))) for term in each.terms(parts[each])] for each in followers}
    counts = [each.size for each in parts.values() if isinstance(each.size, Reduce)]
    stored = list(dict.fromkeys([*map(cut, leaders), *counts, *(node for nodes in own.values() for node in nodes)]))
    loads = dict(zip(stored, store(stored), strict=True))
    totals: dict[Node, Node] = {node: Reduce.of(node.combiner, [part], loads[cut(node)]) for node in leaders}
    for each in followers:
        term = each.joined(Part(*(loads.get(node, node) for node in parts[each])), *map(loads.get, own[each]))
        totals[each.node] = Reduce.of(each.node.combiner, [part], *rewrite([term], totals.get))
    return {node: totals[node] for node in (*leaders, *(each.node for each in followers))}


def _operands_of(node: Node, function: ScalarFunction) -> tuple[Node, ...]:
    return node.operands if isinstance(node, Apply) and node.function == function else ()


def _shift_in(difference: Node, leader: Reduce) -> Node | None:
    """What is taken from the leader's elements, if it is the same for them all."""
    x, shift = _operands_of(difference, "subtract") or (None, None)
    return shift if x is leader.operands[0] and shift and shift.free.isdisjoint(leader.loops) else None


def _position(node: Reduce, leader: Reduce) -> Follower | None:
    """Of the elements that equal the extreme one. A part counts if its own extreme is that."""
    (x,), (test, value, filler) = leader.operands, _operands_of(node.operands[0], "where") or (None, None, None)
    is_equal = apply("equal", x, leader, dtype=BOOL)
    is_extreme = test in (is_equal, apply("logical_or", is_equal, apply("not_equal", x, x, dtype=BOOL)))
    is_plain = value and leader not in walk([value]) and isinstance(filler, Constant) and filler.value == node.identity
    if not (test and filler and is_extreme and is_plain and leader.function in ("maximum", "minimum")):
        return None
    return Follower(
        node,
        leader,
        lambda part: list(rewrite(node.operands, lambda each: part.total if each is leader else None)),
        lambda part, own: apply("where", *rewrite([test], {leader: leader, x: part.total}.get), own, filler),
    )


def _exponentials(node: Reduce, leader: Reduce) -> Follower | None:
    """The sum of an online softmax."""
    exponents = _operands_of(node.operands[0], "exp")
    if not (exponents and (shift := _shift_in(exponents[0], leader))) or (node.combiner, leader.function) != (
        SUM,
        "maximum",
    ):
        return None

    def base(part: Part) -> Node:
        """It is finite, so that a part which is all masked out adds nothing."""
        largest = float(float_limits(node.dtype).max)
        return apply(
            "minimum", apply("maximum", part.total, constant(-largest, node.dtype)), constant(largest, node.dtype)
        )

    return Follower(
        node,
        leader,
        lambda part: [apply("exp", apply("subtract", leader.operands[0], base(part)))],
        lambda part, own: apply("multiply", own, apply("exp", apply("subtract", base(part), shift))),
    )


def _squares(node: Reduce, leader: Reduce) -> Follower | None:
    """Of the distances from the mean. The sum of those from a part's own mean makes up for how that was rounded."""
    factors = set(_operands_of(node.operands[0], "multiply"))
    if len(factors) != 1 or not (mean := _shift_in(factors.pop(), leader)) or kind_of(node.dtype) != "f":
        return None
    steps = {each.function for each in walk([mean], lambda each: each is not leader) if isinstance(each, Apply)}
    if (node.combiner, leader.combiner) != (SUM, SUM) or "divide" not in steps or not steps <= {"divide", "cast"}:
        return None

    def terms(part: Part) -> list[Node]:
        distance = apply("subtract", leader.operands[0], apply("divide", *part))
        return [distance, apply("multiply", distance, distance)]

    def joined(part: Part, distances: Node, squares: Node) -> Node:
        apart = apply("subtract", apply("divide", *part), mean)
        factor = apply("add", apply("add", distances, distances), apply("multiply", part.size, apart))
        total = apply("maximum", apply("add", squares, apply("multiply", apart, factor)), constant(0, node.dtype))
        return apply("where", apply("equal", squares, constant(math.inf, node.dtype), dtype=BOOL), squares, total)

    return Follower(node, leader, terms, joined)
