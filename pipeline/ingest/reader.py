"""The work of one worker: a batch of files in, a record for each out."""

import hashlib
import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property

from pipeline.formats.spreadsheet import TableError
from pipeline.params import IngestParams
from pipeline.photos.decode import RAW, NotAPhotoError, UnreadablePhotoError, at_most, decode
from pipeline.photos.fingerprint import fingerprint
from pipeline.photos.measures import measure
from pipeline.photos.pixels import encode, preview
from pipeline.photos.stored import StoredPhoto
from pipeline.sources import ip102
from pipeline.sources.boxes.annotations import may_be_annotation, read_annotation
from pipeline.sources.claims import NotALabelTableError
from pipeline.sources.entries import ChangedError, DeniedError, Entry, Location, UnavailableError
from pipeline.sources.label_tables import is_label_table, read_label_table
from pipeline.sources.layout import is_archive
from pipeline.sources.params import Source
from pipeline.store.records import FileRecord, Kind, PhotoFacts

_FETCHING_THREADS = 16
_TABLE_VERSION = 2  # Raising it has tables read again, and spares the photos.
# A file with another ending that is no photo is not a damaged photo, but something else.
_PHOTO_ENDINGS = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp",
    ".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp", ".gif",
)  # fmt: skip
_RAW_ENDINGS = (".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2", ".srw")


@dataclass(frozen=True)
class Fetched:
    entry: Entry
    data: bytes


# A file still to fetch, one taken out of an archive, or one that needs no reading.
Item = Entry | Fetched | FileRecord


@dataclass(frozen=True)
class Reader:
    """Reads the files of one source."""

    name: str
    source: Source
    location: Location
    params: IngestParams
    version: int

    def recipe(self, key: str) -> str:
        if is_archive(key):
            return f"{self._photo_recipe} {self._table_recipe}"
        return self._table_recipe if self._is_table(key) else self._photo_recipe

    def record(self, entry: Entry, kind: Kind, reason: str | None = None) -> FileRecord:
        return FileRecord(self.name, entry, self.recipe(entry.key), kind, reason)

    def unavailable(self, entry: Entry, error: UnavailableError) -> FileRecord:
        record = self.record(entry, Kind.UNAVAILABLE, str(error))
        return replace(record, denied=isinstance(error, DeniedError))

    def read_all(self, items: Iterable[Item]) -> list[FileRecord]:
        """Fetches ahead in threads, so that decoding never waits for the network."""
        with ThreadPoolExecutor(_FETCHING_THREADS) as threads:
            return [
                self._read(item) if isinstance(item, Fetched) else item
                for item in threads.map(self._fetch, items)
                if item is not None
            ]

    @cached_property
    def _photo_recipe(self) -> str:
        return photo_recipe(self.params, self.version)

    @cached_property
    def _table_recipe(self) -> str:
        return json.dumps(
            [self.version, _TABLE_VERSION, self.source.kind, self.source.columns], sort_keys=True
        )

    def _is_table(self, key: str) -> bool:
        if self.source.kind == "ip102":
            return ip102.is_ip102_table(key) or key.lower().endswith(".xml")
        return is_label_table(key) or may_be_annotation(key)

    def _fetch(self, item: Item) -> Fetched | FileRecord | None:
        if not isinstance(item, Entry):
            return item
        try:
            return Fetched(item, self.location.read(item))
        except ChangedError:
            return None
        except UnavailableError as error:
            return self.unavailable(item, error)

    def _read(self, file: Fetched) -> FileRecord:
        try:
            record = self._photo(file)
        except UnreadablePhotoError as error:
            may_be_other = isinstance(error, NotAPhotoError) or not file.data
            if file.entry.key.lower().endswith(_RAW_ENDINGS):
                record = self.record(file.entry, Kind.UNREADABLE, RAW)
            elif may_be_other and self._is_table(file.entry.key):
                record = self._table(file)
            elif may_be_other and not _claims_to_be_a_photo(file.entry.key):
                record = self.record(file.entry, Kind.IGNORED, "not a photo")
            else:
                record = self.record(file.entry, Kind.UNREADABLE, str(error))
        return replace(record, id=hashlib.sha256(file.data).hexdigest())

    def _photo(self, file: Fetched) -> FileRecord:
        photo = decode(file.data, self.params.size)
        jpeg, size, box = encode(photo.image, self.params)
        small = preview(photo.image)
        facts = PhotoFacts(
            photo.width, photo.height, photo.taken, photo.camera, *size, *box, **measure(small)
        )
        return FileRecord(
            self.name,
            file.entry,
            self._photo_recipe,
            Kind.PHOTO,
            data=jpeg,
            photo=facts,
            fingerprint=fingerprint(small).tobytes(),
        )

    def _table(self, file: Fetched) -> FileRecord:
        try:
            if self.source.kind == "ip102" and ip102.is_ip102_table(file.entry.key):
                claims = ip102.read_ip102_table(file.entry.key, file.data)
            elif is_label_table(file.entry.key):
                claims = read_label_table(file.data, {**self.source.columns})  # type: ignore[dict-item]
            else:
                claims = read_annotation(file.entry.key, file.data)
        except NotALabelTableError as error:
            return self.record(file.entry, Kind.IGNORED, str(error))
        except TableError as error:
            what = "label table" if is_label_table(file.entry.key) else "annotation"
            return self.record(file.entry, Kind.UNREADABLE, f"{what} not used: {error}")
        return replace(
            self.record(file.entry, Kind.TABLE),
            data=json.dumps(claims).encode(),
            has_boxes=any(claim.boxes is not None for claim in claims),
        )


def photo_recipe(params: IngestParams, version: int) -> str:
    return f"{version} {params.size} {params.resize} {params.jpeg_quality}"


def pixel_settings(recipe: str) -> str:
    """A photo's recipe without the stage's version, which only its original can make up for."""
    return recipe.partition(" ")[2]


def read_batch(batch: tuple[Reader, list[Item]]) -> list[FileRecord]:
    reader, items = batch
    return reader.read_all(items)


def redo_batch(batch: tuple[IngestParams, str, list[FileRecord]]) -> list[FileRecord]:
    """Fingerprint stored photos, and bring those of another recipe to today's size."""
    params, recipe, records = batch
    return [_redo(record, record.photo, params, recipe) for record in records if record.photo]


def _redo(record: FileRecord, facts: PhotoFacts, params: IngestParams, recipe: str) -> FileRecord:
    box = facts.left, facts.top, facts.right, facts.bottom
    image = StoredPhoto(record.data or b"", box).content()
    own_size = max(facts.original_width, facts.original_height)
    image = at_most(image, min(params.size, own_size))
    record = replace(record, fingerprint=fingerprint(preview(image)).tobytes())
    if pixel_settings(record.recipe) == pixel_settings(recipe):
        return record
    jpeg, (width, height), (left, top, right, bottom) = encode(image, params)
    facts = replace(
        facts, width=width, height=height, left=left, top=top, right=right, bottom=bottom
    )
    return replace(record, recipe=recipe, data=jpeg, photo=facts)


def _claims_to_be_a_photo(key: str) -> bool:
    return key.lower().endswith(_PHOTO_ENDINGS)
