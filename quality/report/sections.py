"""The report's tables and pictures."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.dataset.devices import Devices
from pipeline.dataset.frames import boxed_frames
from pipeline.dataset.leak import Leak, leak
from pipeline.dataset.manifest import SPLITS, Status, class_counts, one_row_a_photo
from pipeline.store.index import Store
from pipeline.workspace.paths import Workspace
from pipeline.workspace.runs import Run
from quality.gate.devices import device_health
from quality.pages.render import thumbnail

REPORT_NAME = "%Y-%m-%dT%H-%M-%SZ.html"

_EARLIER_REPORTS = 14
_EXAMPLES = 6
_FILES_TO_NAME = 20
_FILE = ["source", "key", "id"]


@dataclass(frozen=True)
class Arrivals:
    total: int
    by_source: pd.DataFrame  # A column for each status.
    unreadable: int
    reasons: list[tuple[str, str]]


@dataclass(frozen=True)
class FrameCounts:
    total: int
    boxed: int
    boxes: int
    crops: int


@dataclass(frozen=True)
class Example:
    pictures: list[str]
    key: str
    note: str


def arrivals(manifest: pd.DataFrame, store: Store, run: Run) -> Arrivals | None:
    """The files that this run saw for the first time, and what became of them."""
    if run.nights_before is None:
        return None
    first = store.index.drop_duplicates(_FILE)
    rows = first.loc[first.night > run.nights_before, _FILE].merge(manifest, how="left")
    status = rows.status.fillna("not yet sorted")
    by_source = status.groupby(rows.source).value_counts().unstack(fill_value=0)
    unreadable = rows[status == Status.UNREADABLE]
    return Arrivals(
        total=len(rows),
        by_source=by_source[[name for name in (*Status, "not yet sorted") if name in by_source]],
        unreadable=len(unreadable),
        reasons=list(zip(unreadable.key, unreadable.reason, strict=True))[:_FILES_TO_NAME],
    )


def last_arrival(store: Store) -> datetime | None:
    seen = store.index.seen[~store.index.redone].max()
    return None if pd.isna(seen) else seen.to_pydatetime().replace(tzinfo=UTC)


def devices(
    manifest: pd.DataFrame, store: Store, run: Run, most_days: float, listed: Devices
) -> list[dict[str, Any]]:
    """Those that need a look first. One that sends old photos is not silent."""
    health = device_health(manifest, store.index)
    days = (run.started.replace(tzinfo=None) - health.seen) / pd.Timedelta(days=1)
    is_active = pd.Series([listed.get(name).active for name in health.index], health.index, bool)
    is_silent = is_active & (days > most_days)
    health = health.assign(silent_days=days, is_active=is_active, is_silent=is_silent).reset_index()
    order = ["is_active", "is_silent", "wrong_clock", "silent_days"]
    return list(health.sort_values(order, ascending=False, kind="stable").to_dict("records"))


def earlier_reports(workspace: Workspace, own: Path) -> list[tuple[str, datetime]]:
    """The newest first: each file's name, and when its run started."""
    paths = sorted(set(workspace.run_reports.glob("*T*Z.html")) - {own}, reverse=True)
    return [
        (path.name, datetime.strptime(path.name, REPORT_NAME).replace(tzinfo=UTC))
        for path in paths[:_EARLIER_REPORTS]
    ]


def classes(manifest: pd.DataFrame) -> list[tuple[str, int, bool]]:
    """Name, distinct usable photos, and whether it waits. The largest first."""
    counts = class_counts(manifest)
    photos = (counts.total + counts.waiting).sort_values(ascending=False, kind="stable")
    return [(str(label), count, bool(counts.waiting[label])) for label, count in photos.items()]


def frames(manifest: pd.DataFrame) -> FrameCounts | None:
    total = int((manifest.status == Status.FRAME).sum())
    if not total:
        return None
    boxed = boxed_frames(manifest)
    return FrameCounts(total, len(boxed), sum(map(len, boxed.boxes)), int(manifest.crop_of.count()))


def examples(manifest: pd.DataFrame, store: Store) -> dict[str, list[Example]]:
    """The newest dropped copies, each beside its kept photo, and the newest rejected photos."""
    photos = one_row_a_photo(manifest)

    def newest(status: Status) -> pd.DataFrame:
        rows = photos[photos.status == status].join(store.photos.first_night, how="inner")
        return rows.nlargest(_EXAMPLES, "first_night")

    def pictures(*ids: str) -> list[str]:
        return [thumbnail(place.load()) for place in store.locate(ids)]

    return {
        "copies": [
            Example(pictures(row.Index, row.copy_of), row.key, f"copy of {photos.key[row.copy_of]}")
            for row in newest(Status.COPY).itertuples()
        ],
        "rejects": [
            Example(pictures(row.Index), row.key, row.reason)
            for row in newest(Status.REJECTED).itertuples()
        ],
    }


def given_leaks(manifest: pd.DataFrame) -> list[tuple[str, str, Leak]]:
    """By source and scored split, where a source has splits of its own."""
    leaks = [
        (source, split, leak(own, own.official_split, split))
        for source, own in manifest.dropna(subset="official_split").groupby("source")
        for split in SPLITS[1:]
    ]
    return [row for row in leaks if row[2].photos]
