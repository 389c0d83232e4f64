"""Sorting and suppression take short cuts on large inputs. Each gives what the plain way does."""

import numpy as np
import piragua as pg
import pytest
from support import assert_matches_eager, build, feed_of, random


def elements(shape, dtype, has_ties):
    random = np.random.default_rng(shape)
    if np.dtype(dtype).kind != "f":
        low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return (
            random.choice([low, high, 0, 1], shape).astype(dtype)
            if has_ties
            else random.integers(low, high, shape, dtype, True)
        )
    special = random.choice([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1], shape)
    return np.where(has_ties & (random.random(shape) < 0.3), special, random.standard_normal(shape)).astype(dtype)


def plain_order(x, descending):
    return (
        x.shape[-1] - 1 - np.argsort(x[..., ::-1], -1, "stable")[..., ::-1]
        if descending
        else np.argsort(x, -1, "stable")
    )


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int32", "int64", "uint8", "bool"])
@pytest.mark.parametrize("shape", [(70,), (5, 300), (2, 17_001)])
@pytest.mark.parametrize("has_ties", [False, True])
@pytest.mark.parametrize("descending", [False, True])
def test_sorts_keep_equal_elements_in_order_and_nan_largest(dtype, shape, has_ties, descending):
    x = elements(shape, dtype, has_ties)
    expected = plain_order(x, descending)
    np.testing.assert_array_equal(pg.argsort(x.T, 0, descending).T, expected, strict=True)
    for count in (1, 7, shape[-1] // 2, shape[-1]):
        np.testing.assert_array_equal(pg.topk(x, count, largest=descending)[1], expected[..., :count], strict=True)


@pytest.mark.parametrize("largest", [False, True])
def test_a_long_row_may_be_nearly_all_nan(largest):
    x = np.full(20_000, np.nan, np.float32)
    x[[5, 19_999]] = 2, 1
    np.testing.assert_array_equal(pg.topk(x, 4, largest=largest)[1], plain_order(x, largest)[:4])


def overlap(first, second):
    sides = np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])
    shared = sides.clip(0).prod()
    return shared / ((first[2:] - first[:2]).prod() + (second[2:] - second[:2]).prod() - shared)


def greedy(boxes, scores, each, most):
    found = []
    for label, row in enumerate(scores):
        kept = []
        for number in [n for n in np.argsort(-row, kind="stable") if row[n] > 0.2][: each if each >= 0 else None]:
            kept += [number] if all(overlap(boxes[other], boxes[number]) <= 0.25 for other in kept) else []
        found += [(label, row[number], *boxes[number]) for number in kept]
    best = np.argsort([-row[1] for row in found], kind="stable")[: most if most >= 0 else None]
    return np.float32(found)[np.sort(best)]


@pytest.mark.parametrize(("each", "most"), [(-1, -1), (40, -1), (-1, 30), (60, 70)])
def test_suppression_of_all_classes_together_is_the_greedy_one(each, most):
    random = np.random.default_rng(0)
    corners = random.integers(0, 40, (150, 2))
    boxes = np.float32(np.concatenate([corners, corners + random.integers(4, 14, corners.shape)], 1))
    scores = np.float32(random.integers(0, 32, (3, 150)) / 32)
    limits = {
        "score_threshold": 0.2,
        "nms_top_k": each,
        "keep_top_k": most,
        "nms_threshold": 0.25,
        "background_label": -1,
    }
    program = build(lambda b, boxes, scores: b.multiclass_nms3(boxes, scores, **limits)[0], [1, 150, 4], [1, 3, 150])
    (rows,) = pg.Executor(program).run(feed_of(boxes[None], scores[None]))
    np.testing.assert_array_equal(rows, greedy(boxes, scores, each, most))


@pytest.mark.parametrize("ratio", [-1, 2])
@pytest.mark.parametrize("declared", [None, 0])
def test_roi_align_as_a_loop_over_its_boxes(ratio, declared):
    def aligned(b, x, boxes, counts):
        return b.roi_align(x, boxes, counts, 2, 3, 0.5, ratio, True)

    executor = pg.Executor(program := build(aligned, [2, 9, 8, 11], [declared, 4], ([2], "int32")))
    x, boxes = random(2, 9, 8, 11), np.float32([[1, 2, 19, 9], [-9, -9, 40, 40], [5, 5, 5, 5], [8, 3, 2, 14]])
    assert_matches_eager(program, feed_of(x, boxes[:0], np.int32([0, 0])), executor=executor)
    if declared is None:
        assert_matches_eager(program, feed_of(x, boxes, np.int32([1, 3])), executor=executor)
        for faulty, counts, message in [(boxes, [1, 2], "do not add up"), (boxes * np.inf, [1, 3], "not finite")]:
            with pytest.raises(pg.Error, match=message):
                executor.run(feed_of(x, faulty, np.int32(counts)))
