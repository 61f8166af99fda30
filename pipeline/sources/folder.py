"""A source on a local or mounted disk."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pipeline.errors import PestlineError
from pipeline.sources.entries import ChangedError, Entry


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
