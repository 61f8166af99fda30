"""`pestline review`: starts MongoDB and the FiftyOne App, and stops them again."""

import errno
import os
import signal
import socket
import threading
import webbrowser
from contextlib import suppress
from functools import partial
from importlib.util import find_spec

from pipeline.dataset.manifest import read_manifest
from pipeline.errors import PestlineError
from pipeline.progress import log
from pipeline.workspace.paths import Workspace

_USUAL_PORT = 5151


def open_review(workspace: Workspace, who: str, port: int | None, browser: bool) -> None:
    if not find_spec("fiftyone"):
        raise PestlineError(
            "Reviewing needs FiftyOne: install pestline with its `review` extra, "
            "or use `pestline sheet` and `pestline decide`."
        )
    from quality.review.app import mongo
    from quality.review.app.connection import connected

    read_manifest(workspace.manifest, ["id"])  # With nothing to show, nothing need start.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:  # As under nohup.
            signal.signal(ending, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        _listen(mongo.LOOPBACK, port) as listener,
        mongo.database(workspace) as uri,
    ):
        log.info("review: loading the queues")
        with connected(workspace, uri) as documents:
            from quality.review.app.server import serve
            from quality.review.app.session import Session

            with Session(workspace, documents, who) as session:
                address = "http://{}:{}".format(*listener.getsockname())
                serve(session, listener, partial(_announce, address, who, browser))


def _announce(address: str, who: str, browser: bool) -> None:
    log.info("review: open %s to decide as %s. Ctrl-C ends the review.", address, who)
    if browser:  # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()


def _listen(host: str, port: int | None) -> socket.socket:
    try:
        return socket.create_server((host, port or _USUAL_PORT))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return socket.create_server((host, 0))
        raise PestlineError(
            f"Port {port or _USUAL_PORT} cannot be used ({os.strerror(error.errno or 0)}): "
            "choose another with --port."
        ) from None
