"""A manifest, less what is erased. Somebody else's copy of an erased photo is its *heir*."""

import pandas as pd

from pipeline.dataset.manifest import Status
from pipeline.erasure.plan import ErasurePlan

_FILE = ["source", "device", "taken", "track", "official_split", "licence"]
_STANDING = ["status", "reason", "copy_of"]
_ORPHANED = "it was a copy of a photo that has been erased"


def manifest_without(manifest: pd.DataFrame, plan: ErasurePlan) -> pd.DataFrame:
    is_erased = plan.has(manifest) | manifest.id.isin(plan.gone)
    erased, rows = manifest[is_erased], manifest[~is_erased].copy()
    # The rows of a photo that is in this manifest only under an erased name.
    is_orphan = rows.crop_of.isin(set(erased.id) - set(rows.id))
    erased, rows = pd.concat([erased, rows[is_orphan]]), rows[~is_orphan]
    _pass_to_twins(rows, erased)
    _pass_to_copies(rows, erased)
    return rows.assign(reason=plan.withheld_in(rows.reason))


def heirs(copies: pd.DataFrame) -> pd.Series:
    """By the photo that they were dropped for, the id of the largest of its `copies`."""
    ranked = copies.assign(area=-copies.original_width * copies.original_height)
    return ranked.sort_values(["area", "id"]).groupby("copy_of").id.first()


def _pass_to_twins(rows: pd.DataFrame, erased: pd.DataFrame) -> None:
    """A file with the same bytes takes the erased one's place, so the photo stays as it was."""
    erased = erased[erased.group.notna() & erased.id.isin(rows.id)]
    twins = rows[rows.id.isin(erased.id)].drop_duplicates("id")
    places = pd.Series(twins.index, twins.id)
    stood = erased[erased.copy_of.isna()]
    rows.loc[places[stood.id], _STANDING] = stood[_STANDING].to_numpy()
    for column in ("split", "boxes"):
        had = erased.dropna(subset=column)
        rows.loc[places[had.id], column] = had[column].to_numpy()
    crops = rows[rows.crop_of.isin(places.index)]
    names = crops.key.str.rpartition("#")
    if len(crops):
        frames = twins.set_index("id").loc[crops.crop_of].set_axis(crops.index)
        rows.loc[crops.index, _FILE] = frames[_FILE]
        rows.loc[crops.index, "key"] = frames.key + "#" + names[2]


def _pass_to_copies(rows: pd.DataFrame, erased: pd.DataFrame) -> None:
    """A release gains no photo by this. The next night includes the heir, in that same split."""
    copies = rows[rows.copy_of.isin(set(erased.id) - set(rows.id))]
    heir_of = heirs(copies)
    rows.loc[copies.index, "copy_of"] = copies.copy_of.map(heir_of)
    own = copies[copies.id.isin(heir_of)].drop_duplicates("id")
    splits = own.copy_of.map(erased.groupby("id").split.first())
    rows.loc[own.index, _STANDING] = Status.REJECTED.value, _ORPHANED, None
    rows.loc[own.index, "split"] = own.split.fillna(splits)
