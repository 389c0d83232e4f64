"""The rule for which matrix products a GPU leaves to cuBLAS.

A call of cuBLAS ends a CUDA graph and takes no epilogue, which only a large product can pay for.
"""

from __future__ import annotations

import math

from ....ir.core.operations import Operation
from ....ir.core.types import size_of
from ....ir.dialects.pd_op.linalg.matmul import matmul
from ....ir.dims import estimate

_FEWEST_MULTIPLY_ADDS = {"float16": 1 << 32, "float32": 1 << 34, "float64": 1 << 30}
_SHORTEST_SIDE = 512


def goes_to_cublas(op: Operation) -> bool:
    """A size that is known only at run time counts as a typical one."""
    if op.definition is not matmul or op.operands[1].rank != 2 or op.result.dtype.name not in _FEWEST_MULTIPLY_ADDS:
        return False
    sides = list(map(estimate, (size_of(op.result.shape[:-1]), *op.operands[1].shape)))
    return min(sides) >= _SHORTEST_SIDE and math.prod(sides) >= _FEWEST_MULTIPLY_ADDS[op.result.dtype.name]
