"""From the boxes of a window to its tracks: which count, since when, and which need a name.

`boxes` have a row for each sighting, in the order of their frames, with the columns of
`SIGHTINGS` up to `track`, which is null in a new one, and:

- `place`, the number of its frame in the window, and `role`, as below;
- `is_marked`, where a person drew the box or decided on it, and that person's `label`;
- `is_decided`, where a curator decided on it as a sighting.
"""

from collections.abc import Collection
from enum import StrEnum

import numpy as np
import pandas as pd

from pipeline.formats.columns import among
from pipeline.photos.boxes import Box, crop_id
from pipeline.photos.looks import SIDE
from pipeline.sightings.tables import CURATOR, EDGES, SOURCE
from pipeline.sightings.tracks import Seen, follow

# A finder's threshold is set for one frame. In many, any speck passes it at some time.
_LEAST_SHARE = 0.45
_LATER_SHARE = 0.8  # For one that an earlier night did not count, since each night is another try.
_SAME_SCENE = 0.25  # The share of a frame's insects.
TRIES = 3  # The pictures of a track that the model may be shown.


class Role(StrEnum):
    NEW = "new"
    STORED = "stored"
    # What a new finder sees in the last stored frame. That was there before, and is no arrival.
    BASELINE = "baseline"


def with_tracks(boxes: pd.DataFrame) -> pd.DataFrame:
    """And with `frame`, a number. A new box takes the track of the nearest stored one it joins."""
    starts = (boxes.photo != boxes.photo.shift()) | (boxes.role != boxes.role.shift())
    looks = np.frombuffer(b"".join(boxes.look), np.uint8).reshape(-1, SIDE * SIDE)
    seconds = (boxes.taken - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    columns = boxes[EDGES].to_numpy(float), looks, boxes.is_faint.to_numpy(bool), seconds
    cuts = np.flatnonzero(starts)[1:]
    cuts = cuts.repeat(1 + (np.diff(boxes.place)[cuts - 1] > 1))  # Twice where a frame is empty.
    frames = zip(*(np.split(one, cuts) for one in columns), strict=True)
    chains = np.concatenate(follow(Seen(*frame) for frame in frames))
    boxes = boxes.assign(frame=starts.cumsum() - 1, chain=chains)
    boxes["track"] = boxes.track.astype("str").groupby(chains).ffill().groupby(chains).bfill()
    firsts = boxes[boxes.track.isna() & (boxes.role == Role.NEW)].drop_duplicates("chain")
    # With the device, or a frame that is given to another would bring its tracks' names along.
    names = crop_ids(firsts.assign(photo=firsts.photo + firsts.device)).str[:16]
    names = names.set_axis(firsts.chain)
    return boxes.assign(track=boxes.track.fillna(boxes.chain.map(names))).dropna(subset="track")


def crop_ids(boxes: pd.DataFrame) -> pd.Series:
    places = zip(boxes.photo.tolist(), boxes[EDGES].to_numpy().tolist(), strict=True)
    return pd.Series([crop_id(photo, Box(*edges)) for photo, edges in places], boxes.index, "str")


def revise(
    boxes: pd.DataFrame,
    known: pd.DataFrame,
    replaced: pd.Index,
    due: pd.Index,
    decided: Collection[str],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows to add to the `known` tracks, and the best boxes of those that need a name.

    The `replaced` photos are surveyed again now, and the `due` ones at some time in this run. A
    track keeps its name while the crop that gave it stands, unless a person has given another.
    """
    own = boxes[boxes.role != Role.BASELINE]
    clear = own[~own.is_faint]
    first = pd.concat([clear, own]).drop_duplicates("track").set_index("track")
    old = known.reindex(first.index)
    is_replaced = among(old["first"], replaced)
    stands = old.is_void.eq(False) & ~is_replaced
    frames = own.drop_duplicates("photo").set_index("photo").frame
    is_earlier = first.frame < frames.reindex(old["first"]).to_numpy()

    best = _best(clear[clear.role == Role.NEW])
    top = best.drop_duplicates("track").set_index("track").reindex(first.index)
    has_crop, is_marked = top.photo.notna(), top.is_marked.eq(True)
    was_there = first.index.isin(boxes.track[boxes.role == Role.BASELINE])
    is_new = ~stands & has_crop & ~was_there
    # One whose first frame is replaced, or no longer used, has not thereby become a speck.
    stays = stands | (is_replaced & ~first.is_faint)
    is_counted = (
        (stays & old.is_counted.eq(True))
        | is_marked
        | (is_new & _is_steady(boxes, first.index[is_new]).reindex(first.index))
    )
    is_guess = ~(old.labelled_by.isin([SOURCE, CURATOR]) | old.crop.isin(decided))
    is_outranked = is_guess & (top.label.notna() | top.is_decided.eq(True))
    needs_name = is_counted & has_crop & (old.crop.isna() | among(old.photo, due) | is_outranked)

    keeps_first = stands & ~is_earlier
    rows = old.assign(is_counted=is_counted, first=old["first"].where(keeps_first, first.photo))
    is_news = np.where(stands, is_earlier | needs_name, is_counted | was_there)
    return rows[is_news], best[best.track.isin(first.index[needs_name])]


def _best(boxes: pd.DataFrame) -> pd.DataFrame:
    ranks = ["is_decided", "is_labelled", "is_marked", "score"]
    boxes = boxes.assign(is_labelled=boxes.label.notna())
    return boxes.sort_values(ranks, ascending=False, kind="stable").groupby("track").head(TRIES)


def _is_steady(boxes: pd.DataFrame, tracks: pd.Index) -> pd.Series:
    """By track: clear in enough of the frames from its first to its last.

    Those that are dark do not count, nor those of another card or camera.
    """
    found, scenes = np.bincount(boxes.frame), _scenes(boxes)
    own = boxes[boxes.track.isin(tracks)]
    spans = own.groupby("track").frame.agg(["min", "max"])
    chances = [
        ((2 * found[a : b + 1] >= found[a]) & (scenes[a : b + 1] == scenes[a])).sum()
        for a, b in spans.to_numpy().tolist()
    ]
    clear = own[~own.is_faint].groupby("track").frame.nunique().reindex(spans.index)
    is_old = spans.index.isin(own.track[own.role == Role.STORED])
    is_steady = clear >= np.where(is_old, _LATER_SHARE, _LEAST_SHARE) * chances
    return is_steady.reindex(boxes.track.unique(), fill_value=False)


def _scenes(boxes: pd.DataFrame) -> np.ndarray:
    """For each frame, the first of those that it is joined to by many of the same insects."""
    seen = boxes[["track", "frame"]].drop_duplicates()
    seen["before"] = seen.groupby("track").frame.shift()
    shared = seen.value_counts(["frame", "before"]).reset_index().drop_duplicates("frame")
    found = np.bincount(seen.frame)
    scenes = np.arange(len(found))
    for frame, before, count in shared.sort_values("frame").astype(int).to_numpy().tolist():
        if count >= _SAME_SCENE * found[frame]:
            scenes[frame] = scenes[before]
    return scenes
