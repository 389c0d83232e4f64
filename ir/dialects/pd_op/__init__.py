"""Paddle's ops, a family to a file. Their kernels are in the file of the same name under `kernels/library`."""

import importlib
import pkgutil

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
