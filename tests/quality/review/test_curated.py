import pytest

from pipeline.dataset.decisions import Action, record, standing
from pipeline.dataset.taxonomy import Taxon
from pipeline.errors import PestlineError
from quality.review.curated import Curated, Request
from testbed.site import insect
from tests.quality.review.photos import curated_of, decided, photo

ROWS = [photo("a"), photo("copy", status="copy", copy_of="a"), photo("b", "Stem borer")]


def decide(id_, action, label=None, log=(), taxonomy=()):
    request = Request("it", id_, Action(action), label)
    decisions = curated_of(ROWS, log, taxonomy).decide([request], "second")
    return [(d.action, d.label, d.earlier) for d in decisions]


def test_a_decision_carries_its_label_and_the_earlier_value():
    assert decide("a", "confirm") == [("confirm", "moth", "moth")]
    assert decide("a", "reject") == [("reject", None, "included")]
    log = [decided("copy", "relabel", "beetle")]
    assert decide("a", "relabel", "hopper", log) == [("relabel", "hopper", "beetle")]


def test_another_spelling_or_a_synonym_makes_no_new_class():
    assert decide("a", "relabel", " stem_BORER") == [("relabel", "Stem borer", "moth")]
    taxonomy = [Taxon("moth", synonyms=("Noctuid",))]
    assert decide("a", "relabel", "noctuid", taxonomy=taxonomy) == [("confirm", "moth", "moth")]


def test_restore_undoes_whatever_keeps_a_photo_out():
    assert decide("copy", "restore") == [("not_a_copy", None, "copy")]
    assert decide("copy", "restore", log=[decided("a", "reject")]) == [
        ("restore", None, "rejected")
    ]
    assert decide("a", "restore") == []


@pytest.mark.parametrize(
    ("action", "label", "fault"),
    [
        ("relabel", None, "needs a label"),
        ("relabel", "Unknown", "needs a class"),
        ("not_a_copy", None, "not dropped as a copy"),
    ],
)
def test_a_request_that_means_nothing_is_refused(action, label, fault):
    with pytest.raises(PestlineError, match=fault):
        decide("a", action, label)


def test_undo_takes_back_a_curators_own_last_click_and_nobody_elses():
    log = [decided("copy", "confirm", "moth")]
    requests = [Request("it", id_, Action.REJECT) for id_ in "ab"]
    log += curated_of(ROWS, log).decide(requests, "first")
    log += [decided("b", "restore", who="second")]
    log += curated_of(ROWS, log).undo_last("first")
    left = [(d.id, d.action) for d in standing(log)]
    assert left == [("copy", "confirm"), ("b", "reject"), ("b", "restore")]


def test_undo_on_a_photo_reaches_a_decision_made_on_its_copy():
    log = [decided("copy", "relabel", "beetle")]
    assert standing(log + curated_of(ROWS, log).undo(["a", "copy", "b"], "second")) == []


def test_a_photo_confirmed_under_a_merge_returns_to_its_own_class_when_that_is_undone(site):
    site.upload("aphid/a.jpg", insect(1))
    site.workspace.taxonomy.write_text("class,synonyms\nweevil,aphid\n")
    request = Request("it", site.assemble().id.item(), Action.CONFIRM)
    record(site.workspace, Curated.load(site.workspace).decide([request], "first"))
    assert site.assemble().label.item() == "weevil"
    site.workspace.taxonomy.write_text("class,synonyms\n")
    assert site.assemble().label.item() == "aphid"
