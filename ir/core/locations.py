"""Where an op comes from. Errors, profiles and reports all speak of the user's op, not of what passes made of it."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Location:
    op: str  # the full name of the user's op
    site: str  # where that was written: "model.py:12", "line 3" of a text, or "op 5" of a model
    model: str = ""  # for an op of a model, its file and its layer

    def __str__(self) -> str:
        return f"{self.op} at {self.site}" + (f" of {self.model}" if self.model else "")

    @property
    def short_op(self) -> str:
        return without_dialect(self.op)


def without_dialect(name: str) -> str:
    return name.rpartition(".")[2]
