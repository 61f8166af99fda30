"""Listing and reading the files below a URI. Nothing here ever writes to a source."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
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


class Location(Protocol):
    """Picklable, so that workers read their files themselves."""

    def entries(self) -> Iterator[Entry]: ...

    def read(self, entry: Entry) -> bytes: ...

    def open(self, entry: Entry, scratch: Path) -> AbstractContextManager[IO[bytes]]:
        """A seekable file, for entries too large for memory."""


def locate(uri: str, root: Path) -> Location:
    """A folder's path may be relative to `root`."""
    if uri.startswith("s3://"):
        from pipeline.sources.s3 import Bucket

        return Bucket.at(uri)
    if "://" in uri:
        raise PestlineError(f"{uri} is neither s3://bucket/prefix nor a folder: correct it.")
    return Folder(root / Path(uri).expanduser())


@dataclass(frozen=True)
class Folder:
    path: Path

    def entries(self) -> Iterator[Entry]:
        if not self.path.is_dir():
            raise PestlineError(
                f"The source folder {self.path} does not exist: "
                "create or mount it, or correct its `uri` in params.yaml."
            )
        return self._walk(self.path, "", frozenset())

    def read(self, entry: Entry) -> bytes:
        with self.open(entry, self.path) as file:
            return file.read()

    @contextmanager
    def open(self, entry: Entry, scratch: Path) -> Iterator[IO[bytes]]:
        try:
            file = (self.path / entry.key).open("rb")
        except FileNotFoundError:
            raise ChangedError from None
        except OSError as error:
            raise _cannot_read(error) from None
        with file:
            yield file
            if _etag(os.fstat(file.fileno())) != entry.etag:
                raise ChangedError

    def _walk(self, folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[Entry]:
        real = folder.resolve()
        if real in above:  # A link back to a parent.
            return
        try:
            with os.scandir(folder) as scan:
                children = sorted(scan, key=lambda child: child.name)
            for child in children:
                if child.is_dir():
                    yield from self._walk(Path(child), f"{prefix}{child.name}/", above | {real})
                elif stat := _stat_of_file(child):
                    yield Entry(prefix + child.name, _etag(stat), stat.st_size)
        except OSError as error:
            raise _cannot_read(error) from None


def _stat_of_file(child: os.DirEntry[str]) -> os.stat_result | None:
    try:
        return child.stat() if child.is_file() else None
    except FileNotFoundError:
        return None


def _etag(stat: os.stat_result) -> str:
    # Copying tools keep the modification time of what they overwrite, but cannot keep this one.
    return f"{stat.st_mtime_ns}-{stat.st_ctime_ns}"


def _cannot_read(error: OSError) -> PestlineError:
    return PestlineError(
        f"{error.filename} cannot be read ({error.strerror}): give pestline access, then run again."
    )
