"""piragua compiles tensor programs into fused kernels, and runs them."""

from typing import TYPE_CHECKING, Any

from . import executor, ir
from .executor import Executor
from .frontend.formats.readers import load
from .frontend.formats.saved import save
from .ir import Program
from .ir.errors import Error
from .ir.forking import no_fork
from .scope import Scope

if TYPE_CHECKING:
    from .frontend import ops as _ops
    from .frontend.ops import *  # noqa: F403
    from .frontend.static import InputSpec, to_static

    __all__ = ["Error", "Executor", "InputSpec", "Program", "Scope", "executor", "ir", "load", "save", "to_static"]
    __all__ += _ops.__all__
else:

    def __getattr__(name: str) -> Any:
        if name == "__all__" or not name.startswith("_"):
            _import_tracing()
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        _import_tracing()
        return list(globals())


def _import_tracing() -> None:
    """Whoever only runs a model from a file does not wait for the eager ops and `to_static`."""
    if "__all__" in globals():
        return
    with no_fork:
        from .frontend import ops, static

    late = {name: getattr(ops, name) for name in ops.__all__}
    late |= {"InputSpec": static.InputSpec, "to_static": static.to_static}
    globals().update(late, __all__=["Error", "Executor", "Program", "Scope", "executor", "ir", "load", "save", *late])
