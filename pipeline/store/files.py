"""A row for each file in the store, with what its source says about it."""

import json
import math
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from pipeline.sources.claims import Keys, ip102_claims, match_table
from pipeline.sources.label_tables import Claim
from pipeline.sources.layout import read_key
from pipeline.sources.params import Source
from pipeline.store.index import Store
from pipeline.store.records import Kind

# Unset clocks start at 1970 or 2000. The slack covers every time zone.
_EARLIEST_TIME = pd.Timestamp("2001-01-01")
_CLOCK_SLACK = pd.Timedelta(days=2)


class _Table(NamedTuple):
    key: str
    id: str
    claims: list[Claim]
    since: float  # The night on which this version came,
    until: float  # and the one on which another replaced it.


def describe_files(store: Store) -> pd.DataFrame:
    """Sorted by source, key and id, whatever the order in which they were read.

    `labels` holds a tuple, as tables may disagree. `clock` names the device whose time `taken` is,
    and is missing where that time can form no visit.
    """
    rows = store.index[~store.index.redone]
    by_key = rows.groupby(["source", "key"], sort=False)
    rows = rows.assign(until=by_key.night.shift(-1).fillna(math.inf))
    contents = ["source", "key", "id"]
    files = rows.assign(seen=rows.groupby(contents, dropna=False, sort=False).seen.transform("min"))
    files = files.drop_duplicates(contents, keep="last").sort_values(contents)
    described = []
    for name, own in files.groupby("source"):
        source = store.catalogue.sources.get(str(name))
        if source is None:
            continue  # Its first ingest has not finished.
        tables = list(
            _tables(store, rows[rows.source == name], set(own.until[own.kind == Kind.PHOTO]))
        )
        describe = _describe_ip102 if source.kind == "ip102" else _describe_uploads
        described.append(describe(own, source, tables).assign(licence=source.licence))
    columns = [*contents, "kind", "reason", "seen", "labels", "device", "taken", "clock"]
    columns += ["wrong_clock", "track", "official_split", "licence"]
    return pd.concat(described or [files], ignore_index=True).reindex(columns=columns)


def _tables(store: Store, rows: pd.DataFrame, nights: set[float]) -> Iterator[_Table]:
    """The versions that are in force, or were when some photo was overwritten.

    An overwritten photo keeps the label that it had: a corrected table speaks of the new one.
    A version that cannot be read replaces nothing.
    """
    rows = rows[rows.key.isin(rows.key[rows.kind == Kind.TABLE]) & (rows.kind != Kind.UNREADABLE)]
    rows = rows.assign(until=rows.groupby("key").night.shift(-1).fillna(math.inf))
    for row in rows[rows.kind == Kind.TABLE].sort_values("key", kind="stable").itertuples():
        if any(row.night < night <= row.until for night in (math.inf, *nights)):
            claims = [Claim(*claim) for claim in json.loads(store.read(row))]
            yield _Table(row.key, row.id, claims, row.night, row.until)


def _describe_ip102(files: pd.DataFrame, source: Source, tables: Sequence[_Table]) -> pd.DataFrame:
    """Photos from the web: their names and times tell nothing of a device."""
    current = {table.key: table.claims for table in tables if table.until == math.inf}
    listed = ip102_claims(files.source.iloc[0], current)
    found = [listed.get(posixpath.basename(key), ()) for key in files.key.tolist()]
    return files.assign(
        labels=[tuple(label for label, _ in claims) for claims in found],
        official_split=[claims[0][1] if claims else None for claims in found],
        reason=files.reason.mask(files.kind == Kind.TABLE, "one of IP102's lists"),
        taken=pd.Series(index=files.index, dtype=files.taken.dtype),
        wrong_clock=False,
    )


def _describe_uploads(
    files: pd.DataFrame, source: Source, tables: Sequence[_Table]
) -> pd.DataFrame:
    keys = files.key.tolist()
    claims: dict[str, list[tuple[_Table, Claim]]] = defaultdict(list)
    notes = {}
    finder = Keys(keys if tables else ())
    for table in tables:
        matched, note = match_table(table.key, table.claims, finder)
        if table.until == math.inf:
            notes[table.key, table.id] = note
        for key, own in matched.items():
            claims[key] += [(table, claim) for claim in own]

    said = []
    for key, until in zip(keys, files.until.tolist(), strict=True):
        name = read_key(key, source.layout)
        own = [claim for table, claim in claims.get(key, ()) if table.since < until <= table.until]
        said.append(
            (
                tuple(claim.label for claim in own if claim.label) or (name.label or "",),
                next((claim.device for claim in own if claim.device), name.device),
                next((claim.taken for claim in own if claim.taken), None),
                name.taken,
                next((_track(key, claim) for claim in own if claim.track), name.track),
            )
        )
    columns = ["labels", "device", "table_time", "name_time", "track"]
    files = files.join(pd.DataFrame(said, files.index, columns).astype({"device": "str"}))
    is_table = files.kind == Kind.TABLE
    files.loc[is_table, "reason"] = [
        notes.get(table, "an earlier version of a label table")
        for table in zip(files.key[is_table], files.id[is_table], strict=True)
    ]
    return _with_capture_times(files)


def _track(key: str, claim: Claim) -> str:
    """Trackers count from 1 in every run, so a number holds only for one device and night."""
    place = claim.device if claim.device and claim.taken else posixpath.dirname(key)
    night = claim.taken and (pd.Timestamp(claim.taken) - pd.Timedelta(hours=12)).date()
    return f"{place} {night}#{claim.track}"


def _with_capture_times(files: pd.DataFrame) -> pd.DataFrame:
    """The first believable time of the table's, the EXIF's and the name's."""
    times = [
        pd.to_datetime(files[name], format="ISO8601").astype("datetime64[ms]")
        for name in ("table_time", "taken", "name_time")
    ]
    believed = [
        time.where(time.between(_EARLIEST_TIME, files.seen + _CLOCK_SLACK)) for time in times
    ]
    right = believed[0].fillna(believed[1]).fillna(believed[2])
    taken = right.fillna(times[0]).fillna(times[1]).fillna(times[2])
    clock = files.source + "/" + files.device.fillna(files.camera).fillna("")
    return files.assign(
        taken=taken, clock=clock.where(right.notna()), wrong_clock=taken.notna() & right.isna()
    )
