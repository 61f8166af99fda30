"""The files in a ZIP or tar archive, read one at a time and never written to disk."""

import lzma
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any, NamedTuple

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
    struct.error,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
)
_ZIP_STARTS = (b"PK\3\4", b"PK\5\6", b"PK\7\x08")
_ENCRYPTED, _NAMES_IN_UTF_8 = 0x1, 0x800  # Flags of a ZIP's member.
_DEFLATE64 = 9
_INFLATED_AT_ONCE = 4096  # Bytes, which can grow to about 100 MB.


class ArchiveError(Exception):
    """The message is the reason, as a phrase."""


class MemberError(Exception):
    """One file cannot be unpacked. The message is the reason, as a phrase."""


class Member(NamedTuple):
    name: str
    size: int
    unpack: Callable[[], bytes]

    def read(self) -> bytes:
        """Before the next member is asked for."""
        if self.size > MAX_FILE_BYTES:
            raise MemberError(too_many_bytes(self.size))
        try:
            return self.unpack()
        except _DAMAGE as error:
            raise MemberError(f"cannot be unpacked: {error}") from None


def members(file: IO[bytes], size: int) -> Iterator[Member]:
    limit = min(MAX_ARCHIVE_BYTES, max(MAX_FILE_BYTES, MAX_ARCHIVE_GROWTH * size))
    is_zip = file.read(4) in _ZIP_STARTS
    file.seek(0)
    try:
        for member in (_zip_members if is_zip else _tar_members)(file, limit):
            yield member._replace(name=member.name.replace("\\", "/").removeprefix("./"))
    except _DAMAGE as error:
        raise ArchiveError(f"not an archive, or cut short: {str(error).splitlines()[0]}") from None


def _zip_members(file: IO[bytes], limit: int) -> Iterator[Member]:
    with zipfile.ZipFile(file) as archive:
        infos = [info for info in archive.infolist() if not info.is_dir()]
        _check(len(infos), sum(info.file_size for info in infos), limit)
        for info in infos:
            yield Member(_zip_name(info), info.file_size, partial(_unzip, archive, file, info))


def _zip_name(info: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8, but does not say so."""
    if not info.flag_bits & _NAMES_IN_UTF_8:
        with suppress(UnicodeError):
            return info.filename.encode("cp437").decode()
    return info.filename


def _unzip(archive: zipfile.ZipFile, file: IO[bytes], info: zipfile.ZipInfo) -> bytes:
    if info.flag_bits & _ENCRYPTED:
        raise MemberError("it has a password: upload the archive without one")
    if info.compress_type != _DEFLATE64:
        with archive.open(info) as member:
            return member.read(info.file_size)

    from inflate64 import Inflater

    file.seek(info.header_offset + 26)  # To the lengths of its name and its extra field.
    file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
    inflater, data, left = Inflater(), bytearray(), info.compress_size
    while len(data) <= info.file_size and (packed := file.read(min(left, _INFLATED_AT_ONCE))):
        data += inflater.inflate(packed)
        left -= len(packed)
    if zlib.crc32(data) != info.CRC:
        raise zipfile.BadZipFile("its checksum is wrong")
    return bytes(data)


def _tar_members(file: IO[bytes], limit: int) -> Iterator[Member]:
    """`tarfile` takes a damaged header for the end, so reading goes on from the next whole one."""
    count, links = 0, []
    with tarfile.open(fileobj=file) as first:
        archive, stream = first, first.fileobj
        while True:
            for info in archive:
                count += 1
                _check(count, info.offset_data + info.size, limit)
                if info.isfile():
                    yield Member(info.name, info.size, partial(_untar, archive, info))
                elif not info.isdir():  # Left to the end, since its target may be yet to come.
                    links.append(Member(info.name, 0, partial(_untar, archive, info)))
            end = stream.tell()
            is_damaged, goes_on = _seek_header(stream, limit)
            if is_damaged:
                yield Member(f"(a file near byte {end:,})", 0, _lost)
            if not goes_on:
                break
            archive = tarfile.TarFile(fileobj=stream)
        yield from links


def _seek_header(stream: Any, limit: int) -> tuple[bool, bool]:
    """Whether it passed over anything but zeros, and whether it found a header."""
    passed_data = False
    while len(block := stream.read(tarfile.BLOCKSIZE)) == tarfile.BLOCKSIZE:
        _check(0, stream.tell(), limit)
        with suppress(tarfile.HeaderError):
            tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
            stream.seek(stream.tell() - len(block))
            return passed_data, True
        passed_data = passed_data or any(block)
    return passed_data, False


def _untar(archive: tarfile.TarFile, info: tarfile.TarInfo) -> bytes:
    try:
        file = archive.extractfile(info)
    except KeyError:
        file = None
    if file is None:
        raise MemberError("a link, or a device, whose file is not in the archive")
    return file.read(MAX_FILE_BYTES + 1)


def _lost() -> bytes:
    raise MemberError("its header in the archive is damaged: upload the archive again")


def _check(count: int, total: int, limit: int) -> None:
    if count > MAX_ARCHIVE_FILES:
        raise ArchiveError(f"holds more than the limit of {MAX_ARCHIVE_FILES:,} files")
    if total > limit:
        raise ArchiveError(
            f"unpacks past the limit of {MAX_ARCHIVE_GROWTH} times its size "
            f"or {MAX_ARCHIVE_BYTES // 10**9} GB"
        )
