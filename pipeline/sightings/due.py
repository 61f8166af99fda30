"""Which files are to be surveyed, and the date on which each counts."""

from collections.abc import Collection

import pandas as pd

from pipeline.dataset.manifest import Status, has_flag, one_row_a_photo
from pipeline.sources.capture.visits import DAYTIME

# A file is surveyed again when one of these changes, as by a corrected layout or box.
_FACTS = ["device", "taken", "wrong_clock", "is_frame", "boxes", "label", "track"]
_BURST = pd.Timedelta(seconds=10)
_MORNING = pd.Timedelta(hours=DAYTIME.start)


def to_be_counted(manifest: pd.DataFrame, libraries: Collection[str]) -> pd.DataFrame:
    """By photo. The sources that are `libraries`, such as IP102, are nothing that a device saw."""
    rows = one_row_a_photo(manifest).rename_axis("photo")
    is_out = rows.status.isin([Status.COPY, Status.REJECTED]) | rows.source.isin(libraries)
    rows = rows[~is_out & rows.crop_of.isna()]
    is_frame = (rows.status == Status.FRAME) | ((rows.status == Status.RETIRED) & rows.label.isna())
    rows = rows.assign(
        is_used=True,
        is_frame=is_frame,
        device=rows.device.fillna(rows.source.where(is_frame)),
        wrong_clock=has_flag(rows, "wrong_clock"),
        width=rows.original_width,
        height=rows.original_height,
        boxes=rows.boxes.where(is_frame),
    )
    return rows.assign(track=_photo_tracks(rows[~is_frame]))


def is_due(wanted: pd.DataFrame, surveyed: pd.DataFrame) -> pd.Series:
    """For each `wanted` file, whether it is new or has changed."""
    then, now = surveyed[_FACTS].reindex(wanted.index), wanted[_FACTS]
    return ~((then == now) | (then.isna() & now.isna())).all(axis=1)


def dated(files: pd.DataFrame, wanted: pd.DataFrame, arrivals: pd.Series) -> pd.DataFrame:
    """With `arrival` and `date`. A night belongs to the date on which it begins.

    A file with no believable time counts on the date of its arrival.
    """
    timed = wanted[wanted.taken != wanted.taken.dt.normalize()].dropna(subset="taken")
    has_hours = files.device.isin(timed.device.unique())  # Or midnight only stands for a date.
    taken = files.taken.mask(has_hours, files.taken - _MORNING).mask(files.wrong_clock)
    arrival = arrivals.reindex(files.index)
    return files.assign(arrival=arrival, date=taken.fillna(arrival).dt.normalize())


def moments(files: pd.DataFrame) -> pd.Series:
    return files.taken.mask(files.wrong_clock.astype(bool)).fillna(files.arrival.dt.normalize())


def in_sequence(files: pd.DataFrame) -> pd.DataFrame:
    """With their `moment`. Where that is equal, `9.jpg` comes before `10.jpg`."""
    padded = files.key.str.replace(r"\d+", lambda number: number[0].zfill(20), regex=True)
    files = files.assign(moment=moments(files), padded=padded)
    return files.sort_values(["moment", "taken", "padded"]).drop(columns="padded")


def _photo_tracks(photos: pd.DataFrame) -> pd.Series:
    """A device's own track, or a burst under one label, is one insect. Each has its first's id."""
    photos = photos.sort_values(["device", "taken", "key"])
    labels = photos.given_label.fillna("")
    goes_on = (photos.device == photos.device.shift()) & (labels == labels.shift())
    bursts = (~(goes_on & (photos.taken.diff() <= _BURST))).cumsum().astype("str")
    ids = photos.index.to_series().str[:16]
    return ids.groupby(photos.track.fillna(bursts)).transform("first")
