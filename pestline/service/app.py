"""The service's routes, and who may call them."""

import ipaddress
import os
import secrets
import time
from collections.abc import Callable
from importlib.metadata import version
from importlib.resources import files
from typing import Annotated, Any

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from jinja2 import Template
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from pestline.service.metrics import Metrics
from pestline.service.uploads import TOO_LARGE, Intake
from pipeline.errors import PestlineError
from pipeline.photos.decode import NotAPhotoError, UnreadablePhotoError
from pipeline.progress import log
from training.field.adviser import Adviser, Answer, NoModelError
from training.field.insects import Insects

_TOKEN = "PESTLINE_TOKEN"
_SECONDS_TO_STOP = 10  # For the requests in flight.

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
    408: {"description": "The upload stalled."},
    413: {"description": TOO_LARGE},
    415: {"description": "The upload is not a photo in any known format."},
    422: {"description": "The photo is empty, damaged, cut short, or has too many pixels."},
    503: {"description": "It is busy or short of memory, or /predict has no model yet."},
}


def run_service(adviser: Adviser, host: str, port: int) -> None:
    token = os.environ.get(_TOKEN, "").strip() or None
    if token is None and not _is_loopback(host):
        raise PestlineError(
            f"Other machines could reach '{host}', so it needs a token: "
            f"set {_TOKEN} to a long secret, or leave out --host."
        )
    app = create_app(adviser, token)
    log.info(
        "Starting on http://%s:%d, with the manual for programs at /docs. Ctrl-C stops it.",
        host,
        port,
    )
    try:
        uvicorn.run(
            app,
            host=host,
            port=port,
            log_level="warning",
            timeout_graceful_shutdown=_SECONDS_TO_STOP,
        )
    except SystemExit:  # uvicorn has logged why.
        raise PestlineError(
            f"The service cannot listen on {host}:{port}: choose another --port or --host."
        ) from None


def create_app(adviser: Adviser, token: str | None) -> FastAPI:
    # FastAPI's own pages load their scripts from the internet.
    app = FastAPI(title="pestline", version=version("pestline"), docs_url=None, redoc_url=None)
    intake = Intake()
    metrics = Metrics(lambda: intake.in_flight)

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

    async def answer[Reply](request: Request, work: Callable[[bytes], Reply]) -> Reply:
        try:
            return await intake.answer(request, work)
        except UnreadablePhotoError as error:
            status = 415 if isinstance(error, NotAPhotoError) else 422
            raise HTTPException(status, f"The upload cannot be read: {error}.") from None
        except NoModelError as error:
            raise HTTPException(503, str(error)) from None
        except MemoryError:
            raise HTTPException(503, "The service lacks the memory for this photo.") from None

    @app.middleware("http")
    async def guard_and_count(request: Request, respond: Any) -> Any:
        # Or any web page could reach it, through a name of its own that resolves to loopback.
        if not token and not _is_loopback(request.url.hostname or ""):
            detail = f"Without a token in {_TOKEN}, it answers only to localhost."
            return JSONResponse({"detail": detail}, 400)
        start, response = time.perf_counter(), await respond(request)
        path = getattr(request.scope.get("route"), "path", "other")
        metrics.requests.labels(path, response.status_code).inc()
        metrics.seconds.labels(path).observe(time.perf_counter() - start)
        return response

    @app.post("/predict", responses=_REFUSALS, **takes_a_photo)
    async def predict(request: Request) -> Answer:
        """Name the pest in one photo. Send it as the body, or as the only file of a form."""
        return metrics.count(await answer(request, adviser.answer))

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

    @app.get("/metrics", dependencies=[Depends(check_token)], response_class=Response)
    def for_prometheus() -> Response:
        """Requests, their times and their answers, for Prometheus."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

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


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
