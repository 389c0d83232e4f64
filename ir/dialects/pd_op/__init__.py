"""Paddle's ops, a family to a file. Each file but `control` has its twin in `kernels/library`."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
