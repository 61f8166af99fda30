"""`pestline review`: starts MongoDB and the FiftyOne App, and stops them again."""

import errno
import os
import signal
import socket
import threading
import webbrowser
from contextlib import closing, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from pipeline.errors import PestlineError
from pipeline.progress import log
from pipeline.workspace import Workspace
from quality.review.ledger import Ledger

_USUAL_PORT = 5151


def open_review(workspace: Workspace, who: str, port: int | None, browser: bool) -> None:
    if not find_spec("fiftyone"):
        raise PestlineError(
            "Reviewing needs FiftyOne: install pestline with its `review` extra, "
            "or use a spreadsheet and `pestline decide`."
        )
    from quality.review import mongo
    from quality.review.mirror import Mirror

    Ledger.load(workspace)  # Refuses a workspace with nothing to show before anything starts.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:  # As under nohup.
            signal.signal(ending, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        _listen(mongo.LOOPBACK, port) as listener,
        mongo.database(workspace) as uri,
        Mirror(workspace, uri) as mirror,
    ):
        log.info("review: loading the queues")
        mirror.collect(who)
        _configure_fiftyone(uri)
        from fiftyone.core.odm import get_db_client

        from quality.review.server import serve
        from quality.review.session import Session

        # Left open, FiftyOne's client would wait half a minute at exit for a MongoDB that is gone.
        with closing(get_db_client()), Session(workspace, mirror, who) as session:
            address = "http://{}:{}".format(*listener.getsockname())
            serve(session, listener, partial(_announce, address, who, browser))


def _announce(address: str, who: str, browser: bool) -> None:
    log.info("review: open %s to decide as %s. Ctrl-C ends the review.", address, who)
    if browser:  # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()


def _configure_fiftyone(uri: str) -> None:
    """FiftyOne reads these once, when it is imported."""
    from quality.review.mirror import DATABASE_NAME
    from quality.review.mongo import URI_VARIABLE

    os.environ |= {
        URI_VARIABLE: uri,
        "FIFTYONE_DATABASE_NAME": DATABASE_NAME,
        "FIFTYONE_PLUGINS_DIR": str(Path(__file__).parent / "plugin"),
        "FIFTYONE_PLUGINS_CACHE_ENABLED": "true",
        "FIFTYONE_SERVER": "1",
        "FIFTYONE_LOGGING_LEVEL": "ERROR",
        "FIFTYONE_SHOW_PROGRESS_BARS": "false",
        "FIFTYONE_APP_GRID_ZOOM": "8",
        "FIFTYONE_APP_DEFAULT_QUERY_PERFORMANCE": "false",  # It hides the sidebar's counts.
        # It polls for changes that nothing here subscribes to.
        "FIFTYONE_EXECUTION_STORE_NOTIFICATION_SERVICE_DISABLED": "true",
    }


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
