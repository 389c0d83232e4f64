"""Runs one op at once on its library kernel: on a GPU if any operand is there, and else on the host."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...executor.run.rng import SHARED
from ...executor.targets import HOST, Target, target_for
from ...ir import Builder
from ...ir.core.definition import Trait
from ...ir.core.operations import Operation, Value, flatten, map_leaves
from ...ir.core.types import CPU, TensorType
from ...kernels.library import run_kernel
from ...kernels.library.registry import KERNEL_FAILURES, failure_at
from ...scope.device import is_on_device, place_of


def run_now(name: str, arrays: tuple[Any, ...], attributes: dict[str, Any]) -> Any:
    b = Builder()
    values = map_leaves(lambda array: Value(TensorType(array.shape, array.dtype), b), arrays)
    layout = b.create(name, *values, **attributes)
    op, target = b.block.ops[-1], target_for(next(map(place_of, filter(is_on_device, flatten(arrays))), CPU))
    try:
        with target.working(op.location):
            if target.has_kernel(op.definition):
                results = iter(_call_kernel(op, arrays, target))
            else:
                results = iter([target.adopt(result) for result in _call_kernel(op, arrays, HOST)])
    except KERNEL_FAILURES as error:
        raise failure_at(op.location, error) from error
    return map_leaves(lambda _: next(results), layout)


def _call_kernel(op: Operation, given: tuple[Any, ...], target: Target) -> list[Any]:
    """A kernel may return a view of an operand, or a broadcast. The caller gets arrays to keep or change."""
    arrays, xp = map_leaves(target.adopt, given), target.open()
    operands = (*arrays, *op.arguments[len(arrays) :])  # those left out are None
    if op.has(Trait.RANDOM):
        operands += (SHARED.next_key(),)

    def owned(result: Any) -> Any:
        is_writable = result.flags.writeable if xp is np else result.flags.c_contiguous  # CuPy has no such flag
        is_shared = any(xp.may_share_memory(result, operand) for operand in flatten(arrays))
        return result if is_writable and not is_shared else result.copy()

    return [owned(result) for result in run_kernel(op.definition, operands, op.attributes, op.results[0].type, xp)]
