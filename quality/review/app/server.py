"""Serves FiftyOne's App, kept to this machine, with each page apart from the others."""

import json
import re
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import uvicorn
from fiftyone.core.state import StateDescription
from fiftyone.core.utils import to_slug
from fiftyone.server.app import app as fiftyone_app
from fiftyone.server.events.state import set_state
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from quality.review.app.api import PREFIX, create_api
from quality.review.app.dataset import LAYOUT
from quality.review.app.session import Session

# The App would otherwise fetch fonts from Google, whatever its settings.
_ONLY_THIS_SERVER = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:"


def serve(session: Session, listener: socket.socket, announce: Callable[[], None]) -> None:
    # It has no login, so no other site's name may resolve to it.
    app = TrustedHostMiddleware(_Front(create_api(session), session), ["127.0.0.1", "localhost"])
    config = uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1)

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            announce()  # Only now is a signal sure to stop it: earlier, an import may swallow one.

    Server(config).run([listener])


@dataclass(frozen=True)
class _Front:
    api: ASGIApp
    session: Session

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await fiftyone_app(scope, receive, send)
        request = Request(scope, receive)
        app: ASGIApp = fiftyone_app
        if request.headers.get("origin") not in (None, f"http://{request.url.netloc}"):
            app = PlainTextResponse("Only the review's own page may ask this.", 403)
        elif request.url.path == "/":
            app = RedirectResponse(f"/datasets/{self.session.dataset.name}")
        elif request.url.path.startswith(PREFIX):
            app = self.api
        elif request.url.path == "/media":
            app = await run_in_threadpool(self._picture, request.query_params.get("filepath", ""))
        elif re.fullmatch("/datasets/[^/.]+", request.url.path):
            # The App drops it from its address, or misspells it, so a reload would lose the panel.
            layout = request.query_params.get("workspace")
            if layout != (slug := to_slug(layout or LAYOUT)):
                app = RedirectResponse(request.url.include_query_params(workspace=slug))
        elif request.url.path == "/events":
            receive = await _unsubscribed(request)
        elif request.method == "PATCH":
            self._note_editor(request)

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _ONLY_THIS_SERVER
            await send(message)

        await app(scope, receive, send_with_policy)
        if request.method == "PATCH":  # FiftyOne's editor has saved a sample.
            self.session.wake()
        return None

    def _picture(self, path: str) -> Response:
        """Only photos: FiftyOne itself would serve any file."""
        session, photo = self.session, Path(path).stem
        if not session.desk.curated.knows(photo):
            return PlainTextResponse("There is no such photo.", 404)
        if path == str(whole := session.workspace.review_frame(photo)):
            return FileResponse(whole)
        return Response(session.pictures[photo].jpeg, media_type="image/jpeg")

    def _note_editor(self, request: Request) -> None:
        """The panel keeps its curator's name in a cookie."""
        if sample := re.search("/sample/([0-9a-f]{24})", request.url.path):
            who = unquote(request.cookies.get("curator", ""))
            self.session.editors[sample[1]] = who or self.session.who


async def _unsubscribed(request: Request) -> Receive:
    """The same request, for the state that its address names and for no later events.

    FiftyOne mirrors each page's view and selection to every other page, so one curator's click
    would act on photos that another had just selected.
    """
    set_state(StateDescription())
    body = json.dumps(await request.json() | {"events": []}).encode()
    pending: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return pending.pop() if pending else await request.receive()

    return receive
