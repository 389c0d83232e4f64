"""Conversion between element types, which no other op does by itself."""

from __future__ import annotations

import numpy as np

from ....core.definition import Trait, pd_op
from ....core.operations import Operation
from ....core.types import TensorType
from ....dims import Expr


@pd_op.define(Trait.ELEMENTWISE)
def cast(x: TensorType, *, dtype: str) -> TensorType:
    return x.with_dtype(dtype)


@cast.folding
def _(op: Operation, x: np.ndarray) -> np.ndarray | None:
    is_dim_to_bool = op["dtype"] == "bool" and any(isinstance(element, Expr) for element in x.flat)
    return None if is_dim_to_bool else x
