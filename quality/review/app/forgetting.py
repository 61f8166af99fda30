"""Deletes the review's copy of the data set. The next review makes it again."""

import fcntl
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from pipeline.errors import PestlineError
from pipeline.workspace.paths import Workspace
from quality.review.app import mongo


@contextmanager
def review_kept_closed(workspace: Workspace) -> Iterator[None]:
    with mongo.users_lock(workspace) as users:
        try:
            fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PestlineError(
                "The review is open: stop `pestline review`, and run again."
            ) from None
        mongo.stop_server(workspace)  # A review that was killed leaves it running.
        yield


def forget_review(workspace: Workspace, photos: Collection[str]) -> None:
    """Other frames' pictures stay: a curator may have boxed one that has left its source."""
    if (uri := os.environ.get(mongo.URI_VARIABLE)) and workspace.review_marker.exists():
        from quality.review.app.documents import SampleDocuments

        with SampleDocuments(workspace, uri) as documents:
            documents.drop_database()
    for id_ in photos:
        workspace.review_frame(id_).unlink(missing_ok=True)
    for path in set(workspace.review.glob("*")) - {workspace.review_frames}:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
