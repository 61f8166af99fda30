"""Serves FiftyOne's App, kept to this machine, with each page apart from the others."""

import json
import re
import socket
from collections.abc import Callable
from dataclasses import dataclass

import uvicorn
from fiftyone.core.state import StateDescription
from fiftyone.core.utils import to_slug
from fiftyone.server.app import app as fiftyone_app
from fiftyone.server.events.state import set_state
from starlette.datastructures import MutableHeaders
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from quality.review.dataset import LAYOUT
from quality.review.session import Session

# The App would otherwise fetch fonts from Google, whatever its settings.
_ONLY_THIS_SERVER = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:"


def serve(session: Session, listener: socket.socket, announce: Callable[[], None]) -> None:
    fiftyone_app.state.review = session
    # FiftyOne serves any file that it is asked for, so no other site's name may resolve to it.
    app = TrustedHostMiddleware(_Front(fiftyone_app, session), ["127.0.0.1", "localhost"])
    config = uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1)

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            announce()  # Only now is a signal sure to stop it: earlier, an import may swallow one.

    Server(config).run([listener])


@dataclass(frozen=True)
class _Front:
    app: ASGIApp
    session: Session

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope, receive)
        app = self.app
        if request.headers.get("origin") not in (None, f"http://{request.url.netloc}"):
            app = PlainTextResponse("Only the review's own page may ask this.", 403)
        elif request.url.path == "/":
            app = RedirectResponse(self._first_page())
        elif (
            re.fullmatch("/datasets/[^/.]+", request.url.path)
            and "workspace" not in request.query_params
        ):
            # The App drops it from its address, so a reload would lose the panel.
            app = RedirectResponse(request.url.include_query_params(workspace=to_slug(LAYOUT)))
        elif request.url.path == "/events":
            receive = await _unsubscribed(request)

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _ONLY_THIS_SERVER
            await send(message)

        await app(scope, receive, send_with_policy)
        if request.method == "PATCH":  # FiftyOne's editor has saved a sample.
            self.session.wake()
        return None

    def _first_page(self) -> str:
        view = to_slug(self.session.first_queue().title)
        return f"/datasets/{self.session.dataset_name}?view={view}"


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
