"""Loads FiftyOne, with our settings and on our MongoDB."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.workspace.paths import Workspace
from quality.review.documents import DATABASE_NAME, SampleDocuments
from quality.review.mongo import URI_VARIABLE

if TYPE_CHECKING:
    from quality.review.mirror import Mirror


@contextmanager
def connected(workspace: Workspace, uri: str) -> Iterator["Mirror"]:
    """Once in a process, and before any import of FiftyOne, which reads its settings only then."""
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
    with SampleDocuments(workspace, uri) as documents:
        documents.check_connection()  # FiftyOne would fail with a traceback.
        from fiftyone.core.odm import get_db_client

        from quality.review.mirror import Mirror

        # Left open, FiftyOne's client would wait half a minute at exit for a MongoDB that is gone.
        with closing(get_db_client()):
            yield Mirror(workspace, documents)
