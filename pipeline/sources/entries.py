"""What any place that holds files offers: a listing, and reading. Nothing writes to a source."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

from pipeline.errors import PestlineError


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    etag: str  # Changes whenever the bytes may have.
    size: int


class ChangedError(Exception):
    """The file was deleted or replaced after the listing, so it is left for the next run."""


class UnavailableError(PestlineError):
    """This file cannot be had now, though others may. The message is a phrase, with the remedy."""


class DeniedError(UnavailableError):
    """It may hold for this file alone, or for the whole source."""


class Location(Protocol):
    """Picklable, so that workers read their files themselves."""

    def entries(self) -> Iterator[Entry]: ...

    def read(self, entry: Entry) -> bytes: ...

    def open(self, entry: Entry, scratch: Path) -> AbstractContextManager[IO[bytes]]:
        """A seekable file, for entries too large for memory."""

    def peek(self, entry: Entry) -> AbstractContextManager[IO[bytes]]:
        """The same, where only a little of the file will be read."""
