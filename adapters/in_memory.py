"""Loads models that a caller holds as bytes."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from pathlib import Path

from .. import Program, load


def load_contents(files: Mapping[str, bytes]) -> Program:
    """By file name, with the program first. The folder holds nothing else, so the model can name no other file."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        return load(Path(folder, next(iter(files))))
