"""Placed ops: each names the library kernel that runs it, and where, or copies between places."""

from __future__ import annotations

from typing import Any

from ..core.attributes import conform
from ..core.definition import Trait, find_definition, pd_kernel
from ..core.inference import Inference
from ..core.types import TensorType, check_place
from ..errors import ShapeError


def _call(check: Inference, arguments: tuple[Any, ...], *, op: str, place: str, attributes: Any = None) -> Any:
    check_place(place)
    definition = find_definition(op)
    if definition.takes_regions or Trait.INTERFACE in definition.traits or len(arguments) != len(definition.operands):
        raise ShapeError(f"{op} cannot be called with these operands")
    settings = {name: conform(name, value, definition.hints[name]) for name, value in (attributes or {}).items()}
    return definition.infer(*([check] if definition.takes_inference else []), *arguments, **settings)


call = pd_kernel.define(name="call")(_call)
call_in_order = pd_kernel.define(Trait.EFFECT, name="call_in_order")(_call)


@pd_kernel.define()
def memcpy_h2d(x: TensorType) -> TensorType:
    return x


@pd_kernel.define()
def memcpy_d2h(x: TensorType) -> TensorType:
    return x
