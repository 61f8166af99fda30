"""Fetches photos from their sources again. The store holds only boxed ones at full size."""

import hashlib
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from pipeline.formats.columns import among
from pipeline.sources.archives import ArchiveError, MemberError, members
from pipeline.sources.entries import ChangedError, Entry, Location, UnavailableError
from pipeline.sources.layout import archive_of
from pipeline.sources.locations import locate
from pipeline.store.index import Store
from pipeline.store.records import Kind, printable, unprintable
from pipeline.workspace.paths import Workspace

_AT_ONCE = 16


def originals(
    workspace: Workspace, store: Store, ids: Collection[str]
) -> Iterator[tuple[str, bytes]]:
    """As `fetch_originals`, but from the store where that has them."""
    stored = store.originals.index.intersection(list(ids))
    for id_, place in zip(stored, store.locate_originals(stored), strict=True):
        yield id_, place.read()
    yield from fetch_originals(workspace, store, set(ids).difference(stored))


def is_at_hand(store: Store, ids: pd.Index) -> np.ndarray:
    """Whether the store has each at full size, or a source listed it when last asked."""
    listed = store.latest.id[store.latest.kind == Kind.PHOTO]
    return among(ids, listed) | among(ids, store.originals.index)


def fetch_originals(
    workspace: Workspace, store: Store, ids: Collection[str]
) -> Iterator[tuple[str, bytes]]:
    """Each id with its file's bytes, less those that no source has now."""
    files = store.latest[(store.latest.kind == Kind.PHOTO) & store.latest.id.isin(list(ids))]
    for name, own in files.drop_duplicates("id").groupby("source"):
        location = locate(store.catalogue.sources[str(name)].uri, workspace.root)
        listed = store.latest[store.latest.source == name].set_index("key")
        archives = own.key.map(archive_of)
        is_packed = archives.isin(listed.index)
        found = [_loose(location, _entries(own[~is_packed]))]
        for archive, packed in own[is_packed].groupby(archives):
            entry = _entries(listed.loc[[archive]].reset_index())[0]
            found.append(_unpacked(workspace, location, entry, set(packed.key)))
        wanted = set(own.id)
        for data in (data for part in found for data in part):
            if (id_ := hashlib.sha256(data).hexdigest()) in wanted:
                yield id_, data


def _entries(rows: pd.DataFrame) -> list[Entry]:
    facts = rows[["key", "etag", "size"]].to_numpy().tolist()
    return [Entry(unprintable(key), etag, size) for key, etag, size in facts]


def _loose(location: Location, entries: list[Entry]) -> Iterator[bytes]:
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        for start in range(0, len(entries), _AT_ONCE):
            yield from threads.map(partial(_read, location), entries[start : start + _AT_ONCE])


def _read(location: Location, entry: Entry) -> bytes:
    with suppress(ChangedError, UnavailableError):
        return location.read(entry)
    return b""


def _unpacked(
    workspace: Workspace, location: Location, archive: Entry, keys: set[str]
) -> Iterator[bytes]:
    with (
        suppress(ChangedError, UnavailableError, ArchiveError),
        workspace.scratch() as scratch,
        location.open(archive, scratch) as file,
    ):
        for member in members(file, archive.size):
            if printable(f"{archive.key}/{member.name}") in keys:
                with suppress(MemberError):
                    yield member.read()
