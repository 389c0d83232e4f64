"""Reads what Paddle 3 saves: a program in `NAME.json`, and its weights in `NAME.pdiparams`."""

from pathlib import Path

from ....ir import Program
from .document import read_document
from .parameters import read_parameters
from .translation import check_supported, translate


def load_paddle(path: Path) -> Program:
    block = read_document(path)
    check_supported(block, path.name)
    names = sorted({op.attributes["name"] for op in block.walk() if op.is_stored})
    return translate(block, read_parameters(path.with_suffix(".pdiparams"), names) if names else {}, path.name)
