"""Groups: photos that must share a split, because they may show the same insect."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

_LONGEST_NIGHT = pd.Timedelta(hours=18)
_NOON = pd.Timedelta(hours=12)
_NAME_LENGTH = 16


def group_photos(ids: pd.Index, pairs: pd.DataFrame) -> pd.Series:
    """The group of each of the sorted `ids`, named after its first. `pairs` has `a` and `b`."""
    a, b = ids.get_indexer(pairs.a), ids.get_indexer(pairs.b)
    graph = coo_array((np.ones(len(a), bool), (a, b)), shape=(len(ids), len(ids)))
    _, components = connected_components(graph, directed=False)
    _, first = np.unique(components, return_index=True)
    return pd.Series(ids[first[components]].str[:_NAME_LENGTH], ids)


def visit_pairs(frames: pd.DataFrame, gap_minutes: float) -> pd.DataFrame:
    """Joins the frames, given as `id`, `clock` and `taken`, that one device took without a gap.

    A camera that never pauses is cut at each noon, so that it makes a group a night.
    """
    frames = frames.sort_values(["clock", "taken"])
    pause = frames.taken.diff() > pd.Timedelta(minutes=gap_minutes)
    run = (pause | (frames.clock != frames.clock.shift())).cumsum()
    times = frames.taken.groupby(run)
    endless = times.transform("max") - times.transform("min") > _LONGEST_NIGHT
    night = (frames.taken - _NOON).dt.floor("D").where(endless)
    return _joined(frames.id, [run, night])


def track_pairs(frames: pd.DataFrame) -> pd.DataFrame:
    """Joins the frames, given as `id`, `source` and `track`, of one tracked insect."""
    return _joined(frames.id, [frames.source, frames.track])


def _joined(ids: pd.Series, by: list[pd.Series]) -> pd.DataFrame:
    return pd.DataFrame({"a": ids, "b": ids.groupby(by, dropna=False).transform("first")})
