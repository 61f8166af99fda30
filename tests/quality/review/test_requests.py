import pytest

from pipeline.dataset.decisions import Action, record
from pipeline.dataset.taxonomy import Taxon
from pipeline.errors import PestlineError
from quality.review import requests
from quality.review.curated import Curated
from quality.review.requests import Request
from testbed.site import insect
from tests.quality.review.photos import curated_of, decided, photo

ROWS = [photo("a"), photo("copy", status="copy", copy_of="a"), photo("b", "Stem borer")]


def decide(id_, action, label=None, log=(), taxonomy=()):
    request = Request("it", id_, Action(action), label)
    decisions = requests.decide(curated_of(ROWS, log, taxonomy), [request], "second")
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


def test_rejecting_a_dropped_copy_never_takes_the_kept_photo_out_unasked():
    with pytest.raises(PestlineError, match=r"left out already, as a copy of 'a\.jpg' in uploads"):
        decide("copy", "reject")
    both = [Request("it", id_, Action.REJECT) for id_ in ("a", "copy")]
    assert [one.id for one in requests.decide(curated_of(ROWS), both, "first")] == ["a"]


def test_a_photo_confirmed_under_a_merge_returns_to_its_own_class_when_that_is_undone(site):
    site.upload("aphid/a.jpg", insect(1))
    site.workspace.taxonomy.write_text("class,synonyms\nweevil,aphid\n")
    request = Request("it", site.assemble().id.item(), Action.CONFIRM)
    record(site.workspace, requests.decide(Curated.load(site.workspace), [request], "first"))
    assert site.assemble().label.item() == "weevil"
    site.workspace.taxonomy.write_text("class,synonyms\n")
    assert site.assemble().label.item() == "aphid"
