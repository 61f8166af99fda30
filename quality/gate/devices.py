"""How each device is doing, for the gate's warnings and for the report."""

import pandas as pd

from pipeline.dataset.manifest import has_flag, quality_flags
from pipeline.formats.columns import among

_RETIRED_AFTER = pd.Timedelta(days=90)


def device_health(manifest: pd.DataFrame, index: pd.DataFrame) -> pd.DataFrame:
    """By device: `photos`, `flagged`, `last` (its latest photo), `seen` and `wrong_clock`.

    `seen` is when its latest file arrived. A device that the others have outlasted by 90 days
    counts as taken down. `index` is the store's, which knows when each file came.
    """
    rows = manifest[manifest.device.notna() & manifest.group.notna() & manifest.crop_of.isna()]
    seen = index[among(index.key, rows.key)].groupby(["source", "key", "id"]).seen.min()
    rows = rows.join(seen, on=["source", "key", "id"])
    wrong_clock = has_flag(rows, "wrong_clock")
    rows = rows.assign(
        flags=quality_flags(rows),
        time=rows.taken.mask(wrong_clock).fillna(rows.seen),
        # A clock that has been set since is no longer a fault.
        wrong_clock=wrong_clock & (rows.seen == rows.groupby("device").seen.transform("max")),
    )
    devices = rows.groupby("device").agg(
        photos=("id", "size"),
        flagged=("flags", "count"),
        last=("time", "max"),
        seen=("seen", "max"),
        wrong_clock=("wrong_clock", "sum"),
    )
    return devices[~(devices.seen.max() - devices.seen > _RETIRED_AFTER)]
