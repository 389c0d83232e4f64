"""Special functions of one real number. Paddle computes them on integers too, in float32."""

from __future__ import annotations

from ....core.definition import pd_op
from ....core.inference import require_kind
from ....core.types import FLOAT32, TensorType, kind_of


def _special(x: TensorType) -> TensorType:
    return x if kind_of(require_kind(x, "iuf").dtype) == "f" else x.with_dtype(FLOAT32)


lgamma, gammaln, erfinv = (pd_op.define(name=name)(_special) for name in ("lgamma", "gammaln", "erfinv"))
