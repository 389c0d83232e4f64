"""Stand-ins for arrays and their sizes, which record what Python code does to them."""

from .application import Tensor, apply, as_tensor, cast, dims_of, to_value
from .rules import call_rule, rule
from .sizes import Size, to_dim
from .trace import Trace, active_trace
from .traced import Traced

__all__ = [
    "Size",
    "Tensor",
    "Trace",
    "Traced",
    "active_trace",
    "apply",
    "as_tensor",
    "call_rule",
    "cast",
    "dims_of",
    "rule",
    "to_dim",
    "to_value",
]
