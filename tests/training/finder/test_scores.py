"""A finder's scores, and the rule that promotes it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from training.field.found import Found
from training.finder.contest import judge
from training.finder.scores import Marked


def trial(seed, frames=6, skill=0.8):
    """True boxes, and those of a finder that misses some, shifts the rest and imagines others."""
    random, found, truths = np.random.default_rng(seed), [], []
    for _ in range(frames):
        corners = random.uniform(0, 400, (40, 2))
        boxes = np.hstack([corners, corners + random.uniform(15, 40, (40, 2))])
        is_real = np.arange(40) < 30
        seen = random.random(40) < np.where(is_real, skill, 0.5)
        scores = (0.3 * is_real + random.uniform(0.1, 0.6, 40))[seen]
        order = np.argsort(-scores)
        found.append(Found((boxes + random.normal(0, 2, (40, 4)))[seen][order], scores[order]))
        truths.append(boxes[is_real])
    return found, truths


def as_coco(boxes_by_frame):
    rows = [(frame, *row) for frame, rows in enumerate(boxes_by_frame) for row in rows]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": frame} for frame in range(len(boxes_by_frame))],
        "categories": [{"id": 1}],
        "annotations": [
            {"id": n, "image_id": frame, "category_id": 1, "iscrowd": 0, "area": 1, "score": score}
            | {"bbox": [*box[:2], *(box[2:] - box[:2])]}
            for n, (frame, box, score) in enumerate(rows, 1)
        ],
    }
    coco.createIndex()
    return coco


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_average_precision_is_cocos(seed):
    found, truths = trial(seed)
    true = as_coco([[(box, 1) for box in truth] for truth in truths])
    scoring = COCOeval(true, as_coco([list(zip(*one, strict=True)) for one in found]), "bbox")
    scoring.evaluate()
    scoring.accumulate()
    expected = scoring.eval["precision"][0, :, 0, 0, -1].mean()
    assert Marked.of(found, truths).average_precision() == pytest.approx(expected)


def test_errors_of_counts_do_not_cancel_between_frames():
    box = np.array([[0.0, 0, 10, 10]])
    found = [Found(np.vstack([box, box + 50]), np.array([0.9, 0.6])), Found(box, np.array([0.2]))]
    marked = Marked.of(found, [box, box])
    assert (marked.count_error(0.5), marked.f1(0.5), marked.count_error(0.1)) == (1, 0.5, 0.5)


def test_the_threshold_parts_insects_from_the_rest():
    assert 0.35 < Marked.of(*trial(0, frames=20, skill=1)).best_threshold() < 0.6


@pytest.mark.parametrize(
    ("skill", "frames", "promoted"),
    [(0.8, 8, True), (0.95, 8, True), (0.7, 8, False), (0.4, 1, False)],
)
def test_a_candidate_is_refused_if_it_is_shown_to_be_worse(skill, frames, promoted):
    candidate, current = (Marked.of(*trial(0, frames, own)) for own in (skill, 0.8))
    assert judge(list(map(str, range(frames))), candidate, current).promoted == promoted
