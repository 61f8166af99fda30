"""The files in a ZIP or tar archive, read one at a time and never written to disk."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, NamedTuple

from pipeline.limits import (
    MAX_ARCHIVE_BYTES,
    MAX_ARCHIVE_FILES,
    MAX_ARCHIVE_GROWTH,
    MAX_FILE_BYTES,
    too_many_bytes,
)

# RuntimeError is how `zipfile` reports a password, or a compression that it lacks.
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
)


class ArchiveError(Exception):
    """The message is the reason, as a phrase."""


class Member(NamedTuple):
    name: str
    size: int
    data: bytes | None
    fault: str | None = None


def members(file: IO[bytes], size: int) -> Iterator[Member]:
    limit = min(MAX_ARCHIVE_BYTES, max(MAX_FILE_BYTES, MAX_ARCHIVE_GROWTH * size))
    is_zip = file.read(2) == b"PK"
    file.seek(0)
    try:
        yield from (_zip_members if is_zip else _tar_members)(file, limit)
    except _DAMAGE as error:
        raise ArchiveError(f"not an archive, or cut short: {str(error).splitlines()[0]}") from None


def _zip_members(file: IO[bytes], limit: int) -> Iterator[Member]:
    with zipfile.ZipFile(file) as archive:
        infos = [info for info in archive.infolist() if not info.is_dir()]
        _check(len(infos), sum(info.file_size for info in infos), limit)
        for info in infos:
            yield _member(info.filename, info.file_size, partial(archive.open, info))


def _tar_members(file: IO[bytes], limit: int) -> Iterator[Member]:
    total = 0
    with tarfile.open(fileobj=file) as archive:
        for count, info in enumerate(archive, 1):
            total += info.size
            _check(count, total, limit)
            if info.isfile():
                yield _member(info.name, info.size, partial(archive.extractfile, info))


def _member(name: str, size: int, opener: Callable[[], IO[bytes] | None]) -> Member:
    name = name.replace("\\", "/").removeprefix("./")
    if size > MAX_FILE_BYTES:
        return Member(name, size, None, too_many_bytes(size))
    try:
        file = opener()
        return Member(name, size, file.read(size) if file else b"")
    except _DAMAGE as error:
        return Member(name, size, None, f"cannot be unpacked: {error}")


def _check(count: int, total: int, limit: int) -> None:
    if count > MAX_ARCHIVE_FILES:
        raise ArchiveError(f"holds more than the limit of {MAX_ARCHIVE_FILES:,} files")
    if total > limit:
        raise ArchiveError(
            f"unpacks past the limit of {MAX_ARCHIVE_GROWTH} times its size "
            f"or {MAX_ARCHIVE_BYTES // 10**9} GB"
        )
