"""`data/store/`: tar shards that never change, each with a Parquet index, and a catalogue."""

import io
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from pipeline import tables
from pipeline.catalogue import CATALOGUE, Catalogue, read_catalogue
from pipeline.errors import PestlineError
from pipeline.ingest.records import Kind, Record
from pipeline.memory import Memory
from pipeline.params import Source
from pipeline.stored import PhotoPlace, Place

# A row for each time that a file was read. `pipeline.ingest.records` explains the columns.
INDEX = tables.schema(
    2,
    source=pa.string(),
    key=pa.string(),
    etag=pa.string(),
    size=pa.int64(),
    recipe=pa.string(),
    night=pa.int32(),
    seen=pa.timestamp("ms"),
    kind=pa.string(),
    reason=pa.string(),
    id=pa.string(),
    original_width=pa.int32(),
    original_height=pa.int32(),
    taken=pa.timestamp("ms"),
    camera=pa.string(),
    width=pa.int32(),
    height=pa.int32(),
    left=pa.int32(),
    top=pa.int32(),
    right=pa.int32(),
    bottom=pa.int32(),
    brightness=pa.float32(),
    highlights=pa.float32(),
    shadows=pa.float32(),
    spread=pa.float32(),
    sharpness=pa.float32(),
    redone=pa.bool_(),
    shard=pa.string(),
    offset=pa.int64(),
    length=pa.int64(),
    checksum=pa.int64(),
    # Since format 2.
    fingerprinted=pa.bool_(),
    fingerprint=pa.binary(),
)
_LIGHT = [name for name in INDEX.names if name != "fingerprint"]
# Small enough that a kill loses seconds; large enough for DVC and S3.
SHARD_FILES = 256
_SHARD_BYTES = 24 * 10**6
_PLACE = ["shard", "offset", "length", "checksum"]
_BOX = ["left", "top", "right", "bottom"]


class Store:
    """The store as it is when first read. Safe to use while a night's run adds to it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def catalogue(self) -> Catalogue:
        return read_catalogue(self.folder)

    @cached_property
    def index(self) -> pd.DataFrame:
        """Every row, oldest first, without its fingerprint, which is ten times the rest."""
        return tables.read(self._indexes, INDEX, _LIGHT)

    @cached_property
    def _indexes(self) -> list[Path]:
        return sorted(self.folder.glob("*.parquet"))

    def fingerprints(self) -> Iterator[tuple[str, bytes]]:
        """Each with its photo's id, oldest first. One shard's are in memory at a time."""
        for path in self._indexes:
            rows = tables.read_arrow(path, INDEX, ["id", "fingerprint"]).drop_null()
            yield from zip(*rows.to_pydict().values(), strict=True)

    @cached_property
    def photos(self) -> pd.DataFrame:
        """The newest row of each distinct photo, with its `first_night`, sorted by id."""
        rows = self.index[self.index.kind == Kind.PHOTO]
        rows = rows.assign(first_night=rows.groupby("id", sort=False).night.transform("min"))
        rows = rows.drop_duplicates("id", keep="last")
        whole = dict.fromkeys(["original_width", "original_height", "width", "height"], "int64")
        return rows.astype(whole).set_index("id").sort_index()

    def locate(self, ids: Iterable[str]) -> list[PhotoPlace]:
        """Where the newest pixels of these photos lie."""
        return self.photo_places(self.photos.loc[list(ids)])

    def locate_released(self, manifest: pd.DataFrame) -> list[PhotoPlace]:
        """Where the very pixels lie that these rows of a manifest name, even if since resized."""
        stored = self.index[self.index.kind == Kind.PHOTO].drop_duplicates(["id", "checksum"])
        rows = manifest[["id", "checksum"]].merge(stored, how="left")
        if missing := rows.shard.isna().sum():
            raise PestlineError(
                f"data/store lacks {missing:,} photos of the data set: restore it with `dvc pull`."
            )
        return self.photo_places(rows)

    def photo_places(self, rows: pd.DataFrame) -> list[PhotoPlace]:
        shards = {name: self.folder / name for name in rows.shard.unique()}
        numbers = rows[_PLACE[1:] + _BOX].to_numpy("int64").tolist()
        return [
            PhotoPlace(shards[shard], offset, length, checksum, (left, top, right, bottom))
            for shard, (offset, length, checksum, left, top, right, bottom) in zip(
                rows.shard, numbers, strict=True
            )
        ]

    def read(self, row: Any) -> bytes:
        """The stored bytes of one row of the index."""
        numbers = int(row.offset), int(row.length), int(row.checksum)
        return Place(self.folder / row.shard, *numbers).read()


class StoreWriter:
    """Adds shards. A shard counts once its index is written, so a kill loses one at most."""

    def __init__(self, memory: Memory, store: Store) -> None:
        self._memory = memory
        self._waiting: list[Record] = []
        self._waiting_bytes = 0
        self._catalogue = store.catalogue
        self._night = store.catalogue.nights + 1
        self._seen = pd.Timestamp.now("UTC").tz_localize(None).floor("s")
        self._changed = bool((store.index.night == self._night).any())
        indexes = {path.stem for path in store.folder.glob("*.parquet")}
        self._count = len(indexes)
        for shard in store.folder.glob("*.tar"):
            if shard.stem not in indexes:
                memory.remove(shard.name)
        held = store.index.dropna(subset="shard")
        self._places: dict[tuple[str, int], tuple[str, int]] = {
            (id_, int(checksum)): (shard, int(offset))
            for id_, checksum, shard, offset in zip(
                held.id.tolist(), held.checksum, held.shard.tolist(), held.offset, strict=True
            )
        }

    def add(self, records: Iterable[Record]) -> None:
        """Shards depend on the order of the records alone, not on how they are handed in."""
        for record in records:
            self._waiting.append(record)
            self._waiting_bytes += len(record.data or b"")
            if len(self._waiting) == SHARD_FILES or self._waiting_bytes >= _SHARD_BYTES:
                self.flush()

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
            self._memory.write(f"{stem}.tar", buffer.getvalue())
        self._memory.write(f"{stem}.parquet", tables.to_bytes(rows, INDEX))
        self._count += 1
        self._changed = True

    def finish(self, sources: dict[str, Source]) -> None:
        self.flush()
        catalogue = Catalogue(
            nights=self._night if self._changed else self._catalogue.nights,
            sources=self._catalogue.sources | sources,
        )
        if catalogue != self._catalogue:
            self._memory.write(CATALOGUE, catalogue.model_dump_json(indent=1).encode())

    def _place(self, record: Record, tar: tarfile.TarFile, shard: str) -> dict[str, Any]:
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
        return dict(zip(_PLACE, place, strict=True))
