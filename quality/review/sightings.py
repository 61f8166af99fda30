"""Tiles for insects that were counted in frames, and have no row in the manifest."""

import pandas as pd

from pipeline.formats.columns import looked_up
from pipeline.photos.boxes import Box
from pipeline.sightings.tables import EDGES
from quality.review.curated import Curated

SIGHTING = "sighting"  # The status of such a tile.

_DAYS = pd.Timedelta(days=90)  # Before a device's latest. Older ones can still be decided on by id.


def sighting_tiles(curated: Curated) -> pd.DataFrame:
    """Those that are unsure or decided on: the newest first, from each device and label in turn."""
    rows = curated.sightings
    if rows.empty:
        return pd.DataFrame(index=pd.Index([], dtype="str"))
    is_recent = rows.date > rows.groupby("device").date.transform("max") - _DAYS
    rows = rows[(is_recent & ~rows.sure) | rows.index.isin(list(curated.latest))]
    rows = rows.sort_values(["date", "confidence"], ascending=[False, True], kind="stable")
    turn = rows.groupby(["device", "label"]).cumcount()
    rows = rows.iloc[turn.argsort(kind="stable")].rename_axis(None)
    rows = looked_up(rows, curated.photos[["source", "key"]], "photo").dropna(subset="key")
    places = pd.Series([Box(*box).place for box in rows[EDGES].to_numpy()], rows.index, "str")
    doubt = rows.unknown.map({True: "unknown, ", False: ""}).astype("str")
    return rows[["source", "device", "track", "confidence", "unknown"]].assign(
        **dict.fromkeys(["id", "subject", "kept"], rows.index),
        key=rows.key + "#" + places,
        status=SIGHTING,
        dropped=False,
        reason=doubt + rows.device + " " + rows.date.dt.strftime("%Y-%m-%d"),
        predicted=rows.likeliest,
        top5=[[label] for label in rows.likeliest],
        top5_confidence=[[share] for share in rows.confidence],
    )
