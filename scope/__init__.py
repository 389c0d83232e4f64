"""Named variables, and the memory behind them."""

from .scope import Scope

__all__ = ["Scope"]
