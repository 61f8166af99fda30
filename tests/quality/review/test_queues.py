import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.dataset.taxonomy import Taxon
from quality.review.finding import similar
from quality.review.noise import label_noise
from quality.review.queues import WORK, Queue
from tests.quality.review.photos import CLASSES, curated_of, decided, desk_of, photo, predictions_of


def queue(which, rows, predictions=None, log=(), taxonomy=()):
    return desk_of(rows, predictions, log, taxonomy).queues[which]


def test_the_most_confident_mistakes_come_first_and_one_a_group():
    rows = [photo(id_, split="val") for id_ in ("right", "unsure", "sure")]
    rows += [photo("burst", split="val", group="sure"), photo("trained on")]
    said = {
        "right": ("moth", 0.99),
        "unsure": ("beetle", 0.5),
        "sure": ("beetle", 0.9),
        "burst": ("beetle", 0.8),
        "trained on": ("beetle", 0.9),
    }
    assert queue(Queue.MISCLASSIFIED, rows, predictions_of(said)).tolist() == ["sure", "unsure"]


def test_older_predictions_are_judged_by_todays_labels_and_taxonomy():
    rows = [photo("fixed", "beetle", split="val"), photo("merged", "moth", split="val")]
    rows += [photo("new", split="val")]
    said = {"fixed": ("beetle", 0.9), "merged": ("hopper", 0.9), "gone": ("moth", 0.9)}
    merged = [Taxon("moth", synonyms=("hopper",))]
    assert queue(Queue.MISCLASSIFIED, rows, predictions_of(said), taxonomy=merged).empty


@pytest.fixture
def one_wrong_label():
    rows = [photo(f"{name}{n}", name) for name in CLASSES for n in range(10)]
    said = {row["id"]: (row["label"], 0.8) for row in rows} | {"moth3": ("beetle", 0.95)}
    return rows, predictions_of(said)


def test_a_training_photo_that_looks_like_another_class_is_queued(one_wrong_label):
    pytest.importorskip("cleanlab")
    assert queue(Queue.WRONG_LABELS, *one_wrong_label).tolist() == ["moth3"]


def test_without_cleanlab_the_queues_are_still_built(one_wrong_label, monkeypatch):
    monkeypatch.setitem(sys.modules, "cleanlab", None)
    assert queue(Queue.WRONG_LABELS, *one_wrong_label).empty


def test_a_class_that_a_curator_has_made_up_waits_until_it_is_confirmed_or_emptied():
    rows, log = [photo("a"), photo("b")], [decided("a", "relabel", "mothh")]
    assert queue(Queue.WAITING, rows, log=log).tolist() == ["a"]
    assert queue(Queue.WAITING, rows, log=[*log, decided("a", "confirm", "mothh")]).empty
    assert curated_of(rows, log).classes == ["moth", "mothh"]
    assert curated_of(rows, [*log, decided("a", "relabel", "moth")]).classes == ["moth"]


def test_unlabelled_photos_are_uncertain_first_but_not_alike():
    said = {"a": 0.4, "like a": 0.41, "other": 0.6, "odd": 0.5}
    rows = [photo(id_, None, "unlabelled") for id_ in (*said, "arrived later")]
    predictions = predictions_of(
        {id_: ("moth", sure) for id_, sure in said.items()},
        unknown=["odd"],
        embeddings=np.array([[1, 0], [1, 0.05], [0, 1], [1, 1]]),
    )
    unlabelled = queue(Queue.UNLABELLED, rows, predictions).tolist()
    assert unlabelled == ["a", "other", "like a", "arrived later"]
    assert queue(Queue.NEW_SPECIES, rows, predictions).tolist() == ["odd"]
    assert similar(desk_of(rows, predictions), "a").tolist() == [
        "a",
        "like a",
        "odd",
        "other",
    ]


def test_every_dropped_copy_is_queued_until_it_is_judged_and_the_doubtful_come_first():
    rows = [photo("a"), photo("a2", status="copy", copy_of="a"), photo("b")]
    rows += [photo("crop", status="copy", copy_of="b", original_width=200)]
    rows += [photo("a3", status="copy", copy_of="a")]
    assert queue(Queue.COPIES, rows).tolist() == ["crop", "a2", "a3"]
    log = [
        decided("a2", "is_a_copy"),
        decided("crop", "not_a_copy"),
        decided("a", "confirm", "moth"),
    ]
    assert queue(Queue.COPIES, rows, log=log).tolist() == ["a3"]


def test_a_restored_photo_still_comes_up_for_its_label():
    rows = [photo("a", None, "unlabelled")]
    assert queue(Queue.UNLABELLED, rows, log=[decided("a", "restore")]).tolist() == ["a"]


class TestSpotCheck:
    rows = tuple(photo(f"{number:03d}", split="test") for number in range(50))

    def test_no_view_shows_its_predictions(self):
        predictions = predictions_of({row["id"]: ("beetle", 0.9) for row in self.rows})
        desk = desk_of(self.rows, predictions)
        sample = desk.queues[Queue.SPOT_CHECK]
        assert (len(sample), len(desk.queues[Queue.MISCLASSIFIED])) == (10, 40)
        assert desk.photos.predicted[sample].isna().all()

    def test_it_ends_and_gives_the_label_noise(self):
        first, second, *others = queue(Queue.SPOT_CHECK, self.rows)
        spot = {"queue": Queue.SPOT_CHECK.title, "earlier": "moth"}
        log = [decided(first, "relabel", "beetle", **spot), decided(second, "reject", **spot)]
        log += [decided(id_, "confirm", "moth", **spot) for id_ in others]
        log += [decided("049", "relabel", "beetle", queue=Queue.MISCLASSIFIED.title)]
        assert queue(Queue.SPOT_CHECK, self.rows, log=log).empty
        assert dict(label_noise(curated_of(self.rows, log))) == pytest.approx(
            {"reviewed": 10, "wrong": 2, "low": 0.057, "high": 0.510}, abs=0.001
        )
        assert label_noise(curated_of(self.rows, log[-1:])) is None


@st.composite
def data_sets(draw):
    statuses = ["included"] * 4 + ["conflict", "unlabelled", "waiting", "rejected"]
    rows, said = [], {}
    for id_ in map(str, range(draw(st.integers(0, 14)))):
        status, given = draw(st.sampled_from(statuses)), draw(st.sampled_from(CLASSES))
        label = None if status in ("conflict", "unlabelled") else given
        given = None if status == "unlabelled" else given
        other = "another" if status == "conflict" else given
        split, group = (
            draw(st.sampled_from(["train", "test"])),
            draw(st.sampled_from([id_, "visit"])),
        )
        rows.append(photo(id_, label, status, split, group=group, given_label=given))
        if status == "conflict" or draw(st.booleans()):
            rows.append(
                photo(f"{id_} again", label, "copy", copy_of=id_, group=group, given_label=other)
            )
        if draw(st.booleans()):
            said[id_] = draw(st.sampled_from(CLASSES)), draw(st.floats(0.4, 1))
    return rows, predictions_of(said) if said else None


@settings(max_examples=40)
@given(data_sets(), st.data())
def test_a_decided_photo_leaves_the_queues_and_an_undoing_puts_all_back(data_set, data):
    rows, predictions = data_set
    ids = data.draw(st.sets(st.sampled_from([row["id"] for row in rows]))) if rows else ()
    before, log = (
        desk_of(rows, predictions),
        [decided(id_, "confirm", "moth") for id_ in sorted(ids)],
    )
    after = before.after(log)
    undone = before.after(log + [decided(id_, "undo") for id_ in ids])
    done = set(map(after.curated.kept, ids))
    for which in WORK:
        assert done.isdisjoint(after.queues[which])
        assert undone.queues[which].tolist() == before.queues[which].tolist()
        if which not in (Queue.COPIES, Queue.CONFLICTS):
            assert after.photos.group[after.queues[which]].is_unique
