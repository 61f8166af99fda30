"""New frames are tracked among the stored sightings on either side of them.

So no state passes from night to night, and a frame that arrives late finds its place.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pipeline.sightings.due import in_sequence, moments

_DAY = np.timedelta64(26, "h")
_FEWEST, _MOST = 5, 2000  # Stored frames on either side. The fewest must show an insect.


def windows(
    new: pd.DataFrame, replaced: pd.DataFrame, stored: pd.DataFrame
) -> Iterator[pd.DataFrame]:
    """For each device whose frames change, its frames in order, each with `is_new`.

    `replaced` are the earlier rows of frames that are surveyed again or no longer used.
    """
    by_device = stored.groupby("device").indices
    changes = pd.concat([new.assign(is_new=True), replaced.assign(is_new=False)])
    for device, own in changes.groupby("device"):
        around = _around(stored.iloc[by_device.get(device, [])], moments(own).to_numpy())
        yield in_sequence(pd.concat([own[own.is_new], around.assign(is_new=False)]))


def before_new(window: pd.DataFrame) -> pd.DataFrame:
    """The stored frames that a new one follows."""
    return window[~window.is_new & window.is_new.shift(-1, fill_value=False)]


def _around(stored: pd.DataFrame, times: np.ndarray) -> pd.DataFrame:
    stored = stored.assign(moment=moments(stored)).sort_values(["moment", "part"])
    starts, places, ends = (stored.moment.searchsorted(times + n * _DAY) for n in (-1, 0, 1))
    starts, ends = starts.clip(min=places - _MOST), ends.clip(max=places + _MOST)
    if len(full := np.flatnonzero(stored.found > 0)):
        among = full.searchsorted(places)
        starts = np.minimum(starts, full.take(among - _FEWEST, mode="clip"))
        ends = np.maximum(ends, full.take(among + _FEWEST - 1, mode="clip") + 1)
    is_near = np.zeros(len(stored), bool)
    for start, end in zip(starts, ends, strict=True):
        is_near[start:end] = True
    return stored[is_near]
