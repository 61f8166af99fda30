"""Which photo is kept, and which are dropped for it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import pandas as pd

from pipeline.dataset.decisions import Action, Decision, set_apart
from pipeline.dataset.key_parts import names_of
from pipeline.dataset.links import Relation
from pipeline.dataset.manifest import Status
from pipeline.photos import flags

_EDIT_IN_NAME = (
    r"flip|mirror|rotat|(?:^|[\W_])rot(?:[\W\d_]|$)|turned|transpos|aug(?:ment|[\W\d_])|edit|copy"
    r"|crop|resiz|thumb|\(\d+\)"
)


def keeping_order(photos: pd.DataFrame) -> pd.DataFrame:
    """The earliest night first; then what a source gives to train, and the largest.

    Of equal ones the original comes first, as far as its name and its EXIF tell.
    """
    names = names_of(photos.key)
    order = pd.DataFrame(
        {
            "night": photos.first_night,
            "split": photos.given_split.map({"val": 1, "test": 2}).fillna(0),
            "area": -photos.original_width * photos.original_height,
            "is_called_an_edit": names.str.contains(_EDIT_IN_NAME, case=False),
            "lacks_exif": photos.camera.isna() & photos.taken.isna(),
            "name": names.str.len(),  # An edit's is often the original's and more.
        }
    )
    return photos.loc[order.sort_values([*order.columns, "id"]).index]


def choose_copies(
    photos: pd.DataFrame, links: pd.DataFrame, decisions: Sequence[Decision], earlier: pd.DataFrame
) -> dict[str, str]:
    """The kept photo's id for each dropped one. A kept photo stays kept, until a better comes.

    `photos` are as `describe_photos` gives them, and `earlier` has those of the last manifest that
    passed, both by id.
    """
    pairs = links[links.relation != Relation.RELATIVE]
    better = pairs[(pairs.relation == Relation.BETTER) & pairs.a.isin(photos.index)]
    linked = photos[photos.index.isin(pd.concat([pairs.a, pairs.b]))]
    usable = ~linked.index.isin(flags.rejections(linked))
    # One that only a curator kept must drop again when that decision is undone.
    once_apart = {d.id for d in decisions if d.action == Action.NOT_A_COPY}
    stays = (
        linked.index.isin(earlier.index[earlier.status != Status.COPY])
        & ~linked.index.isin([*once_apart, *better.b])
        & (usable | linked.index.isin(earlier.index[earlier.split.notna()]))
    )
    is_best = linked.index.isin(better.a) & ~linked.index.isin(better.b)
    ranked = keeping_order(linked.assign(stays=stays, usable=usable, is_best=is_best))
    ranked = ranked.sort_values(["stays", "usable", "is_best"], ascending=False, kind="stable")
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
