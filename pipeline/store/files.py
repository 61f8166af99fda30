"""A row for each file in the store, with what its source says about it."""

import json
import math
from collections.abc import Iterator

import pandas as pd

from pipeline.dataset.manifest import earliest_split
from pipeline.dataset.taxonomy import Taxonomy
from pipeline.sources.capture import clocks
from pipeline.sources.claims import Claim
from pipeline.sources.tables import Table
from pipeline.store.described import describe_ip102, describe_uploads
from pipeline.store.index import Store
from pipeline.store.records import Kind

_FILE = ["source", "key", "id"]
_TYPES = {
    **dict.fromkeys([*_FILE, "kind", "reason", "camera", "licence", "doubt"], "str"),
    **dict.fromkeys(["device", "clock", "track", "namer", "official_split", "given_split"], "str"),
    **dict.fromkeys(["seen", "taken", "time", *clocks.TIMES], "datetime64[ms]"),
    **dict.fromkeys(["labels", "annotations"], "object"),
}
_FLAGS = ["wrong_clock", "is_present", "is_frame"]


def describe_files(store: Store, taxonomy: Taxonomy) -> pd.DataFrame:
    """Sorted by source, key and id, whatever the order in which they were read.

    - `labels` holds a tuple, as tables may disagree.
    - `annotations` holds what each file with boxes claims of a photo, if any does.
    - `is_frame` is true for a photo that is of no one class. It has no labels.
    - `doubt` says what in a photo's labels or in a table a person should settle.
    - `official_split` is the source's own split, and `given_split` the same where it is kept.
    - `is_present` is false for a file that has left its source, or been overwritten.
    - `pipeline.sources.capture.clocks` explains the rest.
    """
    rows = store.index[~store.index.redone]
    gone = store.latest[store.latest.kind == Kind.GONE]
    rows = rows.assign(
        until=rows.groupby(["source", "key"], sort=False).night.shift(-1).fillna(math.inf),
        is_gone=_keys(rows).isin(_keys(gone)) if len(gone) else False,
    )
    first = rows.groupby(_FILE, dropna=False, sort=False)[["seen", "night"]].transform("min")
    files = rows.assign(**first, is_present=(rows.until == math.inf) & ~rows.is_gone)
    files = files.drop_duplicates(_FILE, keep="last").rename(columns={"taken": "exif_time"})
    described = [_unavailable(store)]
    for name, own in files.groupby("source"):
        source = store.catalogue.sources.get(str(name))
        if source is None:
            continue  # Its first ingest has not finished.
        nights = set(own.until[own.kind == Kind.PHOTO])
        tables = list(_tables(store, rows[rows.source == name], nights))
        describe = describe_ip102 if source.kind == "ip102" else describe_uploads
        parts = describe(own.sort_values(_FILE), source, tables, taxonomy)
        described += [part.assign(licence=source.licence) for part in parts]
    files = pd.concat([_typed(part) for part in described])
    return files.sort_values(_FILE, ignore_index=True)


def describe_photos(store: Store, files: pd.DataFrame) -> pd.DataFrame:
    """`Store.photos` that are still readable, each with the earliest `given_split` of its files."""
    files = files[files.kind == Kind.PHOTO]
    photos = store.photos[store.photos.index.isin(files.id)]
    return photos.assign(given_split=earliest_split(files.given_split, files.id))


def _typed(files: pd.DataFrame) -> pd.DataFrame:
    flags = files.reindex(columns=_FLAGS).eq(True)
    return files.reindex(columns=list(_TYPES)).astype(_TYPES).assign(**flags)


def _keys(rows: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[["source", "key"]])


def _unavailable(store: Store) -> pd.DataFrame:
    rows = store.latest.loc[store.latest.kind == Kind.UNAVAILABLE, [*_FILE, "kind", "reason"]]
    return rows.assign(reason="not fetched yet, since " + rows.reason)


def _tables(store: Store, rows: pd.DataFrame, nights: set[float]) -> Iterator[Table]:
    """The versions that are in force, or were when some photo was overwritten.

    An overwritten photo keeps the label that it had: a corrected table speaks of the new one.
    A version that cannot be read replaces nothing.
    """
    rows = rows[rows.key.isin(rows.key[rows.kind == Kind.TABLE]) & (rows.kind != Kind.UNREADABLE)]
    by_key = rows.groupby("key").night
    rows = rows.assign(arrived=by_key.transform("min"), until=by_key.shift(-1).fillna(math.inf))
    for row in rows[rows.kind == Kind.TABLE].sort_values("key", kind="stable").itertuples():
        if any(row.night < night <= row.until for night in (math.inf, *nights)):
            claims = [Claim(*claim) for claim in json.loads(store.read(row))]
            yield Table(row.key, row.id, claims, row.arrived, row.night, row.until, not row.is_gone)
