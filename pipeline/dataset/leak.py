"""How far splits that someone else made, such as IP102's, leak."""

from typing import NamedTuple

import pandas as pd


class Leak(NamedTuple):
    photos: int
    copies: int  # Those with a copy in train.
    related: int  # Those with a copy or a relative in train.


def leak(manifest: pd.DataFrame, splits: pd.Series, scored: str = "test") -> Leak:
    """`splits` gives the split, if any, of each row of `manifest`."""
    readable = manifest.group.notna()
    photograph = manifest.copy_of.fillna(manifest.id)
    is_train, is_scored = readable & (splits == "train"), readable & (splits == scored)
    copies, related = (
        int(same[is_scored].isin(same[is_train]).sum()) for same in (photograph, manifest.group)
    )
    return Leak(int(is_scored.sum()), copies, related)
