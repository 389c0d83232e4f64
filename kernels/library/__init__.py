"""A kernel for each op, on an array module `xp` that is NumPy or has its interface.

They are eager mode, the reference for the JIT, and what runs every op that is not fused. A kernel never writes to an
operand, may return a view of one, and is written without the op's decomposition, so that each checks the other.
Only non-maximum suppression calls code that the JIT has made.
"""

import importlib
import pkgutil

from .registry import find_kernel, run_kernel, runs_on_cupy

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)

__all__ = ["find_kernel", "run_kernel", "runs_on_cupy"]
