import numpy as np
import pytest
from scipy.special import expit, logit

from training.fitting.sureness import sure_from


def answers(seed, photos, shifts):
    """Each class's answers are right as often as their confidence says, but for its shift."""
    random = np.random.default_rng(seed)
    classes, rows = len(shifts), np.arange(photos)
    said, confidence = random.integers(classes, size=photos), random.uniform(0.7, 1.4, photos)
    confidence = expit(logit(confidence / 1.41) + 1)
    probabilities = np.tile(((1 - confidence) / (classes - 1))[:, None], classes)
    probabilities[rows, said] = confidence
    is_right = random.random(photos) < expit(logit(confidence) + np.array(shifts)[said])
    return probabilities, np.where(is_right, said, (said + 1) % classes)


@pytest.mark.parametrize("seed", range(5))
def test_sure_answers_are_right_95_times_in_100_on_other_photos(seed):
    shifts = [0, 0, -1, 0.5]
    least = sure_from(*answers(seed, 1200, shifts))
    probabilities, targets = answers(100 + seed, 50_000, shifts)
    said = probabilities.argmax(axis=1)
    is_sure = probabilities.max(axis=1) >= least[said]

    assert (said == targets)[is_sure].mean() == pytest.approx(0.95, abs=0.02)
    assert least[2] > least[3]


def test_a_model_that_is_wrong_however_confident_is_never_sure():
    probabilities, _ = answers(0, 2000, [0, 0])

    assert (sure_from(probabilities, np.arange(2000) % 2) > 1).all()
