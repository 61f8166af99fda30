"""Which photo is kept, and which are dropped for it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import pandas as pd

from pipeline.dataset.decisions import Action, Decision, set_apart
from pipeline.dataset.links import Relation
from pipeline.dataset.manifest import Status
from pipeline.photos import flags


def keeping_order(photos: pd.DataFrame) -> pd.DataFrame:
    """The earliest night first, and of those that arrive together, the largest."""
    sized = photos.assign(area=photos.original_width * photos.original_height)
    return sized.sort_values(["first_night", "area", "id"], ascending=[True, False, True])


def choose_copies(
    photos: pd.DataFrame, links: pd.DataFrame, decisions: Sequence[Decision], earlier: pd.DataFrame
) -> dict[str, str]:
    """The kept photo's id for each dropped one. A kept photo stays kept.

    `photos` are the store's, and `earlier` has those of the last manifest that passed, both by id.
    """
    pairs = links[links.relation == Relation.COPY]
    linked = photos[photos.index.isin(pd.concat([pairs.a, pairs.b]))]
    usable = ~linked.index.isin(flags.rejections(linked))
    # One that only a curator kept must drop again when that decision is undone.
    once_apart = {d.id for d in decisions if d.action == Action.NOT_A_COPY}
    stays = (
        linked.index.isin(earlier.index[earlier.status != Status.COPY])
        & ~linked.index.isin(once_apart)
        & (usable | linked.index.isin(earlier.index[earlier.split.notna()]))
    )
    ranked = keeping_order(linked.assign(stays=stays, usable=usable))
    ranked = ranked.sort_values(["stays", "usable"], ascending=False, kind="stable")
    return _drop_in_order(
        ranked.index.tolist(),
        zip(pairs.a.tolist(), pairs.b.tolist(), strict=True),
        never_dropped=set_apart(decisions) | set(linked.index[stays]),
        earlier_copy_of=earlier.copy_of.dropna().to_dict(),
    )


def _drop_in_order(
    ranked: Sequence[str],
    pairs: Iterable[tuple[str, str]],
    never_dropped: Collection[str],
    earlier_copy_of: Mapping[str, str],
) -> dict[str, str]:
    """`ranked` has the photos most worth keeping first.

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
