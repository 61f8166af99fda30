"""Brings stored photos up to date from their stored pixels, since originals are not stored."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import pandas as pd

from pipeline.ingest.plan import BATCH_FILES
from pipeline.ingest.reader import pixel_settings, redo_batch
from pipeline.params import IngestParams
from pipeline.progress import progress
from pipeline.sources.entries import Entry
from pipeline.store.index import Store
from pipeline.store.records import FileRecord, Kind, PhotoFacts
from pipeline.store.writer import StoreWriter
from pipeline.workers import Workers


def outdated(store: Store, recipe: str) -> pd.DataFrame:
    """The photos of other settings, and those of format 1, which kept no fingerprints."""
    photos = store.photos
    return photos[_have_other_pixels(photos, recipe) | photos.fingerprinted.isna()]


def redo_from_pixels(
    store: Store, params: IngestParams, recipe: str, writer: StoreWriter, workers: Workers
) -> None:
    stale = outdated(store, recipe)
    # A photo is resized from the pixels that came from its original, never from a resizing.
    first_hand = store.index[(store.index.kind == Kind.PHOTO) & ~store.index.redone]
    first_hand = first_hand[first_hand.id.isin(stale.index[_have_other_pixels(stale, recipe)])]
    rows = pd.concat([stale.reset_index(), first_hand]).drop_duplicates("id", keep="last")
    rows = rows.sort_values(["shard", "offset"])

    def batches() -> Iterator[tuple[IngestParams, str, list[FileRecord]]]:
        for start in range(0, len(rows), BATCH_FILES):
            batch = rows.iloc[start : start + BATCH_FILES].itertuples()
            yield params, recipe, [_stored_record(store, row) for row in batch]

    with progress("update stored photos", len(rows)) as advance:
        for records in workers.map(redo_batch, batches()):
            writer.add(records)
            advance(len(records))


def _have_other_pixels(photos: pd.DataFrame, recipe: str) -> pd.Series:
    others = [
        own for own in photos.recipe.unique() if pixel_settings(own) != pixel_settings(recipe)
    ]
    return photos.recipe.isin(others)


def _stored_record(store: Store, row: Any) -> FileRecord:
    values = {field.name: getattr(row, field.name) for field in fields(PhotoFacts)}
    facts: dict[str, Any] = {name: None if pd.isna(v) else v for name, v in values.items()}
    for name in ("original_width", "original_height", "left", "top", "right", "bottom"):
        facts[name] = int(facts[name])
    return FileRecord(
        row.source,
        Entry(row.key, row.etag, row.size),
        row.recipe,
        Kind.PHOTO,
        id=row.id,
        data=store.read(row),
        photo=PhotoFacts(**facts),
        redone=True,
    )
