"""The primitives in the plain forms that the JIT reads, and the ops that group them.

Most elementwise primitives, `full` and `transpose` have only their `pd_op` form, and stand in that dialect.
"""

from .contraction import contract
from .elementwise import isclose, logical_right_shift, scale
from .generators import iota
from .groups import fusion, group
from .random import uniform_random
from .reductions import pool2d, reduce_max, reduce_min, reduce_prod, reduce_sum
from .scans import running_sum
from .scatter import scatter
from .selections import concat, gather, pad
from .views import broadcast, reshape, reverse, slice_, windows

__all__ = [
    "broadcast",
    "concat",
    "contract",
    "fusion",
    "gather",
    "group",
    "iota",
    "isclose",
    "logical_right_shift",
    "pad",
    "pool2d",
    "reduce_max",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "reshape",
    "reverse",
    "running_sum",
    "scale",
    "scatter",
    "slice_",
    "uniform_random",
    "windows",
]
