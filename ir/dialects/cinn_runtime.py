"""Compiled code."""

from __future__ import annotations

from ..core.definition import Trait, cinn_runtime
from ..core.operations import Block
from ..core.types import TensorType, Type
from .cinn_op.groups import region_results


@cinn_runtime.define(Trait.ISOLATED, Trait.TRANSIENT)
def jit_kernel(inputs: tuple[TensorType, ...], *, regions: tuple[Block, ...]) -> list[Type]:
    """A fusion whose code is in `op.kernel`. It keeps its body, so that its text can be compiled again."""
    return region_results(inputs, regions)
