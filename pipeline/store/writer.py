"""Adds to the store."""

import io
import tarfile
import zlib
from collections.abc import Iterable
from typing import Any

import pandas as pd

from pipeline.formats import parquet
from pipeline.sources.params import Source
from pipeline.store.catalogue import CATALOGUE, Catalogue
from pipeline.store.index import INDEX, PLACE, Store
from pipeline.store.records import FileRecord
from pipeline.workspace.outputs import OutputWriter

# Small enough that a kill loses seconds; large enough for DVC and S3.
SHARD_FILES = 256
_SHARD_BYTES = 24 * 10**6


class StoreWriter:
    """Adds shards. A shard counts once its index is written, so a kill loses one at most."""

    def __init__(self, output: OutputWriter, store: Store) -> None:
        self._output = output
        self._store = store
        self._waiting: list[FileRecord] = []
        self._waiting_bytes = 0
        self._catalogue = store.catalogue
        self._night = store.catalogue.nights + 1
        self._seen = pd.Timestamp.now("UTC").tz_localize(None).floor("s")
        self._changed = bool((store.index.night == self._night).any())
        indexes = {path.stem for path in store.folder.glob("*.parquet")}
        self._count = len(indexes)  # None is ever removed, not even by an erasure.
        for shard in store.folder.glob("*.tar"):
            if shard.stem not in indexes:
                output.remove(shard.name)
        held = store.index.dropna(subset="shard")
        self._places: dict[tuple[str, int], tuple[str, int]] = {
            (id_, int(checksum)): (shard, int(offset))
            for id_, checksum, shard, offset in zip(
                held.id.tolist(), held.checksum, held.shard.tolist(), held.offset, strict=True
            )
        }

    def add(self, records: Iterable[FileRecord]) -> None:
        """Shards depend on the order of the records alone, not on how they are handed in."""
        for record in records:
            self._waiting.append(record)
            self._waiting_bytes += len(record.data or b"")
            if len(self._waiting) == SHARD_FILES or self._waiting_bytes >= _SHARD_BYTES:
                self.flush()

    def store(self) -> Store:
        """With all that has been added. It is read again only if something has."""
        self.flush()
        return self._store

    def flush(self) -> None:
        records, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if not records:
            return
        stem = f"{self._count:08d}"
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w", format=tarfile.USTAR_FORMAT) as tar:
            rows = [
                {**record.columns(), "night": self._night, "seen": self._seen}
                | self._place(record, tar, f"{stem}.tar")
                for record in records
            ]
            holds_files = tar.offset > 0
        if holds_files:
            self._output.write(f"{stem}.tar", buffer.getvalue())
        self._output.write(f"{stem}.parquet", parquet.to_bytes(rows, INDEX))
        self._count += 1
        self._changed = True
        self._store = Store(self._store.folder)

    def finish(self, sources: dict[str, Source]) -> None:
        self.flush()
        catalogue = Catalogue(
            nights=self._night if self._changed else self._catalogue.nights,
            sources=self._catalogue.sources | sources,
        )
        if catalogue != self._catalogue:
            self._output.write(CATALOGUE, catalogue.to_bytes())
            self._store = Store(self._store.folder)

    def _place(self, record: FileRecord, tar: tarfile.TarFile, shard: str) -> dict[str, Any]:
        """Bytes that some shard already holds are not stored again."""
        if record.data is None or record.id is None:
            return {}
        checksum = zlib.crc32(record.data)
        if (record.id, checksum) not in self._places:
            member = tarfile.TarInfo(record.id + (".jpg" if record.photo else ".json"))
            member.size = len(record.data)
            self._places[record.id, checksum] = shard, tar.offset + tarfile.BLOCKSIZE
            tar.addfile(member, io.BytesIO(record.data))
        place = (*self._places[record.id, checksum], len(record.data), checksum)
        return dict(zip(PLACE, place, strict=True))
