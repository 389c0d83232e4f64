"""Spares a load or a compile most of Python's searches for garbage."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator

_NEW_OBJECTS = 1_000_000  # between two searches; Python's own number is a few hundred or thousand


@contextlib.contextmanager
def few_collections() -> Iterator[None]:
    """Nearly all that is built lives on, so the searches find little. A setting that is made meanwhile stays."""
    before = gc.get_threshold()[0]
    if is_raised := 0 < before < _NEW_OBJECTS:
        gc.set_threshold(_NEW_OBJECTS)
    try:
        yield
    finally:
        if is_raised and gc.get_threshold()[0] == _NEW_OBJECTS:
            gc.set_threshold(before)
