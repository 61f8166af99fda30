"""The service's routes, its token, and its limit on uploads."""

import ipaddress
import os
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from importlib.resources import files
from tempfile import SpooledTemporaryFile
from typing import IO, Annotated, Any, TypeVar

import anyio
import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from jinja2 import Template
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from pipeline.errors import PestlineError
from pipeline.photos.decode import NotAPhotoError, UnreadablePhotoError
from pipeline.progress import log
from pipeline.workspace.paths import Workspace
from training.field.adviser import Adviser, Answer, NoModelError
from training.field.insects import Insects

MAX_UPLOAD_BYTES = 50 * 10**6
_TOKEN = "PESTLINE_TOKEN"
_IN_MEMORY_BYTES = 10**6  # A larger upload waits for its turn on disk.
_AT_ONCE = 2  # The model uses every core, so one photo decodes while another is in it.

_PHOTO = {"type": "string", "format": "binary"}
_BODY = {
    "required": True,
    "content": {
        "image/*": {"schema": _PHOTO},
        "multipart/form-data": {"schema": {"type": "object", "properties": {"photo": _PHOTO}}},
    },
}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The form is malformed, or does not hold exactly one file."},
    401: {"description": "The service has a token, and the request lacks it."},
    413: {"description": f"The upload is past the limit of {MAX_UPLOAD_BYTES // 10**6} MB."},
    415: {"description": "The upload is not a photo in any known format."},
    422: {"description": "The photo is empty, damaged, cut short, or has too many pixels."},
}
_NO_MODEL: dict[int | str, dict[str, Any]] = {503: {"description": "No class is ready yet."}}

Reply = TypeVar("Reply")


def run_service(workspace: Workspace, host: str, port: int) -> None:
    token = os.environ.get(_TOKEN, "").strip() or None
    if token is None and not _is_loopback(host):
        raise PestlineError(
            f"Other machines could reach '{host}', so it needs a token: "
            f"set {_TOKEN} to a long secret, or leave out --host."
        )
    app = create_app(Adviser(workspace), token)
    log.info(
        "Starting on http://%s:%d, with the manual for programs at /docs. Ctrl-C stops it.",
        host,
        port,
    )
    try:
        uvicorn.run(app, host=host, port=port, log_level="warning")
    except SystemExit:  # uvicorn has logged why.
        raise PestlineError(
            f"The service cannot listen on {host}:{port}: choose another --port or --host."
        ) from None


def create_app(adviser: Adviser, token: str | None) -> FastAPI:
    # FastAPI's own pages load their scripts from the internet.
    app = FastAPI(title="pestline", version=version("pestline"), docs_url=None, redoc_url=None)
    turns = anyio.CapacityLimiter(_AT_ONCE)

    async def check_token(
        given: Annotated[
            HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))
        ],
    ) -> None:
        sent = given.credentials if given else ""
        if token and not secrets.compare_digest(sent.encode("latin-1"), token.encode()):
            detail = "Send the service's token as `Authorization: Bearer TOKEN`."
            raise HTTPException(401, detail, headers={"WWW-Authenticate": "Bearer"})

    takes_a_photo: dict[str, Any] = {
        "dependencies": [Depends(check_token)],
        "openapi_extra": {"requestBody": _BODY},
    }

    async def answer(request: Request, work: Callable[[bytes], Reply]) -> Reply:
        async with _upload(request) as file:
            try:
                return await anyio.to_thread.run_sync(lambda: work(file.read()), limiter=turns)
            except UnreadablePhotoError as error:
                status = 415 if isinstance(error, NotAPhotoError) else 422
                raise HTTPException(status, f"The upload cannot be read: {error}.") from None
            except NoModelError as error:
                raise HTTPException(503, str(error)) from None

    @app.post("/predict", responses=_REFUSALS | _NO_MODEL, **takes_a_photo)
    async def predict(request: Request) -> Answer:
        """Name the pest in one photo. Send it as the body, or as the only file of a form."""
        return await answer(request, adviser.answer)

    @app.post("/detect", responses=_REFUSALS, **takes_a_photo)
    async def detect(request: Request) -> Insects:
        """Find and name the insects in one frame, sent in the same way."""
        return await answer(request, adviser.detect)

    @app.get("/health")
    def health() -> dict[str, str | None]:
        """The versions of the model and the finder in use. It needs no token."""
        model = adviser.model.get()
        return {
            "status": "ok",
            "model": model.id if model else None,
            "finder": adviser.finder.get().id,
        }

    @app.get("/", include_in_schema=False)
    def home() -> HTMLResponse:
        has_model = adviser.model.get() is not None
        return _page("grower.html", needs_token=token is not None, has_model=has_model)

    @app.get("/docs", include_in_schema=False)
    def docs() -> HTMLResponse:
        return _page("manual.html", api=app.openapi())

    return app


def _page(name: str, **values: Any) -> HTMLResponse:
    template = Template((files(__package__) / name).read_text("utf-8"), autoescape=True)
    return HTMLResponse(template.render(values))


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
        form = await MultiPartParser(request.headers, _limited_body(request), max_files=1).parse()
    except (MultiPartException, ValueError) as error:
        raise HTTPException(400, f"The form cannot be read: {error}") from None
    try:
        uploads = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
        if not uploads:
            raise HTTPException(400, "The form holds no file: send one, as in `-F photo=@a.jpg`.")
        yield uploads[0].file
    finally:
        await form.close()


async def _limited_body(request: Request) -> AsyncGenerator[bytes, None]:
    too_large = HTTPException(413, _REFUSALS[413]["description"])
    if int(request.headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
        raise too_large
    received = 0
    try:
        async for chunk in request.stream():
            received += len(chunk)
            if received > MAX_UPLOAD_BYTES:
                raise too_large
            yield chunk
    except ClientDisconnect:
        raise HTTPException(400, "The upload was cut short.") from None


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
