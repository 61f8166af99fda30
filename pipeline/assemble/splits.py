"""Assigns groups to train, val and test. A photo that has a split never gets another."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

import pandas as pd

from pipeline.dataset.manifest import SPLITS

SHARES = dict(zip(SPLITS, (0.75, 0.10, 0.15), strict=True))


def bound_splits(photos: pd.DataFrame) -> pd.Series:
    """For each photo, the split to which earlier releases bind its `group`, if any.

    Where groups of two splits have merged, the earlier split wins: a model has learnt from it.
    """
    order = photos.earlier_split.map(SPLITS.index, na_action="ignore").astype("float64")
    return order.groupby(photos.group).transform("min").map(dict(enumerate(SPLITS))).astype("str")


def release_classes(
    usable: pd.DataFrame, released: Collection[str], minimum: int
) -> tuple[pd.Series, dict[str, str]]:
    """The split of each photo of a class that is ready, and why each other class waits.

    `usable` has `label`, `group` and `bound`.
    """
    counts = usable.label.value_counts().to_dict()
    waiting = {
        label: f"{count}/{minimum}"
        for label, count in counts.items()
        if count < minimum and label not in released
    }
    while True:
        ready = usable[~usable.label.isin(waiting)]
        assigned = assign_splits(ready)
        bound = usable.bound.fillna(usable.group.map(assigned).astype("str"))
        filled = bound[ready.index].groupby(ready.label).nunique()
        unfilled = [label for label in filled.index[filled < len(SPLITS)] if label not in released]
        if not unfilled:
            break
        for label in unfilled:
            waiting[label] = (
                f"{counts[label]}/{minimum}, but from too few separate visits "
                "to fill train, val and test"
            )
    if assigned and any(counts[label] >= minimum for label in waiting):
        # Tomorrow would try those classes again on today's splits, with nothing new to show for it.
        return release_classes(usable.assign(bound=bound), {*released, *ready.label}, minimum)
    return bound[ready.index], waiting


def assign_splits(photos: pd.DataFrame) -> dict[str, str]:
    """A split for each group that is not yet `bound`.

    Each goes where its classes are furthest below their shares (Sainte-Laguë's rule), the large
    ones first, so that small ones can even out the rest. Names are hashes, so ties fall at random.
    """
    totals = photos.label.value_counts().to_dict()
    held = Counter(photos.dropna(subset="bound").groupby(["label", "bound"]).size().to_dict())
    free = photos[photos.bound.isna()]
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for group, label in zip(free.group.tolist(), free.label.tolist(), strict=True):
        groups[group][label] += 1
    groups_left = Counter(label for labels in groups.values() for label in labels)

    def fullness(labels: Mapping[str, int], split: str) -> float:
        return sum(
            count * (held[label, split] + count / 2) / (SHARES[split] * totals[label])
            for label, count in labels.items()
        )

    assigned = {}
    for group in sorted(groups, key=lambda group: (-groups[group].total(), group)):
        labels = groups[group]
        choices = list(SPLITS)
        for label in sorted(labels):  # A class's last groups must go to the splits that it lacks.
            if groups_left[label] <= len(SPLITS):
                lacking = [split for split in SPLITS if not held[label, split]]
                if groups_left[label] <= len(lacking):
                    choices = [split for split in choices if split in lacking] or choices
        assigned[group] = min(choices, key=lambda split: fullness(labels, split))
        for label, count in labels.items():
            held[label, assigned[group]] += count
            groups_left[label] -= 1
    return assigned
