"""Decides how a block fetches its panels and writes its results, for one tiling."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from .....ir import dims
from .....ir.analysis.indices import extent_of
from .....ir.core.types import size_of
from .....ir.dims import Dim, Symbol
from ...loops.nests import Nest
from ...loops.nodes import constant
from .packs import alignment_needs, lanes_along
from .product import Factor, Product
from .teams import Geometry
from .tilings import Tiling


class Panel(NamedTuple):
    """The part of an operand that a block holds in shared memory for one step."""

    operand: Factor
    lines: int
    runs: int
    pitch: int
    lanes: int  # elements in one copy
    needs: list[Dim]  # dims that must be multiples of that


@dataclass(frozen=True)
class TiledProduct:
    product: Product
    tiling: Tiling
    part: Symbol | None  # the loop over the parts of a sum that is split
    panels: tuple[Panel, Panel]
    lanes: int  # results that a thread writes together

    @property
    def nest(self) -> Nest:
        return self.product.nest

    @property
    def threads(self) -> int:
        return self.tiling.threads

    @property
    def shared_bytes(self) -> int:
        return self.tiling.shared_bytes(self.product.stored_type, self.product.directions)

    @property
    def extents(self) -> tuple[Dim, ...]:
        """The extents of the loops over blocks: parts, batches, tiles down and tiles across."""
        batches, rows, columns, _ = self.product.counts
        tiles = dims.ceil_divide(rows, self.tiling.rows), dims.ceil_divide(columns, self.tiling.columns)
        return extent_of(self.part) if self.part else 1, batches, *tiles

    def geometry(self, evaluate: Callable[[Dim], int]) -> Geometry:
        return Geometry(int(size_of(map(evaluate, self.extents))), (self.threads, 1))

    def __str__(self) -> str:
        product, tiling = self.product, self.tiling
        cores = "tensor" if tiling.on_tensor_cores else "plain"
        sides = (f"{list(panel.operand.lines)} by {panel.lanes}" for panel in self.panels)
        heading = f"# product on {cores} cores, in tiles of {tiling.rows} by {tiling.columns}: {' and '.join(sides)}"
        return f"{heading}, over {list(product.depth)}\n{self.nest}"


def schedule_product(product: Product, tiling: Tiling, part: Symbol | None, *, in_packs: bool) -> TiledProduct:
    """Without `in_packs`, elements move together only where their alignment is proved."""

    def panel(operand: Factor, lines: int) -> Panel:
        shape = tiling.panel_shape(lines, product.stored_type, is_along_depth=operand.is_along_depth)
        loop = (product.depth if operand.is_along_depth else operand.lines)[-1]
        return Panel(operand, lines, *shape, *operand.packs_along(loop, may_assume=in_packs))

    epilogue = product.nest.replacing({product.contraction: constant(0, product.contraction.dtype)})
    across = product.right.lines[-1]
    lanes = lanes_along(across, epilogue.stores)
    lanes = lanes if in_packs or alignment_needs(extent_of(across), lanes) == [] else 1
    return TiledProduct(
        product, tiling, part, (panel(product.left, tiling.rows), panel(product.right, tiling.columns)), lanes
    )
