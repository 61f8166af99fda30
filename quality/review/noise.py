"""How many labels are wrong, estimated from the spot checks.

The other queues show what the model doubts, so what is found there says nothing of the rest.
"""

from typing import TypedDict

from pipeline.decisions import Action
from quality.review.ledger import Ledger
from quality.review.queues import Queue


class LabelNoise(TypedDict):
    reviewed: int
    wrong: int
    low: float  # The 95% interval of the share that is wrong.
    high: float


def label_noise(ledger: Ledger) -> LabelNoise | None:
    """A spot check counts as wrong if the photo is now rejected, or has another label."""
    firsts = {d.id: d for d in reversed(ledger.standing) if d.queue == Queue.SPOT_CHECK.title}
    checks = [first for first in firsts.values() if ledger.kept(first.id) in ledger.settled]
    if not checks:
        return None
    from scipy.stats import binomtest

    wrong = sum(
        ledger.kept(first.id) in ledger.verdicts.rejected_by
        or (
            first.action != Action.REJECT
            and ledger.label(first.id) != ledger.class_name(first.earlier or "")
        )
        for first in checks
    )
    low, high = binomtest(wrong, len(checks)).proportion_ci(method="wilson")
    return LabelNoise(reviewed=len(checks), wrong=wrong, low=float(low), high=float(high))
