"""The switch that makes the compiler show its work."""

from __future__ import annotations

import os


def is_debugging(topic: str) -> bool:
    """Whether `PIRAGUA_DEBUG`, a list of topics with commas between them, names this one."""
    return topic in os.environ.get("PIRAGUA_DEBUG", "").split(",")
