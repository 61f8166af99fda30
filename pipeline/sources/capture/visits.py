"""Visits and nights: the runs into which a device's frames fall, by the pauses between them."""

import pandas as pd

from pipeline.dataset.key_parts import folders_of
from pipeline.sources.capture.clocks import TIMES, is_believable

_LONGEST_NIGHT = pd.Timedelta(hours=18)
# Any pause of half a day ends a night. In a run that is too long for one, a quarter does.
_NIGHT_PAUSES = [pd.Timedelta(hours=12), pd.Timedelta(hours=6)]
DAYTIME = range(7, 18)  # Hours.
_LONGEST_BURST = pd.Timedelta(minutes=1)
_NOON, _TIME_TO_CUT = pd.Timedelta(hours=12), pd.Timedelta(hours=2)


def timed_frames(files: pd.DataFrame, gap_minutes: float) -> pd.DataFrame:
    """A row for each timed photo, in each clock's order, with its `visit` and its `night`.

    Frames that a camera takes `by_day`, because it never pauses, have a night only in name.
    `files` are described by `capture`, and `id` names each one's kept photo. A photo counts once,
    at its first file's time, so that a frame that is sent again each night joins no nights.
    """
    frames = files.dropna(subset="clock").drop_duplicates("id")
    frames = frames.assign(boot=_boots(frames))
    frames = frames.sort_values(["clock", "boot", "time", "id"], ignore_index=True)
    series = _changes(frames.clock) | _changes(frames.boot)
    visits = _runs(frames.time, series, [pd.Timedelta(minutes=gap_minutes)])
    nights = _runs(frames.time, series, _NIGHT_PAUSES)
    return frames.assign(
        visit=_cut_daily(frames.time, visits),
        night=_cut_daily(frames.time, nights),
        by_day=_is_endless(frames.time, nights) & frames.time.dt.hour.isin(DAYTIME),
    )


def visit_pairs(frames: pd.DataFrame, gap_minutes: float) -> pd.DataFrame:
    """`a` and `b`: pairs that join the `timed_frames` of each visit.

    Where a file has several times, each that can be believed makes visits too.
    """
    pairs = [joined(frames.id, frames.visit)]
    for name in TIMES:
        other = frames[is_believable(frames[name], frames.seen)].sort_values(["clock", name])
        run = _runs(other[name], _changes(other.clock), [pd.Timedelta(minutes=gap_minutes)])
        # An endless run would be cut in other places than by `time`, and so never be cut at all.
        ends = ~_is_endless(other[name], run)
        pairs.append(joined(other.id[ends], run[ends]))
    return pd.concat(pairs)


def joined(ids: pd.Series, by: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"a": ids, "b": ids.groupby(by).transform("first")})


def _runs(times: pd.Series, starts: pd.Series, pauses: list[pd.Timedelta]) -> pd.Series:
    """Numbers the runs of sorted `times`. The first of `pauses` ends any, the rest endless ones."""
    gaps = times.diff()
    starts = starts | (gaps > pauses[0])
    for pause in pauses[1:]:
        starts |= (gaps > pause) & _is_endless(times, starts.cumsum())
    return starts.cumsum()


def _cut_daily(times: pd.Series, run: pd.Series) -> pd.Series:
    """Cuts endless runs each day in the first long pause after noon, and so never in a burst."""
    gaps = times.diff().mask(_changes(run))
    noon = (times - _NOON).dt.floor("D") + _NOON
    is_near = _is_endless(times, run) & (times - gaps < noon + _TIME_TO_CUT)
    near = pd.DataFrame({"run": run, "noon": noon, "gap": gaps})[is_near]
    is_long = near.gap >= near.groupby(["run", "noon"]).gap.transform("max") / 2
    is_over_noon = near.noon > times.groupby(run).transform("min")[is_near]
    cuts = near[is_long & is_over_noon].drop_duplicates(["run", "noon"])
    return (_changes(run) | times.index.isin(cuts.index)).cumsum()


def _is_endless(times: pd.Series, run: pd.Series) -> pd.Series:
    by_run = times.groupby(run)
    return by_run.transform("max") - by_run.transform("min") > _LONGEST_NIGHT


def _changes(values: pd.Series) -> pd.Series:
    return values != values.shift()


def _boots(frames: pd.DataFrame) -> pd.Series:
    """Counts a wrong clock's restarts, after each of which it gives the same times again.

    Frames that come later, or in a folder of their own, are of a new start if they cover times
    that the last start has had. Otherwise they are only late.
    """
    boots = pd.Series(0, frames.index)
    for _, own in frames[frames.wrong_clock].groupby("clock"):
        boot, first, last = 0, own.time.max(), own.time.min()
        for _, batch in own.groupby(["seen", folders_of(own.key)]):
            start, end = batch.time.min(), batch.time.max()
            overlap = min(end, last) - max(start, first)
            if end - start > _LONGEST_BURST and overlap * 2 >= end - start:
                boot, first, last = boot + 1, start, end
            boots[batch.index], first, last = boot, min(first, start), max(last, end)
    return boots
