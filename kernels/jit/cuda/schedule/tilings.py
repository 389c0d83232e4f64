"""The shapes of a block's tile, and the rule that picks one for the sizes of a run.

`benchmarks/gpu_tilings.py` times every tiling on a range of products, and shows how near the rule comes to the best.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .packs import PACK_BYTES
from .product import Sides

LONGEST_CHAIN = 8192  # products that are added into one accumulator; a deeper sum is cut into parts
_FIRST_WITH_TENSOR_CORES = 80  # the architecture that has the shapes of `mma.sync` that we use
_TOTALS_PADDING = 8  # elements


class Card(NamedTuple):
    architecture: int
    multiprocessors: int
    shared_bytes: int  # the most that one block may have


class Tiling(NamedTuple):
    """A block computes `rows` by `columns` results, from panels of its operands that are `depth_bytes` deep."""

    on_tensor_cores: bool
    rows: int
    columns: int
    depth_bytes: int
    warps: tuple[int, int, int]  # how many share the rows, the columns and the depth
    stages: int  # panels of each operand that are in shared memory or on their way there

    @property
    def threads(self) -> int:
        return 32 * math.prod(self.warps)

    @property
    def totals_pitch(self) -> int:
        return self.columns + _TOTALS_PADDING

    def depth(self, stored: np.dtype) -> int:
        return self.depth_bytes // (stored.itemsize if self.on_tensor_cores else max(stored.itemsize, 4))

    def panel_shape(self, lines: int, stored: np.dtype, *, is_along_depth: bool) -> tuple[int, int]:
        """Each run of a panel ends in a spare pack, so that neighbouring runs start in different banks."""
        runs, length = (lines, self.depth(stored)) if is_along_depth else (self.depth(stored), lines)
        return runs, length + PACK_BYTES // stored.itemsize

    def shared_bytes(self, stored: np.dtype, directions: Sequence[bool]) -> int:
        """The totals take the place of the panels once those have been used."""
        sides = zip((self.rows, self.columns), directions, strict=True)
        panels = sum(math.prod(self.panel_shape(lines, stored, is_along_depth=each)) for lines, each in sides)
        totals = self.warps[2] * self.rows * self.totals_pitch
        return max(self.stages * panels * stored.itemsize, totals * max(stored.itemsize, 4))


_PLAIN = [
    Tiling(False, 128, 128, 64, (4, 2, 1), 3),
    Tiling(False, 128, 64, 64, (4, 1, 1), 3),
    Tiling(False, 64, 64, 128, (2, 2, 2), 3),
    Tiling(False, 128, 32, 64, (4, 1, 1), 3),
    Tiling(False, 32, 32, 128, (2, 1, 4), 4),
]
_TENSOR = [
    Tiling(True, 128, 128, 64, (2, 2, 1), 4),
    Tiling(True, 64, 64, 128, (2, 2, 1), 3),
    Tiling(True, 32, 32, 256, (1, 1, 4), 3),
]


def tilings_for(stored: np.dtype, architecture: int) -> list[Tiling]:
    if stored.name in ("float16", "bfloat16", "int8", "uint8") and architecture >= _FIRST_WITH_TENSOR_CORES:
        return _TENSOR
    return _PLAIN if stored.itemsize < 8 else _PLAIN[2:]


@functools.lru_cache(maxsize=1 << 12)
def choose_tiling(sides: Sides, stored: np.dtype, directions: tuple[bool, bool], card: Card) -> tuple[Tiling, int]:
    """Returns the tiling and the number of parts that the depth is cut into."""
    fitting = [
        each
        for each in tilings_for(stored, card.architecture)
        if each.shared_bytes(stored, directions) <= card.shared_bytes
    ]
    fewest = max(-(-sides.depth // LONGEST_CHAIN), 1)
    choices = [(tiling, fewest * parts) for tiling in fitting for parts in (1, 2, 3, 4, 6, 8, 16, 32, 64, 128)]
    return min(choices, key=lambda choice: _cycles(*choice, sides, stored, card))


def _cycles(tiling: Tiling, parts: int, sides: Sides, stored: np.dtype, card: Card) -> float:
    blocks = sides.batches * -(-sides.rows // tiling.rows) * -(-sides.columns // tiling.columns) * parts
    steps = -(-sides.depth // (tiling.depth(stored) * parts))
    step = tiling.rows * tiling.columns * tiling.depth(stored) / (1024 if tiling.on_tensor_cores else 128)
    step += (tiling.rows + tiling.columns) * tiling.depth_bytes / 32
    joining = 4000 + sides.batches * sides.rows * sides.columns * parts * 8 / (card.multiprocessors * 16)
    return -(-blocks // card.multiprocessors) * (steps * step + 1000) + joining * (parts > 1)
