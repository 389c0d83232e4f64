"""Runs one op at once on its library kernel: on a GPU if any operand is there, and else on the host."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...executor.run.rng import SHARED
from ...ir import Builder
from ...ir.core.definition import Trait
from ...ir.core.operations import Operation, Value, flatten, map_leaves
from ...ir.core.types import TensorType, element_type
from ...ir.errors import KernelError
from ...kernels.library import has_gpu_kernel, run_kernel
from ...scope.device import is_on_device, load_cupy, to_host, working_on


def run_now(name: str, arrays: tuple[Any, ...], attributes: dict[str, Any]) -> Any:
    b = Builder()
    values = map_leaves(lambda array: Value(TensorType(array.shape, array.dtype), b), arrays)
    layout = b.create(name, *values, **attributes)
    op, device = b.block.ops[-1], next((array.device for array in flatten(arrays) if is_on_device(array)), None)
    try:
        results = iter(_on_host(op, arrays) if device is None else _on_device(op, arrays, device))
    except MemoryError as error:
        raise KernelError(f"there is not enough memory: {error}\n  in {op.location}") from None
    except (KernelError, ArithmeticError, LookupError, ValueError) as error:
        raise KernelError(f"{error}\n  in {op.location}") from error
    return map_leaves(lambda _: next(results), layout)


def native(array: np.ndarray) -> np.ndarray:
    return array.astype(element_type(array.dtype), copy=False)


def _call_kernel(op: Operation, arrays: tuple[Any, ...], xp: Any) -> list[Any]:
    """A kernel may return a view of an operand, or a broadcast. The caller gets arrays to keep or change."""
    operands = (*arrays, *op.arguments[len(arrays) :])  # those left out are None
    if op.has(Trait.RANDOM):
        operands += (SHARED.next_key(),)

    def owned(result: Any) -> Any:
        is_writable = result.flags.writeable if xp is np else result.flags.c_contiguous  # CuPy has no such flag
        is_shared = any(xp.may_share_memory(result, operand) for operand in flatten(arrays))
        return result if is_writable and not is_shared else result.copy()

    return [owned(result) for result in run_kernel(op.definition, operands, op.attributes, op.results[0].type, xp)]


def _on_host(op: Operation, arrays: tuple[Any, ...]) -> list[np.ndarray]:
    return _call_kernel(op, map_leaves(native, arrays), np)


def _on_device(op: Operation, arrays: tuple[Any, ...], device: Any) -> list[Any]:
    """Like CuPy's own functions, on the device's current stream."""
    cupy = load_cupy()

    def moved(array: Any) -> Any:
        is_there = is_on_device(array) and array.device == device
        return array if is_there else cupy.asarray(native(to_host(array)), blocking=True)

    with working_on(device, op.location):
        if has_gpu_kernel(op.definition):
            return _call_kernel(op, map_leaves(moved, arrays), cupy)
        return [moved(result) for result in _on_host(op, map_leaves(to_host, arrays))]
