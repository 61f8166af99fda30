"""Works through the files and folders named on a command line."""

import mimetypes
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

from pipeline.errors import PestlineError
from pipeline.formats.prose import shown
from pipeline.limits import MAX_FILE_BYTES, too_many_bytes
from pipeline.photos.decode import UnreadablePhotoError
from pipeline.progress import log
from pipeline.sources.folder import Folder
from pipeline.sources.layout import litter

Result = TypeVar("Result")


class Files:
    def __init__(self, paths: Sequence[Path]) -> None:
        self._named = set(paths)
        self.paths = [file for path in paths for file in _files(path)]
        # For a model. Many photos are faster side by side, and one alone on all cores.
        self.threads = 1 if len(self.paths) > 1 else 0

    def each(self, work: Callable[[Path, bytes], Result]) -> Iterator[Result]:
        """In order. A photo that cannot be read is logged, and fails the call at the end."""
        answered = unreadable = 0
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            results = pool.map(partial(_tried, work), self.paths)
            for file, result in zip(self.paths, results, strict=True):
                if not isinstance(result, UnreadablePhotoError):
                    answered += 1
                    yield result
                elif file in self._named or _looks_like_a_photo(file):
                    unreadable += 1
                    log.warning("%s: %s", shown(file), result)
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


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        return [path / entry.key for entry in Folder(path).entries() if not litter(entry.key)]
    if not path.exists():
        raise PestlineError(f"{path} does not exist: correct the path.")
    return [path]


def _tried(work: Callable[[Path, bytes], Result], file: Path) -> Result | UnreadablePhotoError:
    try:
        return work(file, _read(file))
    except UnreadablePhotoError as error:
        return error


def _read(file: Path) -> bytes:
    try:
        if (size := file.stat().st_size) > MAX_FILE_BYTES:
            raise UnreadablePhotoError(too_many_bytes(size))
        return file.read_bytes()
    except OSError as error:
        raise UnreadablePhotoError(str(error)) from None
