import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

from pipeline.dataset.taxonomy import Taxon, Taxonomy
from tests.training.guessing import photos, saying
from training.scoring import plots, scores
from training.scoring.scores import Guesses


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("abc")), min_size=1))
def test_scores_by_class_are_scikit_learns(pairs):
    labels, names = zip(*pairs, strict=True)
    found = scores.by_class(saying(names).marked(photos(labels)))
    expected = precision_recall_fscore_support(
        labels, names, labels=sorted(set(labels)), average=None, zero_division=0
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
