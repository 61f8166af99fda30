"""Judges the quality measures: a blank or tiny photo is rejected, and other faults are flagged."""

from collections.abc import Collection

import pandas as pd

BLANK_SPREAD = 10
_TINY_LONG_SIDE = 32
_TINY_SHORT_SIDE = 16
_DARK_HIGHLIGHTS = 60
_OVEREXPOSED_SHADOWS = 140
_OVEREXPOSED_BRIGHTNESS = 245
_BLURRED_SHARPNESS = 0.32


def rejections(photos: pd.DataFrame, may_be_tiny: Collection[str] = ()) -> dict[str, str]:
    """The reason for each photo that shows nothing to learn from, by id."""
    sides = photos.loc[~photos.index.isin(may_be_tiny), ["original_width", "original_height"]]
    tiny = sides[(sides.max(axis=1) < _TINY_LONG_SIDE) | (sides.min(axis=1) < _TINY_SHORT_SIDE)]
    blank = dict.fromkeys(photos.index[photos.spread < BLANK_SPREAD], "blank")
    return blank | {
        id_: f"tiny: {width}×{height} pixels" for id_, width, height in tiny.itertuples()
    }


def faults(photos: pd.DataFrame) -> pd.DataFrame:
    """A column for each flag. Both ends of the range count: a black backdrop is not darkness."""
    return pd.DataFrame(
        {
            "dark": photos.highlights < _DARK_HIGHLIGHTS,
            "overexposed": (photos.shadows > _OVEREXPOSED_SHADOWS)
            & (photos.brightness > _OVEREXPOSED_BRIGHTNESS),
            "blurred": (photos.sharpness < _BLURRED_SHARPNESS) & (photos.spread >= BLANK_SPREAD),
        }
    )


def as_text(raised: pd.DataFrame) -> pd.Series:
    """The names of the true columns in each row, or a missing value."""
    flagged = raised[raised.any(axis=1)]
    names = [",".join(flagged.columns[row]) for row in flagged.to_numpy(bool)]
    return pd.Series(names, flagged.index, "str").reindex(raised.index)
