"""What reading one file gives. A record becomes a row of the store's index."""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from pipeline.sources.entries import Entry


class Kind(StrEnum):
    PHOTO = "photo"
    TABLE = "table"
    IGNORED = "ignored"
    UNREADABLE = "unreadable"
    # Since format 3. These say what has become of a key, and nothing of its contents.
    UNAVAILABLE = "unavailable"  # It could not be fetched, and is tried again each night.
    GONE = "gone"  # It has left its source.
    # Since format 4. These are made from a boxed photo, and are no file of a source.
    ORIGINAL = "original"  # That photo at full size, under its own id.
    CROP = "crop"


@dataclass(frozen=True)
class PhotoFacts:
    original_width: int
    original_height: int
    taken: datetime | None
    camera: str | None
    # The stored JPEG, and the box in it that is not padding.
    width: int
    height: int
    left: int
    top: int
    right: int
    bottom: int
    # See `pipeline.photos.measures`.
    brightness: float
    highlights: float
    shadows: float
    spread: float
    sharpness: float


@dataclass(frozen=True)
class FileRecord:
    source: str
    entry: Entry
    recipe: str  # The settings that it was read under. When they change, it is read again.
    kind: Kind
    reason: str | None = None
    id: str | None = None  # Unknown for a file that was never fetched.
    data: bytes | None = None  # A photo as stored, or a table's claims as JSON.
    photo: PhotoFacts | None = None
    fingerprint: bytes | None = None  # See `pipeline.photos.fingerprint`.
    redone: bool = False  # Made from stored pixels, not from the original.
    has_boxes: bool = False  # Of a table.
    orientation: int | None = None  # Of an original: EXIF's, where it is known.
    denied: bool = False  # Why it is unavailable. This is not stored.

    def columns(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "key": printable(self.entry.key),
            "etag": self.entry.etag,
            "size": self.entry.size,
            "recipe": self.recipe,
            "kind": self.kind.value,
            "reason": self.reason and printable(self.reason),
            "id": self.id,
            "fingerprinted": self.fingerprint is not None,
            "fingerprint": self.fingerprint,
            "redone": self.redone,
            "has_boxes": self.has_boxes,
            "orientation": self.orientation,
            **(vars(self.photo) if self.photo else {}),
        }


def printable(text: str) -> str:
    """A file name on disk need not be UTF-8, as a table's text must be."""
    return text.encode(errors="backslashreplace").decode()


def unprintable(text: str) -> str:
    """The file name that `printable` was given."""
    return re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda escape: chr(int(escape[1], 16)), text)
