"""Whether the candidate replaces the current finder. A pure rule, on validation frames only."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pipeline.dataset.promotion import HeadToHead, Promotion
from pipeline.formats.prose import count_of
from training.finder.scores import Marked
from training.scoring.scores import resamples

_DOUBT = 0.05
# Of AP50. With few groups the draws hardly differ, and would take any loss for a sure one.
_NOISE = 0.01
_COLLAPSE = 0.1  # Refused however unsure it is.


def judge(groups: Sequence[str], candidate: Marked, current: Marked) -> Promotion:
    new, old = candidate.average_precision(), current.average_precision()
    gains = [
        candidate.average_precision(draws) - current.average_precision(draws)
        for draws in resamples(pd.Series(groups))
    ]
    low, high = np.quantile(gains, [_DOUBT, 1 - _DOUBT])
    is_worse = (high < 0 and old - new > _NOISE) or old - new > _COLLAPSE
    verdict = "is worse than the current finder" if is_worse else "is not shown to be worse"
    return Promotion(
        promoted=not is_worse,
        reason=f"The candidate {verdict}: AP50 {new:.3f} against {old:.3f} on "
        f"{count_of(len(groups), 'validation frame')}.",
        comparison=HeadToHead(
            photos=len(groups),
            classes=1,
            candidate=new,
            current=old,
            low=low,
            high=high,
            collapsed={},
        ),
    )
