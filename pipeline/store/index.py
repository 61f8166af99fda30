"""Reads the store: tar shards that never change, each with a Parquet index, and a catalogue."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from pipeline.errors import PestlineError
from pipeline.formats import parquet
from pipeline.store.catalogue import Catalogue, read_catalogue
from pipeline.store.places import PhotoPlace, Place
from pipeline.store.records import Kind

# `pipeline.store.records` explains the columns.
INDEX = parquet.schema(
    4,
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
    # Since format 4.
    has_boxes=pa.bool_(),
    orientation=pa.int8(),
)
_LIGHT = [name for name in INDEX.names if name != "fingerprint"]
PLACE = ["shard", "offset", "length", "checksum"]
_MADE = [Kind.ORIGINAL, Kind.CROP]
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
        """A row for each time that a file was read, oldest first."""
        return self._rows[~self._rows.kind.isin([Kind.UNAVAILABLE, Kind.GONE, *_MADE])]

    @cached_property
    def latest(self) -> pd.DataFrame:
        """The last word on each key: that it was read, is unavailable, or has gone."""
        rows = self._rows[~self._rows.redone & ~self._rows.kind.isin(_MADE)]
        return rows.drop_duplicates(["source", "key"], keep="last")

    @cached_property
    def _rows(self) -> pd.DataFrame:
        """Without the fingerprints, which are ten times the rest."""
        stats = ((path, path.stat()) for path in self._indexes)
        return _light_rows(
            *((path, own.st_ino, own.st_mtime_ns) for path, own in stats)
        ).to_pandas()

    @cached_property
    def _indexes(self) -> list[Path]:
        return sorted(self.folder.glob("*.parquet"))

    def fingerprints(self) -> Iterator[tuple[str, bytes]]:
        """Each with its photo's id, oldest first. One shard's are in memory at a time."""
        for path in self._indexes:
            rows = parquet.read_arrow(path, INDEX, ["id", "fingerprint"]).drop_null()
            yield from zip(*rows.to_pydict().values(), strict=True)

    @cached_property
    def photos(self) -> pd.DataFrame:
        """The newest row of each distinct photo, with its `first_night`, sorted by id."""
        return self._newest(Kind.PHOTO)

    @cached_property
    def crops(self) -> pd.DataFrame:
        """As `photos`."""
        return self._newest(Kind.CROP)

    @cached_property
    def originals(self) -> pd.DataFrame:
        """As `photos`, for those that are kept at full size too, because they have boxes."""
        return self._newest(Kind.ORIGINAL)

    def _newest(self, kind: Kind) -> pd.DataFrame:
        rows = self._rows[self._rows.kind == kind]
        rows = rows.assign(first_night=rows.groupby("id", sort=False).night.transform("min"))
        rows = rows.drop_duplicates("id", keep="last")
        whole = dict.fromkeys(["original_width", "original_height", "width", "height"], "int64")
        return rows.astype(whole).set_index("id").sort_index()

    def locate(self, ids: Iterable[str]) -> list[PhotoPlace]:
        """Where the newest pixels of these photos or crops lie."""
        rows = pd.concat([self.photos, self.crops]) if len(self.crops) else self.photos
        return self.photo_places(rows.loc[list(ids)])

    def locate_originals(self, ids: Iterable[str]) -> list[PhotoPlace]:
        return self._found(self.originals.reindex(list(ids)))

    def locate_released(self, manifest: pd.DataFrame) -> list[PhotoPlace]:
        """Where the very pixels lie that these rows of a manifest name, even if since resized."""
        stored = self._rows[self._rows.kind.isin([Kind.PHOTO, Kind.CROP])]
        stored = stored.drop_duplicates(["id", "checksum"])
        return self._found(manifest[["id", "checksum"]].merge(stored, how="left"))

    def _found(self, rows: pd.DataFrame) -> list[PhotoPlace]:
        if missing := rows.shard.isna().sum():
            raise PestlineError(
                f"data/store lacks {missing:,} photos of the data set: restore it with `dvc pull`."
            )
        return self.photo_places(rows)

    def photo_places(self, rows: pd.DataFrame) -> list[PhotoPlace]:
        shards = {name: self.folder / name for name in rows.shard.unique()}
        numbers = rows[PLACE[1:] + _BOX].to_numpy("int64").tolist()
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


@lru_cache(maxsize=1)  # A night's stages and its report share a process, and each reads the store.
def _light_rows(*stamped: tuple[Path, int, int]) -> pa.Table:
    with ThreadPoolExecutor(2) as threads:
        tables = threads.map(lambda one: parquet.read_arrow(one[0], INDEX, _LIGHT), stamped)
        return parquet.joined(tables, INDEX, _LIGHT)
