"""A source on a local or mounted disk."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pipeline.errors import PestlineError
from pipeline.sources.entries import ChangedError, DeniedError, Entry, UnavailableError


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
        with self.peek(entry) as file:
            try:
                return file.read()
            except OSError as error:
                raise UnavailableError(f"its disk fails ({error.strerror}): copy it anew") from None

    def peek(self, entry: Entry) -> AbstractContextManager[IO[bytes]]:
        return self.open(entry, self.path)

    @contextmanager
    def open(self, entry: Entry, scratch: Path) -> Iterator[IO[bytes]]:
        try:
            file = (self.path / entry.key).open("rb")
        except FileNotFoundError:
            raise ChangedError from None
        except OSError as error:
            fault = DeniedError if isinstance(error, PermissionError) else UnavailableError
            raise fault(f"it cannot be opened ({error.strerror}): give pestline access") from None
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
            stats = [_stat_of_file(child) for child in children]
        except OSError as error:
            if not prefix:
                raise PestlineError(
                    f"{folder} cannot be read ({error.strerror}): "
                    "give pestline access, then run again."
                ) from None
            yield Entry(prefix.removesuffix("/"), "", 0)  # Reading it fails too, which gives a row.
            return
        for child, stat in zip(children, stats, strict=True):
            if stat:
                yield Entry(prefix + child.name, _etag(stat), stat.st_size)
            elif child.is_dir():
                yield from self._walk(Path(child), f"{prefix}{child.name}/", above | {real})


def _stat_of_file(child: os.DirEntry[str]) -> os.stat_result | None:
    try:
        return child.stat() if child.is_file() else None
    except FileNotFoundError:
        return None


def _etag(stat: os.stat_result) -> str:
    # Copying tools keep the modification time of what they overwrite, but cannot keep this one.
    return f"{stat.st_mtime_ns}-{stat.st_ctime_ns}"
