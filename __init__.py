"""piragua compiles tensor programs into fused kernels, and runs them."""

from . import executor, ir
from .executor import Executor
from .frontend.files import load
from .ir import Program
from .ir.errors import Error
from .scope import Scope

__all__ = ["Error", "Executor", "Program", "Scope", "executor", "ir", "load"]
