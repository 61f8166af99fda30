"""The tables that the gate checks. Each has a `name` column, by which a failure names its rows."""

from collections.abc import Collection

import pandas as pd

from pipeline.dataset.devices import device_key
from pipeline.dataset.manifest import (
    SPLITS,
    UNCLEAR,
    UNFETCHED,
    Status,
    class_counts,
    has_flag,
    included,
)
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.photos.decode import RAW

_FEWEST_FOR_A_JUMP = 5  # One broken file among three is no trend.


def photos(manifest: pd.DataFrame) -> pd.DataFrame:
    rows = included(manifest)
    return rows[["id", "width", "height"]].assign(name=rows.key)


def usable(manifest: pd.DataFrame) -> pd.DataFrame:
    """A row for photos and one for frames, if there are any. Frames alone make a good night."""
    return pd.DataFrame({"name": _in_use(manifest).status.drop_duplicates()})


def groups(manifest: pd.DataFrame) -> pd.DataFrame:
    """A row for each split that a group has included photos or boxed frames in."""
    rows = _in_use(manifest).dropna(subset="split").drop_duplicates(["group", "split"])
    return rows[["group"]].assign(name=rows.key + " in " + rows.split)


def classes(manifest: pd.DataFrame, before: set[str], minimum: int, may_go: bool) -> pd.DataFrame:
    """A row for each class that is or was released: a missing one must have a row to fail.

    With `may_go`, it is only a warning that one is missing.
    """
    counts = class_counts(included(manifest))
    counts = counts.reindex(sorted({*counts.index, *before}), fill_value=0)
    is_new = ~counts.index.isin(before)
    return pd.DataFrame(
        {
            "name": [f"{label} ({total}/{minimum})" for label, total in counts.total.items()],
            "photos": counts.total.where(counts.total > 0),
            "present": (counts.total > 0) | may_go,
            "let_go": (counts.total == 0) & may_go,
            "splits_if_new": (counts[list(SPLITS)] > 0).sum(axis=1).where(is_new),
        }
    )


def waiting(manifest: pd.DataFrame) -> pd.DataFrame:
    """A row for each class: the reason of a waiting one gives its count, and a likely merge."""
    rows = manifest[manifest.status.isin([Status.INCLUDED, Status.WAITING])].drop_duplicates(
        "label"
    )
    rows = rows.sort_values("label")
    name = (rows.label + " (" + rows.reason + ")").fillna(rows.label)
    return pd.DataFrame({"name": name, "waits": rows.status == Status.WAITING})


def arrivals(
    manifest: pd.DataFrame, earlier: pd.DataFrame, accepted: Collection[tuple[str, str, str]]
) -> pd.DataFrame:
    """One row: by how much the unreadable share of the new files exceeds that of the earlier."""
    before, now = (rows[_were_sent_as_photos(rows)] for rows in (earlier, manifest))
    new = now[~_files(now).isin(_files(before))]
    broken = new[new.status == Status.UNREADABLE]
    usable = manifest[manifest.key.isin(broken.key) & (manifest.status != Status.UNREADABLE)]
    sent_again = _files(broken).droplevel("id").isin(_files(usable).droplevel("id"))
    first_sent = ~_files(broken).droplevel("id").isin(_files(before).droplevel("id"))
    count = sum(file not in accepted for file in _files(broken)[~(sent_again & first_sent)])
    usual = (before.status == Status.UNREADABLE).sum() / max(1, len(before))
    rise = count / len(new) - usual if count >= _FEWEST_FOR_A_JUMP else 0.0
    name = f"{count:,} of {len(new):,}, against {usual:.0%} before"
    return pd.DataFrame({"name": [name], "unreadable_rise": [rise]})


def flagged(manifest: pd.DataFrame, flag: str) -> pd.DataFrame:
    """A row for each reason that files with this flag have, the commonest first."""
    rows = manifest[has_flag(manifest, flag)]
    reasons = rows.groupby("reason").key.agg(["first", "size"])
    reasons = reasons.sort_values("size", ascending=False, kind="stable")
    names = [
        f"{key}{f' and {count - 1:,} more' if count > 1 else ''}: {reason}"
        for reason, key, count in reasons.itertuples()
    ]
    return pd.DataFrame({"name": pd.Series(names, dtype="str"), "files": reasons["size"].tolist()})


def retired(manifest: pd.DataFrame, earlier: pd.DataFrame) -> pd.DataFrame:
    """One row: how many photos have been retired since the last manifest that passed."""
    before = earlier.id[earlier.status == Status.RETIRED]
    keys = manifest.key[(manifest.status == Status.RETIRED) & ~manifest.id.isin(before)]
    name = f"{len(keys):,}, such as {', '.join(keys[:3])}"
    return pd.DataFrame({"name": [name], "photos": [len(keys)]})


def devices(health: pd.DataFrame) -> pd.DataFrame:
    return health[["wrong_clock"]].assign(name=health.index.astype("str"))


def held_out(manifest: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    known = set(map(device_key, manifest.device.dropna().unique()))
    is_known = pd.Series([device_key(name) in known for name in names], dtype=bool)
    return pd.DataFrame({"name": pd.Series(list(names), dtype="str"), "is_known": is_known})


def shares(manifest: pd.DataFrame, earlier: pd.DataFrame, taxonomy: Taxonomy) -> pd.DataFrame:
    """How far each released class's share of the data set has moved."""
    counts = included(earlier).label.value_counts()
    before = counts.groupby(lambda label: taxonomy.taxon(label).name).sum() / max(1, counts.sum())
    now = included(manifest).label.value_counts(normalize=True).reindex(before.index, fill_value=0)
    name = [f"{label} ({before[label]:.0%} to {now[label]:.0%})" for label in before.index]
    return pd.DataFrame(
        {"name": pd.Series(name, before.index, "str"), "shift": (now - before).abs()}
    )


def _in_use(manifest: pd.DataFrame) -> pd.DataFrame:
    return manifest[manifest.status.isin([Status.INCLUDED, Status.FRAME])]


def _were_sent_as_photos(rows: pd.DataFrame) -> pd.Series:
    """A broken table or annotation has a warning of its own."""
    is_table = (rows.status == Status.UNREADABLE) & has_flag(rows, UNCLEAR)
    is_other = (rows.status == Status.IGNORED) | (rows.reason == RAW) | has_flag(rows, UNFETCHED)
    return ~(is_table | is_other) & rows.crop_of.isna()


def _files(rows: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[["source", "key", "id"]].fillna(""))
