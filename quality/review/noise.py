"""How many labels are wrong, estimated from the spot checks.

The other queues show what the model doubts, so what is found there says nothing of the rest.
"""

from pipeline.dataset.decisions import Action
from quality.review.curated import Curated
from quality.review.queues import Queue
from quality.review.sizes import LabelNoise


def label_noise(curated: Curated) -> LabelNoise | None:
    """A spot check counts as wrong if the photo is now rejected, or has another label."""
    firsts = {d.id: d for d in reversed(curated.standing) if d.queue == Queue.SPOT_CHECK.title}
    checks = [first for first in firsts.values() if curated.kept(first.id) in curated.done]
    if not checks:
        return None
    from scipy.stats import binomtest

    wrong = sum(
        curated.kept(first.id) in curated.settled.rejected_by
        or (
            first.action != Action.REJECT
            and curated.label(first.id) != curated.class_name(first.earlier or "")
        )
        for first in checks
    )
    low, high = binomtest(wrong, len(checks)).proportion_ci(method="wilson")
    return LabelNoise(reviewed=len(checks), wrong=wrong, low=float(low), high=float(high))
