import pandas as pd
import pytest

from benchmarks.promotion import year
from pipeline.dataset.taxonomy import Taxon, Taxonomy
from tests.training.guessing import photos, saying
from training.registry.best import BestAnswers
from training.registry.contest import Best, judge, stays_best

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


@pytest.mark.parametrize(
    ("before", "after", "promoted"), [(3, 0, False), (2, 0, True), (7, 3, False), (7, 4, True)]
)
def test_a_collapse_on_a_class_of_ten_photos_is_refused(before, after, promoted):
    labels = "a" * 100 + "c" * 10
    current = saying("b" * 30 + "a" * 70 + ("c" * before).ljust(10, "a"))
    promotion = judge(photos(labels), saying("a" * 100 + ("c" * after).ljust(10, "a")), current)

    assert promotion.promoted == promoted
    assert ("collapses on 'c'" in promotion.reason) != promoted


NEW = "a" * 50 + "b" * 50 + "n" * 50
BEFORE_NEW = saying(NEW[:100] + "a" * 50, "ab")


def test_a_new_class_that_swallows_an_old_one_is_refused_and_the_merge_suggested():
    promotion = judge(photos(NEW), saying("n" * 20 + NEW[20:], "abn"), BEFORE_NEW)

    assert not promotion.promoted
    assert "'n' swallows 'a' (recall from 100% to 60%). If they are one" in promotion.reason


def test_a_new_class_may_cost_the_old_ones_a_few_photos():
    promotion = judge(photos(NEW), saying("n" * 8 + NEW[8:], "abn"), BEFORE_NEW)

    assert promotion.promoted
    assert (promotion.comparison.candidate, promotion.comparison.current) == (142 / 150, 100 / 150)


def test_a_new_class_hides_no_loss_among_the_old_ones():
    promotion = judge(photos(NEW), saying("b" * 12 + NEW[12:], "abn"), BEFORE_NEW)

    assert "worse on the classes that both know" in promotion.reason


def test_small_losses_do_not_add_up():
    best = Best("model-v1", list("abc"), pd.Series(list(LABELS)))
    current, candidate = (saying("b" * lost + LABELS[lost:]) for lost in (8, 10))

    assert judge(photos(LABELS), candidate, current).promoted
    assert "worse than model-v1" in judge(photos(LABELS), candidate, current, best).reason
    assert stays_best(best, photos(LABELS), candidate)
    assert min(year(-4 / 260, seed, nights=20).change for seed in range(5)) > -0.08


def test_the_best_model_is_read_in_todays_names_on_the_photos_that_it_saw():
    then = photos("ab").assign(id=["first", "second"])
    now = photos("zbb").assign(id=["first", "later", "second"])
    best = BestAnswers.of("1", then, saying("ac")).today("", now, Taxonomy([Taxon("z", ("a",))]))

    assert best.answers.fillna("").tolist() == ["z", "", "c"]


def test_a_model_of_other_classes_is_replaced():
    assert judge(photos("ab"), saying("ba"), saying("xy", "xy")).promoted
