"""Takes uploads in, so that none can hold the service up or use up its memory."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

import anyio
from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from pipeline.photos.decode import stated_pixels

MAX_UPLOAD_BYTES = 50 * 10**6
TOO_LARGE = f"The upload is past the limit of {MAX_UPLOAD_BYTES // 10**6} MB."

_IN_MEMORY_BYTES = 10**6  # A larger upload waits for its turn on disk.
_MOST_IN_FLIGHT = 200
_AT_ONCE = 2  # The model uses every core, so one photo decodes while another is in it.
_LARGE_PIXELS = 50 * 10**6  # Such a photo may take 2 GB, so it has all the turns.
_SILENT_SECONDS = 30
_SLOWEST = 1000  # Bytes a second, which any phone manages.
_MOST_FIELDS = 10


class Intake:
    def __init__(self) -> None:
        self.in_flight = 0
        self._turns = anyio.Semaphore(_AT_ONCE)
        self._line = anyio.Lock()  # Or two large photos would each hold half of the turns.
        self._headers = anyio.CapacityLimiter(1)  # Some formats' readers load the whole file.

    async def answer[Reply](self, request: Request, work: Callable[[bytes], Reply]) -> Reply:
        if self.in_flight >= _MOST_IN_FLIGHT:
            raise HTTPException(503, "The service is busy: try again.", {"Retry-After": "5"})
        self.in_flight += 1
        try:
            async with _upload(request) as file, AsyncExitStack() as turns:
                pixels = await anyio.to_thread.run_sync(stated_pixels, file, limiter=self._headers)
                async with self._line:
                    for _ in range(_AT_ONCE if pixels > _LARGE_PIXELS else 1):
                        await turns.enter_async_context(self._turns)
                return await anyio.to_thread.run_sync(lambda: work(file.read()))
        finally:
            self.in_flight -= 1


@asynccontextmanager
async def _upload(request: Request) -> AsyncIterator[IO[bytes]]:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        with SpooledTemporaryFile(_IN_MEMORY_BYTES) as file:
            async for chunk in _limited_body(request):
                file.write(chunk)
            file.seek(0)
            yield file
        return
    try:
        form = await MultiPartParser(
            request.headers, _limited_body(request), max_files=1, max_fields=_MOST_FIELDS
        ).parse()
    except (MultiPartException, ValueError) as error:
        raise HTTPException(400, f"The form cannot be read: {error}") from None
    try:
        uploads = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
        if not uploads:
            raise HTTPException(400, "The form holds no file: send one, as in `-F photo=@a.jpg`.")
        yield uploads[0].file
    finally:
        await form.close()


async def _limited_body(request: Request) -> AsyncGenerator[bytes]:
    too_large = HTTPException(413, TOO_LARGE)
    if int(request.headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
        raise too_large
    received, start, chunks = 0, anyio.current_time(), request.stream()
    try:
        while True:
            lag = max(0, anyio.current_time() - start - received / _SLOWEST)
            with anyio.fail_after(_SILENT_SECONDS - lag):
                chunk = await anext(chunks, None)
            if chunk is None:
                return
            received += len(chunk)
            if received > MAX_UPLOAD_BYTES:
                raise too_large
            yield chunk
    except TimeoutError:
        raise HTTPException(408, "The upload stalled.", {"Connection": "close"}) from None
    except ClientDisconnect:
        raise HTTPException(400, "The upload was cut short.") from None
