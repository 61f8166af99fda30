"""Each file's device, time and track, from what its table, its EXIF and its name say."""

import pandas as pd

from pipeline.dataset.key_parts import folders_of, names_of
from pipeline.sources.capture.stamps import read_stamps

# Unset clocks start at 1970 or 2000. The slack covers every time zone.
_EARLIEST_TIME = pd.Timestamp("2001-01-01")
_CLOCK_SLACK = pd.Timedelta(days=2)
_TRACKED_CROP = r"^(?:(?P<run>.*)/(?=[^/]*/))?(?:[^/]*/)?[^/]*_ID(?P<number>\d+)_crop\.\w+$"
_LONGEST_TRACK_PAUSE = pd.Timedelta(hours=6)

TIMES = ["table_time", "exif_time", "name_time"]
COLUMNS = ["device", "taken", "wrong_clock", "clock", "time", "track", "namer", *TIMES]


def capture(files: pd.DataFrame) -> pd.DataFrame:
    """For the files of one source.

    They have `source`, `key`, `seen`, `camera`, `exif_time`, and from tables and the layout
    `device`, `table_time` and `table_track`. The result has:

    - `device`, `taken` and `wrong_clock`, as the manifest shows them;
    - `clock`, which files share if they may be of one device, and `time`, which orders them even
      where it is wrong;
    - `track`, equal for the crops of one insect;
    - the `TIMES`, and `namer`, which is equal where one device wrote the times into the names.
    """
    stamps = pd.DataFrame(
        [stamp or (None, None, None) for stamp in read_stamps(files.key.tolist())],
        files.index,
        ["time", "device", "pattern"],
    ).astype({"time": "datetime64[ms]", "device": "str", "pattern": "str"})
    files = files.assign(
        device=files.device.fillna(stamps.device),
        name_time=stamps.time,
        table_time=pd.to_datetime(files.table_time, format="ISO8601").astype("datetime64[ms]"),
    )
    right = {name: files[name].where(is_believable(files[name], files.seen)) for name in TIMES}
    taken = _first([*right.values(), *(files[name] for name in TIMES)])
    # The name's time comes first here, since a crop has that of its frame, and no EXIF.
    by_name = ["name_time", *TIMES[:2]]
    time = _first([*(right[name] for name in by_name), *(files[name] for name in by_name)])
    camera = files.camera.fillna(files.camera.groupby(files.name_time).transform("first"))
    files = files.assign(
        taken=taken,
        wrong_clock=taken.notna() & ~is_believable(taken, files.seen),
        clock=files.device.fillna(files.source + "/" + camera.fillna("")).where(time.notna()),
        time=time,
        namer=files.device.fillna(files.source + "/" + stamps.pattern).where(
            stamps.pattern.notna()
        ),
    )
    return files.assign(track=_tracks(files))[COLUMNS]


def is_believable(times: pd.Series, seen: pd.Series) -> pd.Series:
    return times.between(_EARLIEST_TIME, seen + _CLOCK_SLACK)


def moments(files: pd.DataFrame) -> pd.DataFrame:
    """`id`, `clock` and `moment`: when a photo was taken, by each clock that is surely a device's.

    Two photos that one such clock gives different moments are no copies.
    """
    # A tracker saves several crops a second. Without a camera, EXIF's may be the time of an edit.
    named = files.name_time.astype("str").mask(files.track.notna(), names_of(files.key))
    kinds = {
        "table": (files.device, files.table_time.astype("str")),
        "exif": (files.camera, files.exif_time.astype("str")),
        "name": (files.namer, named.where(files.name_time.notna())),
    }
    tables = [
        pd.DataFrame({"id": files.id, "clock": f"{kind} " + clock, "moment": moment})
        for kind, (clock, moment) in kinds.items()
    ]
    return pd.concat(tables).dropna()


def _first(columns: list[pd.Series]) -> pd.Series:
    first, *others = columns
    for other in others:
        first = first.fillna(other)
    return first


def _tracks(files: pd.DataFrame) -> pd.Series:
    """Trackers count from 1 in every run, so a number holds only until its device pauses."""
    crops = files.key[files.key.str.contains("_crop.", regex=False)].str.extract(_TRACKED_CROP)
    by_name = (crops.run.fillna("") + "#" + crops.number).reindex(files.index)
    folder = folders_of(files.key)
    # Without a device and a time, only its folder tells one run's number from another's.
    place = folder.mask(files.device.notna() & files.time.notna(), "")
    tracked = files.assign(track=(place + "#" + files.table_track).fillna(by_name).astype("str"))
    tracked = tracked.dropna(subset="track").sort_values("time")
    name = tracked.source + " " + tracked.device.fillna("") + " " + tracked.track
    is_number = tracked.track.str.contains(r"#\d+(?:\.0)?$")
    pauses = (tracked.time.groupby(name).diff() > _LONGEST_TRACK_PAUSE) & is_number
    return (name + " " + pauses.groupby(name).cumsum().astype("str")).reindex(files.index)
