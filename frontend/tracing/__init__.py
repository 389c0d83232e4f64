"""Stand-ins for arrays and their sizes, which record what Python code does to them."""

from .application import Tensor, apply, as_dim, as_tensor, cast, dims_of, provided, to_value
from .live import Live
from .rules import call_rule, rule
from .sizes import Size, to_dim
from .trace import Trace, active_trace
from .traced import STAND_INS, Traced, is_python_number, python_type

__all__ = [
    "STAND_INS",
    "Live",
    "Size",
    "Tensor",
    "Trace",
    "Traced",
    "active_trace",
    "apply",
    "as_dim",
    "as_tensor",
    "call_rule",
    "cast",
    "dims_of",
    "is_python_number",
    "provided",
    "python_type",
    "rule",
    "to_dim",
    "to_value",
]
