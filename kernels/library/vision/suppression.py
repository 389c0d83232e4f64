"""Non-maximum suppression. NumPy ranks the candidates of all images and classes together, for one compiled pass."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ....ir.forking import no_fork
from ..index.sort import stable_order
from ..registry import Array, ArrayModule, host_only, kernel
from .boxes import decoded
from .regions import image_numbers

_MOST_GROWTH = math.log(1000 / 16)  # Paddle's limit on the logarithm of a proposal's size over its anchor's


def _held(*arguments: Any, **options: Any) -> tuple[Array, Array]:
    with no_fork:
        from ...jit.cpu.suppression import suppress  # which loads LLVM

    return suppress(*arguments, **options)


def _candidates(rows: Array, attributes: dict[str, Any]) -> tuple[Array, Array, Array]:
    """The scores that pass, best first, with their rows and columns. The last axis but one is that of the classes."""
    passes = rows > attributes["score_threshold"]
    if 0 <= attributes["background_label"] < rows.shape[-2]:
        passes[..., attributes["background_label"], :] = False
    scores = rows.ravel()[numbers := np.flatnonzero(passes)]
    order = stable_order(np, scores, descending=True)
    lists = (numbers := numbers[order]) // max(rows.shape[-1], 1)
    return scores[order], lists, numbers - lists * rows.shape[-1]


def _table(boxes: Array, shape: tuple[int, ...], lists: Array, scores: Array, numbers: Array) -> list[Array]:
    """The results. `shape` counts the images and the classes."""
    images, labels = np.divmod(lists, max(shape[1], 1))
    rows = np.empty((len(numbers), 6), boxes.dtype)
    rows[:, 0], rows[:, 1], rows[:, 2:] = labels, scores, boxes.reshape(-1, 4)[numbers]
    return [rows, numbers.astype(np.int32)[:, None], np.bincount(images, minlength=shape[0]).astype(np.int32)]


@kernel()
@host_only
def multiclass_nms3(
    xp: ArrayModule, boxes: Array, scores: Array, rois_num: Array | None, *, attributes: dict[str, Any]
) -> list[Array]:
    """A class's results are in the order of their scores; for regions, in that of their numbers."""
    classes, has_regions = scores.shape[1], scores.ndim == 2
    ranked, lists, columns = _candidates(scores.T if has_regions else scores, attributes)
    if has_regions and rois_num is not None:
        numbers, images = columns * classes + lists, rois_num.size
        lists = image_numbers(np, rois_num, len(boxes))[columns] * classes + lists
    else:
        numbers, images = lists // max(classes, 1) * boxes.shape[1] + columns, len(boxes)
    kept, _ = _held(
        "greedy",
        boxes,
        numbers,
        lists,
        classes,
        of_list=attributes["nms_top_k"],
        of_image=attributes["keep_top_k"],
        pixel=not attributes["normalized"],
        threshold=attributes["nms_threshold"],
        factor=min(attributes["nms_eta"], 1),
    )
    kept = kept[np.lexsort([numbers[kept] if has_regions else kept, lists[kept]])]
    return _table(boxes, (images, classes), lists[kept], ranked[kept], numbers[kept])


@kernel()
@host_only
def matrix_nms(xp: ArrayModule, boxes: Array, scores: Array, *, attributes: dict[str, Any]) -> list[Array]:
    (ranked, lists, columns), is_gaussian = _candidates(scores, attributes), attributes["use_gaussian"]
    images = lists // max(scores.shape[1], 1)
    numbers = images * boxes.shape[1] + columns
    held, penalties = _held(
        "gaussian" if is_gaussian else "linear",
        boxes,
        numbers,
        lists,
        scores.shape[1],
        of_list=attributes["nms_top_k"],
        pixel=not attributes["normalized"],
        factor=attributes["gaussian_sigma"],
    )
    ranked[held] *= np.exp(penalties) if is_gaussian else penalties
    kept = held[ranked[held] > attributes["post_threshold"]]
    kept = kept[np.lexsort([lists[kept], -ranked[kept], images[kept]])]
    if attributes["keep_top_k"] >= 0:
        kept = kept[np.arange(len(kept)) - np.searchsorted(images[kept], images[kept]) < attributes["keep_top_k"]]
    return _table(boxes, scores.shape, lists[kept], ranked[kept], numbers[kept])


def _one_list(rule: str, boxes: Array, **options: Any) -> Array:
    """The numbers of the survivors, among boxes that are given best first."""
    return _held(rule, boxes, np.arange(len(boxes)), np.zeros(len(boxes), np.int64), 1, **options)[0]


@kernel()
@host_only
def nms(xp: ArrayModule, boxes: Array, *, threshold: float) -> Array:
    return _one_list("plain", boxes, threshold=threshold).astype(np.int64, copy=False)


def _propose(scores: Array, deltas: Array, anchors: Array, extents: Array, attributes: dict[str, Any]) -> Array:
    """Rows of box and score for one image, whose width and height are `extents`."""
    pixel, before, after = (int(attributes[name]) for name in ("pixel_offset", "pre_nms_top_n", "post_nms_top_n"))
    best = stable_order(np, scores, descending=True)[: before if before > 0 else None]
    boxes = decoded(np, anchors[best], deltas[best, :2], np.minimum(deltas[best, 2:], _MOST_GROWTH), pixel)
    boxes = np.maximum(np.minimum(boxes, np.tile(extents, 2) - pixel), 0)
    is_large = (boxes[:, 2:] - boxes[:, :2] + pixel >= max(attributes["min_size"], 1)).all(1)
    rows = np.column_stack([boxes, scores[best]])[is_large]
    if not len(rows):
        return np.zeros((1, 5), scores.dtype)
    if (threshold := attributes["nms_thresh"]) <= 0:
        return rows
    factor = min(attributes["eta"], 1)
    return rows[_one_list("greedy", rows[:, :4], of_image=after or -1, pixel=pixel, threshold=threshold, factor=factor)]


@kernel()
@host_only
def generate_proposals(
    xp: ArrayModule,
    scores: Array,
    deltas: Array,
    image_sizes: Array,
    anchors: Array,
    variances: Array,
    *,
    attributes: dict[str, Any],
) -> list[Array]:
    images, anchors, variances = [], anchors.reshape(-1, 4), variances.reshape(-1, 4)
    for own, moves, size in zip(xp.moveaxis(scores, 1, -1), xp.moveaxis(deltas, 1, -1), image_sizes, strict=True):
        images.append(_propose(own.ravel(), moves.reshape(-1, 4) * variances, anchors, size[1::-1], attributes))
    rows = xp.concatenate([xp.zeros((0, 5), scores.dtype), *images])
    return [rows[:, :4], rows[:, 4:], xp.asarray([len(image) for image in images], xp.int32)]
