"""Reads an ONNX model: its graph, its functions, and its weights, which may be in files beside it."""

from pathlib import Path

from ....ir import Program
from ....ir.forking import no_fork


def load_onnx(path: Path) -> Program:
    with no_fork:  # those who read no ONNX file should not wait for protobuf and the tables of ops
        from .model import read_model

    return read_model(path)
