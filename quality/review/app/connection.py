"""Loads FiftyOne, with our settings and on our MongoDB."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from pipeline.workspace.paths import Workspace
from quality.review.app.documents import SampleDocuments, dataset_name
from quality.review.app.mongo import URI_VARIABLE


@contextmanager
def connected(workspace: Workspace, uri: str) -> Iterator[SampleDocuments]:
    """Once in a process, and before any import of FiftyOne, which reads its settings only then."""
    os.environ |= {
        URI_VARIABLE: without_database(uri),
        "FIFTYONE_DATABASE_NAME": dataset_name(workspace),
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
    with SampleDocuments(workspace, uri) as documents:
        documents.check_connection()  # FiftyOne would fail with a traceback.
        from fiftyone.core.odm import get_db_client

        # Left open, FiftyOne's client would wait half a minute at exit for a MongoDB that is gone.
        with closing(get_db_client()):
            yield documents


def without_database(uri: str) -> str:
    """FiftyOne would use one that the address names, and migrate it. It serves only to log in."""
    parts = urlsplit(uri)
    if not (named := parts.path.strip("/")):
        return uri
    options = parse_qsl(parts.query)
    if not any(name.lower() == "authsource" for name, _ in options):
        options.append(("authSource", named))
    return parts._replace(path="/", query=urlencode(options)).geturl()
