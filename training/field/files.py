"""Works through the files and folders named on a command line, on a disk or in S3."""

import mimetypes
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pipeline.errors import PestlineError
from pipeline.formats.prose import shown
from pipeline.limits import MAX_FILE_BYTES, too_many_bytes
from pipeline.photos.decode import UnreadablePhotoError
from pipeline.progress import log
from pipeline.sources.entries import ChangedError, Entry, Location, UnavailableError
from pipeline.sources.folder import Folder
from pipeline.sources.layout import litter


class Given(NamedTuple):
    """One file."""

    name: str  # A path, or a URI.
    read: Callable[[], bytes]
    is_named: bool  # And not just in a folder that is.


class Files:
    def __init__(self, names: Sequence[str]) -> None:
        self._files = [file for name in names for file in _files(name)]
        self.names = [file.name for file in self._files]
        # For a model. Many photos are faster side by side, and one alone on all cores.
        self.threads = 1 if len(self.names) > 1 else 0

    def each[Result](self, work: Callable[[str, bytes], Result]) -> Iterator[Result]:
        """In order. A photo that cannot be read is logged, and fails the call at the end."""
        answered = unreadable = 0
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            results = pool.map(partial(_tried, work), self._files)
            for file, result in zip(self._files, results, strict=True):
                if not isinstance(result, UnreadablePhotoError):
                    answered += 1
                    yield result
                elif file.is_named or _looks_like_a_photo(Path(file.name)):
                    unreadable += 1
                    log.warning("%s: %s", shown(file.name), result)
        finally:
            pool.shutdown(cancel_futures=True)
        if unreadable:
            total = unreadable + answered
            raise PestlineError(
                f"{unreadable:,} of {total:,} photos could not be read, as listed above."
            )
        if not answered:
            raise PestlineError(
                "There are no photos there: name photos, or folders that hold some."
            )


def _looks_like_a_photo(file: Path) -> bool:
    """Folders also hold tables, videos and notes, which are no failure."""
    return (mimetypes.guess_type(f"photo{file.suffix}", strict=False)[0] or "").startswith("image/")


def _files(name: str) -> list[Given]:
    if name.startswith("s3://"):
        return _objects(name)
    if (path := Path(name)).is_dir():
        keys = [entry.key for entry in Folder(path).entries() if not litter(entry.key)]
        return [Given(str(path / key), partial(_read, path / key), False) for key in keys]
    if not path.exists():
        raise PestlineError(f"{name} does not exist: correct the path.")
    return [Given(str(path), partial(_read, path), True)]


def _objects(uri: str) -> list[Given]:
    """The one object of that name, or else those below it."""
    from pipeline.sources.s3 import Bucket

    name, _, key = uri.removeprefix("s3://").partition("/")
    bucket = Bucket(name, "")
    first = next(bucket.entries(key), None) if key and not litter(key) else None
    if first and first.key == key:
        return [Given(uri, partial(_fetch, bucket, first), True)]
    bucket = Bucket.at(uri)
    if not (entries := [entry for entry in bucket.entries() if not litter(entry.key)]):
        raise PestlineError(f"There is nothing at {uri}: correct it.")
    return [
        Given(f"s3://{name}/{bucket.prefix}{entry.key}", partial(_fetch, bucket, entry), False)
        for entry in entries
    ]


def _tried[Result](
    work: Callable[[str, bytes], Result], file: Given
) -> Result | UnreadablePhotoError:
    try:
        return work(file.name, file.read())
    except UnreadablePhotoError as error:
        return error


def _read(file: Path) -> bytes:
    try:
        _check_size(file.stat().st_size)
        return file.read_bytes()
    except OSError as error:
        raise UnreadablePhotoError(str(error)) from None


def _fetch(bucket: Location, entry: Entry) -> bytes:
    _check_size(entry.size)
    try:
        return bucket.read(entry)
    except (ChangedError, UnavailableError) as error:
        raise UnreadablePhotoError(str(error) or "it changed while it was read") from None


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadablePhotoError(too_many_bytes(size))
