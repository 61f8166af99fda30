"""Archives and workbooks as people's tools write them."""

import io
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence

from inflate64 import Deflater
from openpyxl import Workbook


def zipped(files: Mapping[str, bytes | str], compression: int = zipfile.ZIP_STORED) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def zipped_by_macos(name: str, data: bytes) -> bytes:
    """The name is in UTF-8, without the flag that says so."""
    stand_in = "#" * len(name.encode())
    return zipped({stand_in: data}).replace(stand_in.encode(), name.encode())


def zipped_with_deflate64(name: str, data: bytes) -> bytes:
    deflater = Deflater()
    archive = bytearray(zipped({name: deflater.deflate(data) + deflater.flush()}))
    for method_at in (8, archive.rindex(b"PK\1\2") + 10):  # In the file's header, and in the list.
        struct.pack_into("<H", archive, method_at, 9)
        struct.pack_into("<I", archive, method_at + 6, zlib.crc32(data))
        struct.pack_into("<I", archive, method_at + 14, len(data))
    return bytes(archive)


def tarred(files: Mapping[str, bytes | str]) -> bytes:
    """A text stands for a link to the file of that name."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            if isinstance(data, str):
                info.type, info.linkname = tarfile.LNKTYPE, data
                archive.addfile(info)
            else:
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def workbook(rows: Iterable[Sequence[object]]) -> bytes:
    book, buffer = Workbook(), io.BytesIO()
    book.active.append(["Notes on the survey"])
    sheet = book.create_sheet("Labels")
    for row in rows:
        sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()
