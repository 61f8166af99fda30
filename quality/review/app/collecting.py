"""Edits that no open review has logged. It never imports FiftyOne, which takes seconds."""

from importlib.util import find_spec

from pipeline.errors import PestlineError
from pipeline.progress import log
from pipeline.workspace.paths import Workspace


def collect(workspace: Workspace) -> None:
    """Log the edits that were made with FiftyOne's own tools and are not logged yet."""
    if not (workspace.review_marker.exists() and find_spec("pymongo")):
        return
    from pipeline.dataset.decisions import default_curator
    from quality.review.app import mongo

    if not mongo.may_hold_edits(workspace):
        return
    from quality.review.app.documents import SampleDocuments
    from quality.review.app.edits import collect_edits

    try:
        with mongo.database(workspace) as uri, SampleDocuments(workspace, uri) as documents:
            collect_edits(workspace, documents, default_curator())
    except PestlineError as error:
        log.warning("review: any labels edited in FiftyOne wait for the next run. %s", error)
