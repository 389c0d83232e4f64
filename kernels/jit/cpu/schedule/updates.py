"""Schedules a nest that stores at computed indices. Two trips may meet at one element, so they keep their order."""

from __future__ import annotations

import itertools

from .....ir.dims import loop_variables
from ...loops.nests import Nest
from ..processor import Processor
from .reductions import put_on_lanes
from .schedule import Schedule
from .vectors import choose_vectors, native_lanes, work_of


def in_order(nest: Nest, processor: Processor) -> Schedule:
    """Only the loops that the indices do not depend on go to threads or to lanes."""
    ordered, width = loop_variables(nest.stores[0].dims[1:]), native_lanes(nest.stores, processor)
    parallel = len(list(itertools.takewhile(lambda loop: loop not in ordered, nest.loops)))
    vector = next((loop for loop in nest.loops[-1:] if loop not in ordered), None)
    choices = choose_vectors(nest, processor, only=[vector])
    return Schedule(
        put_on_lanes(nest, choices, width), vector, width if vector else 1, parallel, work_of(choices), width
    )
