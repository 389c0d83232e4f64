"""Reads what Paddle 1 and 2 save: a program in `NAME.pdmodel` or `__model__`, with its weights beside it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from .....ir import Program
from .....ir.dims import symbols_in
from .....ir.errors import FormatError, ShapeError, UnsupportedError
from ..translation import refuse_missing
from .description import LegacyProgram, read_description
from .translation import FeedShapes, LegacyTranslator, is_supported
from .usage import prune
from .weights import read_weights

# The first releases whose exporters declared the sizes of images as they would be fed, and whose ops gave 0-d results.
_TRUE_SIZES, _SCALARS = 2_003_000, 2_005_000


def load_legacy(path: Path) -> Program:
    legacy = read_description(path)
    refuse_missing(Counter(op.type for op in legacy.block.walk() if not is_supported(op.type)), path.name)
    if not legacy.interface("fetch"):
        raise FormatError("this program fetches nothing: it is truncated, or was saved for training and not inference")
    weights = read_weights(path, legacy)
    prune(legacy.block)
    if opened := _images_of_any_size(legacy):
        with suppress(ShapeError, UnsupportedError):
            if not _fixes_a_size(program := _translate(legacy, weights, opened, path.name), opened):
                return program
    return _translate(legacy, weights, {}, path.name)


def _translate(legacy: LegacyProgram, weights: Mapping[str, np.ndarray], shapes: FeedShapes, source: str) -> Program:
    """An old program that does not work with 0-d results is read as the Paddle that wrote it would."""
    try:
        return LegacyTranslator(legacy, source).translate(weights, shapes)
    except (ShapeError, UnsupportedError):
        if legacy.version < _SCALARS:
            with suppress(ShapeError, UnsupportedError):
                return LegacyTranslator(legacy, source, has_scalars=False).translate(weights, shapes)
        raise


def _images_of_any_size(legacy: LegacyProgram) -> FeedShapes:
    """Paddle Inference never checks a feed's declared size, and early models declare one that they are not run at."""
    feeds = (variable for op in legacy.interface("feed") for variable in op.writes if legacy.version < _TRUE_SIZES)
    images = (feed for feed in feeds if len(feed.shape) == 4 and feed.shape[0] == -1 and feed.shape[1] in (1, 3))
    return {image: (*image.shape[:2], -1, -1) for image in images if max(image.shape[2:]) > 0}


def _fixes_a_size(program: Program, opened: FeedShapes) -> bool:
    """Whether an op demands one size of an image after all, as a dense layer does."""
    names = {variable.name for variable in opened}
    images = (op.result for op in program.feeds if op["name"] in names)
    sizes = {symbol for image in images for size in image.shape[2:] for symbol in symbols_in(size)}
    constraints = (each for op in program.block.walk() for each in op.constraints if each.relation == "equal")
    return any(each.symbols <= sizes and int in (type(each.left), type(each.right)) for each in constraints)
