"""A row for each file in the store, with what its source says about it."""

import json
import math
import posixpath
from collections.abc import Iterator, Sequence

import pandas as pd

from pipeline.dataset.manifest import earliest_split
from pipeline.dataset.taxonomy import Taxonomy, is_label
from pipeline.sources.capture import clocks
from pipeline.sources.claims import Claim
from pipeline.sources.ip102 import ip102_claims
from pipeline.sources.label_tables import is_label_table
from pipeline.sources.labelling import Said, SourceFile, read_source
from pipeline.sources.params import Source
from pipeline.sources.tables import Note, Table, match_tables
from pipeline.store.index import Store
from pipeline.store.records import Kind

_FILE = ["source", "key", "id"]
_TYPES = {
    **dict.fromkeys([*_FILE, "kind", "reason", "camera", "licence", "doubt"], "str"),
    **dict.fromkeys(["device", "clock", "track", "namer", "official_split", "given_split"], "str"),
    **dict.fromkeys(["seen", "taken", "time", *clocks.TIMES], "datetime64[ms]"),
    "labels": "object",
}
_FLAGS = ["wrong_clock", "is_present"]


def describe_files(store: Store, taxonomy: Taxonomy) -> pd.DataFrame:
    """Sorted by source, key and id, whatever the order in which they were read.

    - `labels` holds a tuple, as tables may disagree.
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
        if source.kind == "ip102":
            own = _describe_ip102(own, tables)
        else:
            own = _describe_uploads(own.sort_values(_FILE), source, tables, taxonomy)
        described.append(own.assign(licence=source.licence))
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


def _describe_ip102(files: pd.DataFrame, tables: Sequence[Table]) -> pd.DataFrame:
    """Photos from the web: their names and times tell nothing of a device."""
    current = {table.key: table.claims for table in tables if table.until == math.inf}
    listed = ip102_claims(files.source.iloc[0], current)
    found = [listed.get(posixpath.basename(key), ()) for key in files.key.tolist()]
    return files.assign(
        labels=[tuple(label for label, _ in claims) for claims in found],
        official_split=[claims[0][1] if claims else None for claims in found],
        reason=files.reason.mask(files.kind == Kind.TABLE, "one of IP102's lists"),
    )


def _describe_uploads(
    files: pd.DataFrame, source: Source, tables: Sequence[Table], taxonomy: Taxonomy
) -> pd.DataFrame:
    is_table = files.key.map(is_label_table).astype(bool) & (files.kind != Kind.PHOTO)
    is_broken = files.kind == Kind.UNREADABLE
    is_photo = (files.kind == Kind.PHOTO) | (is_broken & ~is_table)
    photos, others = files[is_photo], files[~is_photo]
    matches = match_tables(tables, photos.key.tolist())
    named = [
        SourceFile(key, night, _in_force(matches.claims.get(key, ()), until))
        for key, night, until in zip(
            *(photos[c].tolist() for c in ("key", "night", "until")), strict=True
        )
    ]
    said = read_source(named, source.layout, taxonomy, matches.unmatched)
    photos = (
        photos.join(pd.DataFrame(said, photos.index, list(Said._fields)))
        .assign(
            table_time=[next((c.taken for c in file.claims if c.taken), None) for file in named],
            table_track=[
                next((c.track for c in file.claims if is_label(c.track)), None) for file in named
            ],
        )
        .astype({"device": "str", "table_track": "str"})
    )
    photos = photos.assign(
        **clocks.capture(photos), official_split=photos.split, given_split=photos.split
    )

    outdated = Note("an earlier version of a label table")
    notes = [
        matches.notes.get((key, id_), outdated)
        if kind == Kind.TABLE
        else Note(reason, kind == Kind.UNREADABLE)
        for key, id_, kind, reason in others[["key", "id", "kind", "reason"]].to_numpy().tolist()
    ]
    others = others.assign(reason=[note.text for note in notes])
    is_doubt = others.is_present & pd.Series([note.is_doubt for note in notes], others.index, bool)
    return pd.concat([_typed(photos), _typed(others.assign(doubt=others.reason.where(is_doubt)))])


def _in_force(claims: Sequence[tuple[Table, Claim]], until: float) -> list[Claim]:
    """From the tables' versions that a file saw last. A table that has gone yields to others."""
    seen = [(table, claim) for table, claim in claims if table.since < until <= table.until]
    present = [claim for table, claim in seen if table.is_present]
    return present if any(claim.label for claim in present) else [claim for _, claim in seen]
