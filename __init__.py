"""piragua compiles tensor programs into fused kernels, and runs them."""

from . import executor, ir
from .executor import Executor
from .frontend import ops as _ops
from .frontend.formats.readers import load
from .frontend.formats.saved import save
from .frontend.ops import *  # noqa: F403
from .frontend.static import InputSpec, to_static
from .ir import Program
from .ir.errors import Error
from .scope import Scope

__all__ = ["Error", "Executor", "InputSpec", "Program", "Scope", "executor", "ir", "load", "save", "to_static"]
__all__ += _ops.__all__
