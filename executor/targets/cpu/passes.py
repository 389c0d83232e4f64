"""The passes that only programs for the CPU go through."""

from ....ir.passes.canonicalize.cleanup import drop_dead_ops
from ....ir.passes.canonicalize.simplification import simplify
from ....ir.passes.decompose.quantization import contract_as_stored
from ....ir.passes.decompose.requantization import move_bytes
from ....ir.passes.fuse.ranges import find_ranges_in_producers
from ..target import OwnPasses

PASSES = OwnPasses(
    before_folding=(move_bytes, contract_as_stored, simplify, drop_dead_ops), on_fusions=(find_ranges_in_producers,)
)
