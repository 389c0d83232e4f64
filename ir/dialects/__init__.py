"""The ops. Importing this package defines them all."""

from . import builtin, cf, cinn_op, cinn_runtime, pd_kernel, pd_op

__all__ = ["builtin", "cf", "cinn_op", "cinn_runtime", "pd_kernel", "pd_op"]
