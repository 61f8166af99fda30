"""The photos that the training stages work on: rows of the manifest, each with its `place`."""

import pandas as pd

from pipeline.dataset.manifest import Status, validated
from pipeline.errors import PestlineError
from pipeline.store.index import Store
from pipeline.workspace.paths import Workspace

_OF_INTEREST = [Status.INCLUDED, Status.WAITING, Status.UNLABELLED, Status.CONFLICT]


def validated_photos(workspace: Workspace) -> pd.DataFrame:
    """Each distinct photo that passed the gate, by id. Only an included one has a `split`."""
    manifest = validated(workspace)
    rows = manifest[manifest.status.isin(_OF_INTEREST)].drop_duplicates("id").sort_values("id")
    return rows.assign(
        split=rows.split.where(rows.status == Status.INCLUDED),
        place=Store(workspace.store).locate_released(rows),
    ).reset_index(drop=True)


def in_split(photos: pd.DataFrame, split: str) -> pd.DataFrame:
    chosen = photos[photos.split == split]
    if chosen.empty:
        raise PestlineError(f"The data set has no {split} photos: upload more, and run again.")
    return chosen


def to_learn_from(photos: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training photos, and the validation photos of their classes."""
    train = in_split(photos, "train")
    if train.label.nunique() < 2:
        raise PestlineError(
            f"A model needs two classes to tell apart, and only '{train.label.iloc[0]}' is "
            "released: upload photos of another, or stop at `pestline run --until validate`."
        )
    return train, in_split(photos[photos.label.isin(train.label)], "val")
