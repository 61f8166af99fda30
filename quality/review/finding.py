"""Ways to find photos outside the queues. Each gives ids, in order."""

import unicodedata

import numpy as np
import pandas as pd

from pipeline.dataset.manifest import Status
from pipeline.errors import PestlineError
from pipeline.formats.columns import among
from quality.review.desk import Desk

_SIMILAR_PHOTOS = 30
_BURST_GAP = pd.Timedelta(seconds=10)


def by_name(desk: Desk, part: str) -> pd.Index:
    """Those with this in the name of any of their files, or at the start of their id."""
    part, files = unicodedata.normalize("NFC", part).strip().lower(), desk.curated.inventory.files
    names = files.key.str.normalize("NFC").str.lower()
    is_id = files.id.str.startswith(part.removesuffix(".jpg")) & (len(part) >= 12)
    return pd.Index(files.id[names.str.contains(part, regex=False) | is_id]).unique()


def similar(desk: Desk, photo: str) -> pd.Index:
    """The photo and its look-alikes."""
    embeddings, kept = desk.opinions.embeddings, desk.curated.kept(photo)
    if kept not in embeddings.index:
        raise PestlineError("no model has looked at this photo yet")
    order = np.argsort(-(embeddings.to_numpy() @ embeddings.loc[kept].to_numpy()), kind="stable")
    found = pd.Index([photo, *embeddings.index[order[:_SIMILAR_PHOTOS]]], dtype="str").unique()
    return found[among(found, desk.photos.index)]


def burst(desk: Desk, photo: str) -> pd.Index:
    """The photos of the same insect: its track, or else those taken within seconds of each other.

    Its whole group would be too much: that may be all the insects of a night.
    """
    photos = desk.photos
    own = photos.loc[photo]
    related = photos[photos.group == own.group]
    related = related[~related.status.isin([Status.COPY, Status.REJECTED, Status.FRAME])]
    if pd.notna(own.track):
        return related.index[related.track == own.track]
    related = related[related.track.isna() & related.crop_of.isna()]
    if photo not in related.index or pd.isna(own.taken):
        return pd.Index([photo])
    times = related.taken[related.device.fillna("") == related.device.fillna("")[photo]]
    times = times.dropna().sort_values()
    runs = (times.diff() > _BURST_GAP).cumsum()
    return runs.index[runs == runs[photo]]


def scored(desk: Desk) -> pd.DataFrame:
    """The validation and test photos behind the confusion matrix, the most confident first."""
    photos = desk.photos[["status", "split", "label", "predicted", "confidence"]]
    is_scored = (photos.status == Status.INCLUDED) & photos.split.isin(["val", "test"])
    return photos[is_scored].dropna().sort_values("confidence", ascending=False, kind="stable")


def sure_news(desk: Desk) -> pd.Index:
    """Undecided photos of which the model is sure, and that do not have that label yet."""
    photos = desk.photos[desk.photos.sure]
    is_new = photos.predicted != photos.label
    return photos.index[is_new & ~photos.index.isin(desk.curated.done)]
