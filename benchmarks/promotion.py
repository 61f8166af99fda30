"""Years of nightly candidates whose true accuracy is known, through the rule that promotes."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from benchmarks.figures import Figure
from training.registry.contest import Best, judge, stays_best
from training.scoring.scores import Guesses

_YEARS, _NIGHTS = 8, 365
_PHOTOS, _CLASSES, _TOP1 = 260, 12, 0.62  # As on the rice pests.
_OWN_LUCK = 0.14  # Then two equal models disagree on whether 6% of the photos are right.
_CLEARLY = 0.03  # Worse than the best model that was promoted.
# The change in true top-1 from one night to the next.
_DRIFTS = {
    "Equal candidates": 0,
    "Better by 10 points a year": 0.1 / _NIGHTS,
    "Worse by 10 points a year": -0.1 / _NIGHTS,
    "Worse by four validation photos a night": -4 / _PHOTOS,
}


class Outcome(NamedTuple):
    wrong_promotions: float  # Of the candidates that are clearly worse. NaN if none is.
    wrong_refusals: float  # Of those that are no worse than the best.
    change: float  # In the true top-1 of the current model.


def run(data: Path, scratch: Path) -> Iterator[Figure]:
    for work, drift in _DRIFTS.items():
        own, plain = (
            _in_words(pd.DataFrame(year(drift, seed, keeps_best) for seed in range(_YEARS)).mean())
            for keeps_best in (True, False)
        )
        yield Figure(work, own, f"Against the current model alone: {plain}")


def year(drift: float, seed: int, keeps_best: bool = True, nights: int = _NIGHTS) -> Outcome:
    """Each photo has a difficulty that all models share, and each model some luck of its own."""
    rng, names = np.random.default_rng(seed), [f"class {n:02}" for n in range(_CLASSES)]
    shares = np.geomspace(1, 5, _CLASSES)
    labels = rng.choice(_CLASSES, _PHOTOS, p=shares / shares.sum())
    val = pd.DataFrame({"label": np.array(names)[labels], "group": range(_PHOTOS)})
    difficulty = rng.normal(size=_PHOTOS) * np.sqrt(1 - _OWN_LUCK**2)

    def model(top1: float) -> Guesses:
        is_wrong = difficulty + _OWN_LUCK * rng.normal(size=_PHOTOS) > ndtri(top1)
        return Guesses(names, np.eye(_CLASSES)[(labels + is_wrong) % _CLASSES])

    current, in_use, highest = model(_TOP1), _TOP1, _TOP1
    best, worse, no_worse = Best("", names, pd.Series(current.answers)), [], []
    for night in range(1, nights + 1):
        if (top1 := _TOP1 + night * drift) < 1 / _CLASSES:
            break
        candidate = model(top1)
        is_promoted = judge(val, candidate, current, best if keeps_best else None).promoted
        if top1 <= highest - _CLEARLY:
            worse.append(is_promoted)
        elif top1 >= highest:
            no_worse.append(not is_promoted)
        if is_promoted:
            current, in_use, highest = candidate, top1, max(highest, top1)
            if not stays_best(best, val, candidate):
                best = best._replace(answers=pd.Series(candidate.answers))
    return Outcome(pd.Series(worse).mean(), pd.Series(no_worse).mean(), in_use - _TOP1)


def _in_words(mean: pd.Series) -> str:
    rates = {"wrongly promoted": mean.wrong_promotions, "wrongly refused": mean.wrong_refusals}
    said = [f"{rate:.1%} {name}" for name, rate in rates.items() if pd.notna(rate)]
    return f"{', '.join(said)}; top-1 ends at {100 * mean.change:+.1f} points"
