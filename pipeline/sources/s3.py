"""A source in S3. Credentials, region and endpoint are boto3's usual settings."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from io import BufferedReader, BytesIO, RawIOBase
from pathlib import Path
from typing import IO, Any, Self

import boto3
import botocore.session
from botocore import exceptions as aws
from botocore.config import Config

from pipeline.sources.entries import ChangedError, Entry, UnavailableError
from pipeline.sources.s3_errors import CUT, explain_failure, explain_refusal, status_of

_ATTEMPTS = 5
_CHUNK = 2**20
_one_client = threading.Lock()


@dataclass(frozen=True)
class Bucket:
    name: str
    prefix: str  # Empty, or ends in a slash: `uploads` must not take in `uploads-old`.

    @classmethod
    def at(cls, uri: str) -> Self:
        name, _, prefix = uri.removeprefix("s3://").partition("/")
        return cls(name, f"{prefix.rstrip('/')}/" if prefix.strip("/") else "")

    def entries(self, beginning: str = "") -> Iterator[Entry]:
        with self._explained(None):
            pages = _client(self.name).get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.name, Prefix=self.prefix + beginning):
                for item in page.get("Contents", []):
                    if key := item["Key"].removeprefix(self.prefix):
                        yield Entry(key, item["ETag"].strip('"'), item["Size"])

    def read(self, entry: Entry) -> bytes:
        buffer = BytesIO()
        self._download(entry, buffer)
        return buffer.getvalue()

    @contextmanager
    def open(self, entry: Entry, scratch: Path) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile(dir=scratch) as file:
            self._download(entry, file)
            file.seek(0)
            yield file

    def _download(self, entry: Entry, file: IO[bytes]) -> None:
        """boto3 retries a request, but not a body that breaks off, so that is resumed here."""
        request = {
            "Bucket": self.name,
            "Key": self.prefix + entry.key,
            "IfMatch": f'"{entry.etag}"',
        }
        with self._explained(entry):
            for attempt in range(1, _ATTEMPTS + 1):
                rest = {"Range": f"bytes={file.tell()}-"} if file.tell() else {}
                try:
                    file.writelines(
                        _client(self.name).get_object(**request, **rest)["Body"].iter_chunks(_CHUNK)
                    )
                    return
                except CUT:
                    if attempt == _ATTEMPTS:
                        raise

    def peek(self, entry: Entry) -> IO[bytes]:
        return BufferedReader(_InRanges(self, entry), _CHUNK)

    def read_range(self, entry: Entry, start: int, end: int) -> bytes:
        request = {"Key": self.prefix + entry.key, "Range": f"bytes={start}-{end - 1}"}
        with self._explained(entry):
            return bytes(_client(self.name).get_object(Bucket=self.name, **request)["Body"].read())

    @contextmanager
    def _explained(self, entry: Entry | None) -> Iterator[None]:
        """Around a request for this entry, or for a listing."""
        uri = f"s3://{self.name}/{self.prefix}{entry.key if entry else ''}"
        try:
            yield
        except aws.ClientError as error:
            if entry and status_of(error) == HTTPStatus.PRECONDITION_FAILED:
                raise self._mismatch(entry) from None
            raise explain_refusal(error, uri, is_object=entry is not None) from None
        except aws.BotoCoreError as error:
            raise explain_failure(error, uri) from None

    def _mismatch(self, entry: Entry) -> Exception:
        if next(self.entries(entry.key), None) != entry:
            return ChangedError()
        return UnavailableError(
            "the store refuses the very ETag that it lists (412): upload the file again, "
            "or see to the store's support for If-Match"
        )


class _InRanges(RawIOBase):
    """An object as a file, of which only the parts that are read are fetched."""

    def __init__(self, bucket: Bucket, entry: Entry) -> None:
        self._bucket, self._entry, self._place = bucket, entry, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._place = offset + (0, self._place, self._entry.size)[whence]
        return self._place

    def readinto(self, buffer: Any) -> int:
        end = min(self._place + len(buffer), self._entry.size)
        data = self._bucket.read_range(self._entry, self._place, end) if end > self._place else b""
        buffer[: len(data)] = data
        self._place += len(data)
        return len(data)


def _client(bucket: str) -> Any:
    with _one_client:  # A client may be shared by threads, but not be made by two at once.
        return _make_client(bucket)


@cache
def _make_client(bucket: str) -> Any:
    """One for each bucket in a process, which keeps its connections open between batches."""
    config = Config(
        retries={"mode": "standard", "total_max_attempts": _ATTEMPTS},
        connect_timeout=10,
        max_pool_connections=32,
        parameter_validation=False,  # Of our own two requests, for every photo.
    )
    session = botocore.session.get_session()
    # No date is ever read, and parsing them is most of the time that a listing takes.
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=str)
    return boto3.Session(botocore_session=session).client("s3", config=config)
