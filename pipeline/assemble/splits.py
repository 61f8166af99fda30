"""Assigns groups to train, val and test. A photo that has a split never gets another."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

import pandas as pd

from pipeline.dataset.devices import device_key
from pipeline.dataset.manifest import SPLITS, earliest_split

SHARES = dict(zip(SPLITS, (0.75, 0.10, 0.15), strict=True))


def given_splits(files: pd.DataFrame) -> pd.DataFrame:
    """By `kept` photo: the split that its sources have `given` it, and one that it `may_fill`.

    Where a source has no val or no test, its train fills that split. With train alone it has none.
    """
    files = files.dropna(subset="given_split")
    has = {source: set(splits) for source, splits in files.groupby("source").given_split}
    files = files[files.source.isin([name for name in has if has[name] != {"train"}])]
    lacks = {name: min({"val", "test"} - has[name], default=None) for name in has}
    may_fill = files.source.map(lacks).where(files.given_split == "train")
    given = earliest_split(files.given_split, files.kept)
    return pd.DataFrame(
        {"given": given, "may_fill": may_fill.groupby(files.kept).first()}, dtype="str"
    )


def held_out(files: pd.DataFrame, devices: Collection[str]) -> pd.Series:
    """The `kept` photos of these devices."""
    if not devices:
        return files.kept[:0]
    keys = set(map(device_key, devices))
    named = [name for name in files.device.dropna().unique() if device_key(name) in keys]
    return files.kept[files.device.isin(named)]


def bound_splits(photos: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """For each photo the split to which its `group` is bound, and the photo's own, if any.

    A photo's own is that of its first release, or else the given one. Where a group has two, the
    earlier wins: a model has learnt from it.
    """
    own = photos.earlier_split.fillna(photos.given.mask(photos.may_fill.notna()))
    bound = photos.group.map(earliest_split(own, photos.group))
    own = own.fillna(photos.given.where(bound.notna() & (bound != photos.may_fill)))
    return photos.group.map(earliest_split(own, photos.group)).astype("str"), own


def release_with_frames(
    usable: pd.DataFrame, frames: pd.DataFrame, released: Collection[str], minimum: int
) -> tuple[pd.Series, dict[str, str]]:
    """As `release_classes`, with splits for the boxed `frames` too. Classes choose first."""
    splits, waiting = release_classes(usable, released, minimum)
    if frames.empty:
        return splits, waiting
    taken = splits.groupby(usable.group).first()
    frames = frames.assign(
        label="frame", bound=frames.bound.fillna(frames.group.map(taken).astype("str"))
    )
    if assigned := assign_splits(frames):  # Which may be what a waiting class lacked.
        bound = usable.bound.fillna(usable.group.map(taken.to_dict() | assigned).astype("str"))
        ready = {*released, *usable.label[splits.index]}
        splits, waiting = release_classes(usable.assign(bound=bound), ready, minimum)
    return pd.concat(
        [splits, frames.bound.fillna(frames.group.map(assigned).astype("str"))]
    ), waiting


def release_classes(
    usable: pd.DataFrame, released: Collection[str], minimum: int
) -> tuple[pd.Series, dict[str, str]]:
    """The split of each photo of a class that is ready, and why each other class waits.

    `usable` has `label`, `group`, `bound`, `may_fill`, `is_held_out`, and whether a photo `counts`.
    """
    counts = usable.counts.groupby(usable.label).sum().to_dict()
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
                f"{counts[label]}/{minimum}, but from too few separate visits, or given splits, "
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
    Held-out devices come on top of the shares, so that the others have test photos too.
    """
    photos = photos[~photos.is_held_out]
    totals = photos.label.value_counts().to_dict()
    held = Counter(photos.dropna(subset="bound").groupby(["label", "bound"]).size().to_dict())
    free = photos[photos.bound.isna()]
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for group, label in zip(free.group.tolist(), free.label.tolist(), strict=True):
        groups[group][label] += 1
    may_fill = free.groupby("group").may_fill.first().dropna().to_dict()
    groups_left = Counter(label for labels in groups.values() for label in labels)

    def fullness(labels: Mapping[str, int], split: str) -> float:
        return sum(
            count * (held[label, split] + count / 2) / (SHARES[split] * totals[label])
            for label, count in labels.items()
        )

    assigned = {}
    for group in sorted(groups, key=lambda group: (-groups[group].total(), group)):
        labels = groups[group]
        choices = ["train", may_fill[group]] if group in may_fill else list(SPLITS)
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
