"""A source in S3. Credentials, region and endpoint are boto3's usual settings."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import IO, Any, Self

import boto3
import botocore.session
from botocore import exceptions as aws
from botocore.config import Config

from pipeline.errors import PassingError, PestlineError
from pipeline.sources.entries import ChangedError, Entry

_ATTEMPTS = 5
_CHUNK = 2**20
_CUT = (aws.IncompleteReadError, aws.ResponseStreamingError, aws.ReadTimeoutError)
_one_client = threading.Lock()


@dataclass(frozen=True)
class Bucket:
    name: str
    prefix: str  # Empty, or ends in a slash: `uploads` must not take in `uploads-old`.

    @classmethod
    def at(cls, uri: str) -> Self:
        name, _, prefix = uri.removeprefix("s3://").partition("/")
        return cls(name, f"{prefix.rstrip('/')}/" if prefix.strip("/") else "")

    def entries(self) -> Iterator[Entry]:
        with self._explained(""):
            pages = _client(self.name).get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.name, Prefix=self.prefix):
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
        with self._explained(entry.key):
            for attempt in range(1, _ATTEMPTS + 1):
                rest = {"Range": f"bytes={file.tell()}-"} if file.tell() else {}
                try:
                    file.writelines(
                        _client(self.name).get_object(**request, **rest)["Body"].iter_chunks(_CHUNK)
                    )
                    return
                except _CUT:
                    if attempt == _ATTEMPTS:
                        raise

    @contextmanager
    def _explained(self, key: str) -> Iterator[None]:
        uri = f"s3://{self.name}/{self.prefix}{key}"
        try:
            yield
        except aws.ClientError as error:
            raise _explain_refusal(uri, error.response) from None
        except (aws.ConnectionError, aws.HTTPClientError, *_CUT) as error:
            raise PassingError(
                f"S3 did not answer for {uri} ({error}): check the network and "
                "AWS_ENDPOINT_URL, then run again."
            ) from None
        except aws.BotoCoreError as error:
            raise PestlineError(
                f"{uri} cannot be read ({' '.join(str(error).split())}): check the URI and "
                "the AWS settings, such as AWS_PROFILE or AWS_ACCESS_KEY_ID."
            ) from None


def _explain_refusal(uri: str, response: Any) -> Exception:
    code = response.get("Error", {}).get("Code")
    status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
    if code == "NoSuchBucket":
        return PestlineError(f"The bucket of {uri} does not exist: correct `uri` in params.yaml.")
    if code in ("NoSuchKey", "PreconditionFailed"):
        return ChangedError()
    if code == "InvalidObjectState":
        return PestlineError(f"{uri} is in cold storage: restore it there, or move it elsewhere.")
    if status >= 500 or status == 429:
        return PassingError(f"S3 keeps failing for {uri} ({code}): run again later.")
    return PestlineError(
        f"Access to {uri} was denied ({code}): check the AWS credentials, "
        "which need s3:ListBucket and s3:GetObject."
    )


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
