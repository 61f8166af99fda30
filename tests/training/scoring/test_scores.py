import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

from pipeline.dataset.taxonomy import Taxon, Taxonomy
from training.registry.contest import judge
from training.scoring import plots, scores
from training.scoring.scores import Guesses


def photos(labels, groups=None):
    return pd.DataFrame({"label": list(labels), "group": groups or range(len(labels))})


def saying(names, classes="abc"):
    """A model that names these classes, and whose second choice is always the first class."""
    second = np.linspace(0.02, 0, len(classes))
    chosen = np.array([[name == other for other in classes] for name in names])
    return Guesses(list(classes), 0.9 * chosen + second)


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("abc")), min_size=1))
def test_scores_by_class_are_scikit_learns(pairs):
    labels, names = zip(*pairs, strict=True)
    found = scores.by_class(saying(names).marked(photos(labels)))
    expected = precision_recall_fscore_support(
        labels, names, labels=sorted(set(labels)), zero_division=0
    )

    np.testing.assert_allclose(found[["precision", "recall", "f1", "photos"]].T, expected)


def test_a_class_that_the_model_lacks_counts_as_wrong():
    found = scores.overall(saying("abba").marked(photos("aabz")))

    assert (found.top1.value, found.top5.value) == (0.5, 0.75)
    assert found.macro_recall.value == pytest.approx((0.5 + 1 + 0) / 3)


def test_relatives_widen_the_interval():
    def width(groups):
        top1 = scores.overall(saying("a" * 200 + "b" * 200).marked(photos("a" * 400, groups))).top1
        return top1.high - top1.low

    assert width(None) == pytest.approx(2 * 1.96 * 0.5 / 400**0.5, rel=0.15)
    assert width([n // 25 for n in range(400)]) == pytest.approx(2 * 1.96 * 0.5 / 4, rel=0.15)


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    marked = pd.DataFrame(
        {"confidence": [0.95, 0.95, 0.55, 1.0], "right": [True, False, True, True]}
    )

    assert scores.calibration(marked).error == pytest.approx((3 * 0.3 + 0.45) / 4)


def test_an_old_model_is_read_in_the_names_of_today():
    old = Guesses(["aphid", "greenfly", "rice_moth"], np.array([[0.3, 0.3, 0.4]]))
    today = old.in_todays_names(Taxonomy([Taxon("aphid", ("greenfly",))]), ["aphid", "Rice moth"])

    assert dict(zip(today.classes, today.probabilities[0], strict=True)) == {
        "aphid": 0.6,
        "Rice moth": 0.4,
    }


def test_any_class_name_can_be_plotted():
    names = [r"$\broken{$", "稻飞虱", "x" * 300]

    assert plots.confusion(saying(names, names).marked(photos(names))).startswith(b"\x89PNG")


LABELS = "a" * 100 + "b" * 100 + "c" * 20


def test_a_candidate_within_chance_of_the_current_model_is_promoted():
    promotion = judge(photos(LABELS), saying("bbb" + LABELS[3:]), saying(LABELS[:-2] + "aa"))

    assert promotion.promoted
    assert promotion.comparison.candidate < promotion.comparison.current


def test_a_worse_candidate_is_refused():
    promotion = judge(photos(LABELS), saying("b" * 12 + LABELS[12:]), saying(LABELS))

    assert not promotion.promoted
    assert "worse" in promotion.reason


def test_errors_on_one_burst_of_relatives_are_not_proof():
    groups = [0] * 12 + list(range(1, 209))

    assert judge(photos(LABELS, groups), saying("b" * 12 + LABELS[12:]), saying(LABELS)).promoted


@pytest.mark.parametrize(("count", "promoted"), [(20, False), (19, True)])
def test_a_collapse_on_a_class_of_twenty_photos_is_refused(count, promoted):
    labels = "a" * 100 + "c" * count
    promotion = judge(photos(labels), saying("a" * len(labels)), saying("b" * 30 + labels[30:]))

    assert promotion.promoted == promoted
    assert ("collapses on 'c'" in promotion.reason) != promoted


def test_a_new_class_does_not_count_against_the_candidate():
    labels = "a" * 50 + "b" * 50 + "n" * 50
    candidate = saying("n" * 40 + "a" * 10 + "b" * 100, "abn")
    promotion = judge(photos(labels), candidate, saying(labels[:100] + "a" * 50, "ab"))

    assert promotion.promoted
    assert (promotion.comparison.photos, promotion.comparison.candidate) == (100, 1)


def test_a_model_of_other_classes_is_replaced():
    assert judge(photos("ab"), saying("ba"), saying("xy", "xy")).promoted
