"""Whether the candidate replaces the current model. A pure rule, on validation photos only."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.dataset.promotion import HeadToHead, Promotion
from training.scoring.scores import Guesses

_DOUBT = 0.05  # How often a candidate that is just as good may be refused as worse.
_DOUBT_OF_BEST = 0.005  # Less, since the best of many was also the luckiest.
# A class collapses if it loses half of its right answers, or all of them. One is swallowed if a
# third of them go to one new class. These are the fewest groups of photos that show each.
_HALVED, _LOST, _SWALLOWED = 4, 3, 3


class Best(NamedTuple):
    """The best model that was promoted. Small losses add up, so each is also held against it."""

    name: str
    classes: list[str]
    answers: pd.Series  # By the index of the validation photos, null for those that came later.


class _Gain(NamedTuple):
    """Of the candidate's top-1 over another model's, on the same photos."""

    photos: int
    candidate: float
    other: float
    error: float  # Relatives are no independent evidence, so it is that of their groups.

    @classmethod
    def of(cls, photos: pd.DataFrame, candidate: np.ndarray, other: np.ndarray) -> _Gain:
        labels = photos.label.to_numpy()
        new, old = candidate == labels, other == labels
        gains = new.astype(float) - old
        by_group = np.bincount(pd.factorize(photos.group)[0], gains - gains.mean())
        return cls(len(new), new.mean(), old.mean(), float(np.linalg.norm(by_group)) / len(new))

    def bound(self, share: float) -> float:
        return self.candidate - self.other + NormalDist().inv_cdf(share) * self.error

    def __str__(self) -> str:
        scores = f"top-1 {self.candidate:.1%} against {self.other:.1%}"
        return f"{scores} on {self.photos:,} validation photos"


def judge(
    val: pd.DataFrame, candidate: Guesses, current: Guesses, best: Best | None = None
) -> Promotion:
    """Each model answers as it will in the field, among all its classes."""
    shared = sorted(set(candidate.classes) & set(current.classes))
    if not val.label.isin(shared).any():
        return Promotion(promoted=True, reason="The current model knows none of today's classes.")
    gain = _Gain.of(val, candidate.answers, current.answers)
    falls = list(_falls(val, candidate, current))
    faults = [fall.sentence for fall in falls if fall.new_class]
    # A new class is a gain, behind which a loss on the others must not hide.
    on_shared = _among(val, candidate, shared, current.among(shared).answers)
    if gain.bound(1 - _DOUBT) < 0:
        faults.append(f"The candidate is worse than the current model: {gain}.")
    elif on_shared and on_shared.bound(1 - _DOUBT) < 0:
        faults.append(f"The candidate is worse on the classes that both know: {on_shared}.")
    elif (behind := _against(best, val, candidate)) and behind.bound(1 - _DOUBT_OF_BEST) < 0:
        assert best is not None
        faults.append(f"The candidate is worse than {best.name}, the best so far: {behind}.")
    else:
        faults += [fall.sentence for fall in falls if not fall.new_class]
    comparison = HeadToHead(
        photos=gain.photos,
        classes=len(shared),
        candidate=gain.candidate,
        current=gain.other,
        low=gain.bound(_DOUBT),
        high=gain.bound(1 - _DOUBT),
        collapsed={fall.label: (fall.before, fall.after) for fall in falls},
    )
    reason = " ".join(faults) or f"The candidate is not shown to be worse: {gain}."
    return Promotion(promoted=not faults, reason=reason, comparison=comparison)


def stays_best(best: Best, val: pd.DataFrame, candidate: Guesses) -> bool:
    gain = _against(best, val, candidate)
    return gain is not None and gain.candidate < gain.other


def _against(best: Best | None, val: pd.DataFrame, candidate: Guesses) -> _Gain | None:
    if best is None:
        return None
    shared = sorted(set(candidate.classes) & set(best.classes))
    return _among(val, candidate, shared, best.answers.to_numpy(object))


def _among(
    val: pd.DataFrame, candidate: Guesses, classes: list[str], other: np.ndarray
) -> _Gain | None:
    """On the photos of these classes that the other has answered, choosing only among these."""
    own = val.label.isin(classes).to_numpy() & pd.notna(other)
    if not own.any():
        return None
    return _Gain.of(val[own], candidate.among(classes).answers[own], other[own])


class _Fall(NamedTuple):
    label: str
    before: float
    after: float
    new_class: str | None  # One that swallows it.

    @property
    def sentence(self) -> str:
        recall = f"'{self.label}' (recall from {self.before:.0%} to {self.after:.0%})"
        if not self.new_class:
            return f"The candidate collapses on {recall}."
        return (
            f"The new class '{self.new_class}' swallows {recall}. "
            "If they are one pest, make one a synonym of the other in taxonomy.csv."
        )


def _falls(val: pd.DataFrame, candidate: Guesses, current: Guesses) -> Iterator[_Fall]:
    labels, groups, answers = val.label.to_numpy(), val.group.to_numpy(), candidate.answers
    is_right, was_right = answers == labels, current.answers == labels
    new_classes = sorted(set(candidate.classes) - set(current.classes))
    for label in np.unique(labels[was_right & ~is_right]):
        own = labels == label
        before, after, lost = (
            was_right[own].mean(),
            is_right[own].mean(),
            own & was_right & ~is_right,
        )
        taker = max(new_classes, key=lambda name: (answers[lost] == name).sum(), default=None)
        taken = lost & (answers == taker)
        if len(set(groups[taken])) >= _SWALLOWED and 3 * taken.sum() >= was_right[own].sum():
            yield _Fall(label, before, after, taker)
        elif after < before / 2 and len(set(groups[lost])) >= (_HALVED if after else _LOST):
            yield _Fall(label, before, after, None)
