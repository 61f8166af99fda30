"""Whether the candidate replaces the current model. A pure rule, on validation photos only."""

import numpy as np
import pandas as pd

from pipeline.dataset.promotion import HeadToHead, Promotion
from training.scoring.scores import Guesses, resamples

_DOUBT = 0.05  # How often a candidate that is just as good may be refused as worse.
_COLLAPSE_PHOTOS = 20
_COLLAPSE_POINTS = 0.25


def judge(val: pd.DataFrame, candidate: Guesses, current: Guesses) -> Promotion:
    comparison = _compare(val, candidate, current)
    if comparison is None:
        return Promotion(promoted=True, reason="The current model knows none of today's classes.")
    scores = (
        f"top-1 {comparison.candidate:.1%} against {comparison.current:.1%} on "
        f"{comparison.photos:,} validation photos of the {comparison.classes} shared classes"
    )
    if comparison.high < 0:
        promoted, reason = False, f"The candidate is worse than the current model: {scores}."
    elif comparison.collapsed:
        falls = ", ".join(
            f"'{name}' (recall from {before:.0%} to {after:.0%})"
            for name, (before, after) in comparison.collapsed.items()
        )
        promoted, reason = False, f"The candidate collapses on {falls}."
    else:
        promoted, reason = True, f"The candidate is not shown to be worse: {scores}."
    return Promotion(promoted=promoted, reason=reason, comparison=comparison)


def _compare(val: pd.DataFrame, candidate: Guesses, current: Guesses) -> HeadToHead | None:
    """Both choose only among the classes that both know, so a new class costs nothing."""
    shared = sorted(set(candidate.classes) & set(current.classes))
    known = val.label.isin(shared)
    if not known.any():
        return None
    photos = val.assign(
        candidate=candidate.among(shared).marked(val).right,
        current=current.among(shared).marked(val).right,
    )[known]
    gain = photos.candidate.to_numpy(int) - photos.current.to_numpy(int)
    gains = [counts @ gain / counts.sum() for counts in resamples(photos.group)]

    recall = photos.groupby("label").agg(
        photos=("label", "size"), before=("current", "mean"), after=("candidate", "mean")
    )
    collapsed = recall[
        (recall.photos >= _COLLAPSE_PHOTOS)
        & (recall.after < recall.before / 2)
        & (recall.before - recall.after >= _COLLAPSE_POINTS)
    ]
    return HeadToHead(
        photos=len(photos),
        classes=len(shared),
        candidate=photos.candidate.mean(),
        current=photos.current.mean(),
        low=np.quantile(gains, _DOUBT),
        high=np.quantile(gains, 1 - _DOUBT),
        collapsed={name: (row.before, row.after) for name, row in collapsed.iterrows()},
    )
