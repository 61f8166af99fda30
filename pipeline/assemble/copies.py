"""Which photo is kept, and which are dropped for it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import pandas as pd


def keeping_order(photos: pd.DataFrame) -> pd.DataFrame:
    """The earliest night first, and of those that arrive together, the largest."""
    sized = photos.assign(area=photos.original_width * photos.original_height)
    return sized.sort_values(["first_night", "area", "id"], ascending=[True, False, True])


def choose_copies(
    ranked: Sequence[str],
    pairs: Iterable[tuple[str, str]],
    never_dropped: Collection[str],
    earlier_copy_of: Mapping[str, str],
) -> dict[str, str]:
    """The kept photo's id for each dropped one. `ranked` has the photos most worth keeping first.

    A photo is dropped only for a kept photo that it was itself verified against, never through a
    chain: each step of a chain may lose a little, until a different insect is dropped.
    """
    verified: dict[str, set[str]] = defaultdict(set)
    for a, b in pairs:
        verified[a].add(b)
        verified[b].add(a)
    kept: dict[str, int] = {}
    copy_of = {}
    for rank, photo in enumerate(ranked):
        originals = [other for other in verified.get(photo, ()) if other in kept]
        if photo in never_dropped or not originals:
            kept[photo] = rank
        elif earlier_copy_of.get(photo) in originals:
            copy_of[photo] = earlier_copy_of[photo]
        else:
            copy_of[photo] = min(originals, key=kept.__getitem__)
    return copy_of
