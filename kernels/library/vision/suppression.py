"""Non-maximum suppression. Boxes are compared a block at a time, and the work ends once enough have survived."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..index.sort import stable_order
from ..registry import Array, ArrayModule, host_only, kernel
from .boxes import decoded
from .regions import areas, spans

_MOST_GROWTH = math.log(1000 / 16)  # Paddle's limit on the logarithm of a proposal's size over its anchor's
_BLOCK = 128  # boxes

Found = tuple[Array, Array, Array]  # the classes, scores and numbers of some boxes


def _overlap(xp: ArrayModule, first: Array, second: Array, pixel: int) -> Array:
    """Intersection over union."""
    left, top, right, bottom = ((first[..., side], second[..., side]) for side in range(4))
    shared = (xp.minimum(*right) - xp.maximum(*left) + pixel) * (xp.minimum(*bottom) - xp.maximum(*top) + pixel)
    is_apart = (left[0] > right[1]) | (right[0] < left[1]) | (top[0] > bottom[1]) | (bottom[0] < top[1])
    return xp.where(is_apart, 0, shared / (areas(xp, first, pixel) + areas(xp, second, pixel) - shared))


def _best(xp: ArrayModule, scores: Array, count: int) -> Array:
    """The numbers of the highest scores, highest first. A negative count means all."""
    return stable_order(xp, scores, descending=True)[: count if count >= 0 else None]


def _candidates(xp: ArrayModule, scores: Array, attributes: dict[str, Any]) -> Array:
    (numbers,) = xp.nonzero(scores > attributes["score_threshold"])
    return numbers[_best(xp, scores[numbers], attributes["nms_top_k"])]


def _survivors(boxes: Array, labels: Array, threshold: float, eta: float, pixel: int, most: int) -> Array:
    """The numbers of those boxes, given best first, that overlap no better survivor of their label too much.

    Only the first `most` are found, unless that is negative.
    """
    if eta < 1 and threshold > 0.5:
        members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        found = [own[_adaptive_survivors(np, boxes[own], threshold, eta, pixel, most)] for own in members]
        return np.sort(np.concatenate([np.zeros(0, np.int64), *found]))[: most if most >= 0 else None]

    def clashes(better: Array, worse: Array) -> tuple[Array, Array]:
        """Positions in each of the two lists, of the pairs in which the first box would suppress the second."""
        rows, columns = np.nonzero((labels[better, None] == labels[worse]) & (better[:, None] < worse))
        is_clash = ~(_overlap(np, boxes[better[rows]], boxes[worse[columns]], pixel) <= threshold)
        return rows[is_clash], columns[is_clash]

    kept = np.zeros(0, np.int64)
    for start in range(0, len(boxes), _BLOCK):
        if 0 <= most <= len(kept):
            break
        block = np.arange(start, min(start + _BLOCK, len(boxes)))
        block = np.delete(block, clashes(kept, block)[1])
        kept = np.concatenate([kept, block[_unsuppressed(len(block), *clashes(block, block))]])
    return kept[: most if most >= 0 else None]


def _unsuppressed(count: int, better: Array, worse: Array) -> Array:
    """A box that is suppressed itself suppresses no other. Each round settles at least one more link of such chains."""
    is_kept = np.ones(count, bool)
    while True:
        following = np.ones(count, bool)
        following[worse[is_kept[better]]] = False
        if (following == is_kept).all():
            return is_kept
        is_kept = following


def _adaptive_survivors(xp: ArrayModule, boxes: Array, threshold: float, eta: float, pixel: int, most: int) -> Array:
    """As `_survivors` for one label, with a threshold that falls at each survivor, so that they go one at a time."""
    waiting, worst, kept = xp.arange(len(boxes)), xp.zeros(len(boxes), boxes.dtype), []
    while len(waiting) and len(kept) != most:
        kept.append(int(waiting[0]))
        threshold *= eta if threshold > 0.5 else 1
        worst = xp.maximum(worst[1:], _overlap(xp, boxes[kept[-1]], boxes[waiting[1:]], pixel))
        waiting, worst = waiting[1:][worst <= threshold], worst[worst <= threshold]
    return xp.asarray(kept, xp.int64)


def _by_class(xp: ArrayModule, scores: Array, found: dict[int, tuple[Array, Array]]) -> Found:
    """One list of what each class found, which is the scores and the numbers of its boxes."""
    nothing = (xp.zeros(0, xp.int64), scores.ravel()[:0], xp.zeros(0, xp.int64))
    parts = [(xp.full(len(numbers), label), kept, numbers) for label, (kept, numbers) in found.items()]
    labels, kept, numbers = (xp.concatenate(column) for column in zip(nothing, *parts, strict=True))
    return labels, kept, numbers


def _table(xp: ArrayModule, boxes: Array, images: Sequence[Found]) -> list[Array]:
    """The results, given the numbers that each image's boxes have among all boxes."""
    labels, scores, numbers = (xp.concatenate([xp.zeros(0), *(image[field] for image in images)]) for field in range(3))
    numbers = numbers.astype(xp.int32)
    rows = xp.column_stack([labels, scores, boxes.reshape(-1, 4)[numbers]]).astype(boxes.dtype)
    return [rows, numbers[:, None], xp.asarray([len(image[0]) for image in images], xp.int32)]


def _suppress_image(xp: ArrayModule, boxes: Array, scores: Array, attributes: dict[str, Any], is_ranked: bool) -> Found:
    """`boxes` and `scores` have a row for each class. A class's results are by score if ranked, else by number."""
    labels, numbers = np.divmod(np.flatnonzero(scores > attributes["score_threshold"]), max(scores.shape[1], 1))
    order = stable_order(xp, scores[labels, numbers], descending=True)
    order = order[labels[order] != attributes["background_label"]]
    if 0 <= (most := attributes["nms_top_k"]) < np.bincount(labels).max(initial=0):
        order = order[_ranks_within_labels(labels[order]) < most]
    labels, numbers = labels[order], numbers[order]
    limits = (
        attributes["nms_threshold"],
        attributes["nms_eta"],
        int(not attributes["normalized"]),
        attributes["keep_top_k"],
    )
    kept = _survivors(boxes[labels, numbers], labels, *limits)
    kept = kept[np.lexsort([kept if is_ranked else numbers[kept], labels[kept]])]
    return labels[kept], scores[labels[kept], numbers[kept]], numbers[kept]


def _ranks_within_labels(labels: Array) -> Array:
    """For each element, how many before it have its label."""
    order, ranks = stable_order(np, labels.astype(np.int32), descending=False), np.empty(len(labels), np.int64)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


@kernel()
@host_only
def multiclass_nms3(
    xp: ArrayModule, boxes: Array, scores: Array, rois_num: Array | None, *, attributes: dict[str, Any]
) -> list[Array]:
    images = []
    if scores.ndim == 3:
        for image, (own, rows) in enumerate(zip(boxes, scores, strict=True)):
            labels, kept, numbers = _suppress_image(
                xp, xp.broadcast_to(own, (len(rows), *own.shape)), rows, attributes, True
            )
            images.append((labels, kept, numbers + image * len(own)))
    else:
        for span in spans(rois_num, len(boxes)):
            labels, kept, numbers = _suppress_image(xp, boxes[span].swapaxes(0, 1), scores[span].T, attributes, False)
            images.append((labels, kept, (numbers + span.start) * scores.shape[1] + labels))
    return _table(xp, boxes, images)


def _decay(xp: ArrayModule, boxes: Array, attributes: dict[str, Any]) -> Array:
    """How much each box, given best first, loses to the better ones. One that is overlapped itself takes less."""
    is_better = xp.tri(len(boxes), k=-1, dtype=bool)
    overlap = xp.where(is_better, _overlap(xp, boxes[:, None], boxes, int(not attributes["normalized"])), 0)
    worst = xp.fmax.reduce(overlap, 1, initial=0)
    if attributes["use_gaussian"]:
        factors = xp.exp((worst * worst - overlap * overlap) * attributes["gaussian_sigma"])
    else:
        factors = (1 - overlap) / (1 - worst)
    return xp.fmin.reduce(xp.where(is_better, factors, 1), 1, initial=1)  # duplicates give 0 / 0, which is passed over


@kernel()
@host_only
def matrix_nms(xp: ArrayModule, boxes: Array, scores: Array, *, attributes: dict[str, Any]) -> list[Array]:
    images = []
    for image, (own, rows) in enumerate(zip(boxes, scores, strict=True)):
        found = {}
        for label, row in enumerate(rows):
            if label != attributes["background_label"]:
                numbers = _candidates(xp, row, attributes)
                decayed = row[numbers] * _decay(xp, own[numbers], attributes)
                is_kept = decayed > attributes["post_threshold"]
                found[label] = decayed[is_kept], numbers[is_kept]
        labels, kept, numbers = _by_class(xp, rows, found)
        chosen = _best(xp, kept, attributes["keep_top_k"])
        images.append((labels[chosen], kept[chosen], numbers[chosen] + image * len(own)))
    return _table(xp, boxes, images)


def _propose(
    xp: ArrayModule, scores: Array, deltas: Array, anchors: Array, extents: Array, attributes: dict[str, Any]
) -> Array:
    """Rows of box and score for one image, whose width and height are `extents`."""
    pixel, best = int(attributes["pixel_offset"]), _best(xp, scores, attributes["pre_nms_top_n"] or -1)
    boxes = decoded(xp, anchors[best], deltas[best, :2], xp.minimum(deltas[best, 2:], _MOST_GROWTH), pixel)
    boxes = xp.maximum(xp.minimum(boxes, xp.tile(extents, 2) - pixel), 0)
    is_large = (boxes[:, 2:] - boxes[:, :2] + pixel >= max(attributes["min_size"], 1)).all(1)
    rows = xp.column_stack([boxes, scores[best]])[is_large]
    if not len(rows):
        return xp.zeros((1, 5), scores.dtype)
    if attributes["nms_thresh"] <= 0:
        return rows
    limits = (attributes["nms_thresh"], attributes["eta"], pixel, attributes["post_nms_top_n"] or -1)
    return rows[_survivors(rows[:, :4], xp.zeros(len(rows), xp.int64), *limits)]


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
        images.append(_propose(xp, own.ravel(), moves.reshape(-1, 4) * variances, anchors, size[1::-1], attributes))
    rows = xp.concatenate([xp.zeros((0, 5), scores.dtype), *images])
    return [rows[:, :4], rows[:, 4:], xp.asarray([len(image) for image in images], xp.int32)]
