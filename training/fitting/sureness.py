"""For each class, the confidence from which the model's answers are right 95% of the time.

A class has a few dozen validation photos, too few to read that off. So the chance of being right
is fitted as a curve of the confidence. All classes share its slope, and each has a shift of its
own, which stays small unless its photos insist.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

RIGHT = 0.95

_SPREAD = 0.5  # Expected of each shift and of the slope, in logits.
_GRID = np.linspace(0.5, 0.999, 500)


def sure_from(probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """From calibrated answers for validation photos. Over 1 for a class that is never sure."""
    answers, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1).astype(float)
    slope, shifts = _curves(confidence, answers, answers == targets, probabilities.shape[1])
    least = np.empty(len(shifts))
    for number, shift in enumerate(shifts):
        own = confidence[answers == number]
        above = own >= _GRID[:, None]
        # The threshold counts as one answer, so that it does not slide down through a gap.
        chances = above @ expit(slope * _logits(own) + shift) + expit(slope * logit(_GRID) + shift)
        is_enough = chances / (above.sum(axis=1) + 1) >= RIGHT
        least[number] = _GRID[is_enough.argmax()] if is_enough.any() else 2
    return least


def _curves(
    confidence: np.ndarray, answers: np.ndarray, right: np.ndarray, classes: int
) -> tuple[float, np.ndarray]:
    """Logistic regression, drawn towards taking the confidence at its word."""
    logits = _logits(confidence)

    def loss_and_slope(values: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (1 + values[0]) * logits + values[1] + values[2:][answers]
        errors = expit(scores) - right
        slope = np.r_[errors @ logits, errors.sum(), np.bincount(answers, errors, classes)]
        loss = -log_expit(np.where(right, scores, -scores)).sum()
        return loss + values @ values / (2 * _SPREAD**2), slope + values / _SPREAD**2

    values = minimize(loss_and_slope, np.zeros(2 + classes), jac=True, method="L-BFGS-B").x
    return 1 + values[0], values[1] + values[2:]


def _logits(confidence: np.ndarray) -> np.ndarray:
    return np.asarray(logit(confidence.clip(1e-4, 1 - 1e-4)))
