"""How large a program may be. Each limit is far above what real models need, and keeps a bad file from taking the
machine's time or memory, or from overflowing the 64 bits that kernels count in.

A limit may rise in a later release and never fall, since files that were saved under it must still open.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from .dims import Dim
from .errors import LimitError


class Limit(NamedTuple):
    most: int
    unit: str

    def check(self, amount: int) -> None:
        if amount > self.most:
            raise LimitError(f"piragua allows at most {self.most:,} {self.unit}")


TEXT_BYTES = Limit(1 << 26, "bytes in a program's text or JSON")
OPS = Limit(250_000, "ops in a program")
RANK = Limit(32, "axes in a tensor")
TENSOR_BYTES = Limit(1 << 44, "bytes in a tensor")


def check_shape(shape: Sequence[Dim], itemsize: int) -> None:
    """An axis that is empty or unknown counts as 1: the strides of the others must still fit."""
    RANK.check(len(shape))
    TENSOR_BYTES.check(itemsize * math.prod(abs(dim) for dim in shape if isinstance(dim, int) and dim))
