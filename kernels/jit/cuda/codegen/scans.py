"""Writes the loop in which a team keeps running totals along its row."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from .....ir.dims import Dim
from ...loops.analysis import running_totals
from ...loops.nodes import Running, Store
from ..schedule.teams import Sweep
from . import scalars
from .points import Point
from .scalars import type_name
from .sweeps import points_at
from .values import Values


class Team(NamedTuple):
    threads: int  # of its block
    stride: Dim  # between its members
    members: Dim
    member: Dim


def write_scan(values: Values, stores: Sequence[Store], rows: Sequence[Point], sweep: Sweep, team: Team) -> None:
    """In each trip the members take neighbouring stretches. All make every trip, since they wait for each other."""
    writer = values.writer
    carried = {
        node: [writer.variable(type_name(node.dtype), _identity(node)) for _ in rows] for node in running_totals(stores)
    }
    with writer.loop(0, sweep.count, team.members, sweep.count + team.members, unrolling=1) as first:
        places = points_at(writer, sweep, first + team.member)
        for node, totals in carried.items():
            for row, total in zip(rows, totals, strict=True):
                points = [row | place for place in places]
                values.remember(node, points, _run_on(values, node, points, places[0], total, team))
        values.store(stores, [row | place for place in places for row in rows])


def _identity(node: Running) -> str:
    return scalars.literal(node.combiner.identity(node.dtype), node.dtype)


def _run_on(values: Values, node: Running, points: Sequence[Point], place: Point, total: str, team: Team) -> list[str]:
    """Returns the running total at each point, and moves the variable `total` on past the team's stretch."""
    writer, type = values.writer, type_name(node.dtype)

    def combined(first: str, second: str) -> str:
        return writer.variable(type, scalars.call(node.combiner.function, node.dtype, [first, second]))

    own = list(itertools.accumulate(values.of(node.operands[0], points), combined))
    function = scalars.combining(node.combiner.function, node.dtype)
    given = f"{place.condition} ? {own[-1]} : {_identity(node)}" if place.guards else own[-1]
    arguments = [given, _identity(node), total, writer.index(team.stride), writer.index(team.members), function]
    before = writer.variable(type, f"run_on<{team.threads}, {type}>({', '.join(arguments)})")
    return [combined(before, each) for each in own]
