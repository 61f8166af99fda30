"""Where in the shards a photo or a table lies. Light enough for workers to import."""

import zlib
from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import PestlineError
from pipeline.photos.stored import Area, StoredPhoto


@dataclass(frozen=True, slots=True)
class Place:
    """Where in a shard some bytes lie."""

    shard: Path
    offset: int
    length: int
    checksum: int

    def read(self) -> bytes:
        try:
            with self.shard.open("rb") as file:
                file.seek(self.offset)
                data = file.read(self.length)
        except FileNotFoundError:
            data = None
        if data is None or zlib.crc32(data) != self.checksum:
            raise PestlineError(
                f"The shard {self.shard} is missing or damaged: delete it, "
                "restore it with `dvc pull --force`, then run again."
            )
        return data


@dataclass(frozen=True, slots=True)
class PhotoPlace(Place):
    box: Area

    def load(self) -> StoredPhoto:
        return StoredPhoto(self.read(), self.box)
