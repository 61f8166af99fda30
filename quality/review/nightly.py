"""The review's part in a night: `collect` before it, and `refresh` after it.

FiftyOne takes seconds to import, so it is loaded only when there are edits to collect. An open
review sees that `refresh` has run, and loads the new queues.
"""

import hashlib
from importlib.util import find_spec
from pathlib import Path

from pipeline.errors import PestlineError
from pipeline.progress import log
from pipeline.workspace.paths import Workspace
from quality.review.sizes import QueueSizes


def collect(workspace: Workspace) -> None:
    """Log the edits that were made with FiftyOne's own tools and are not logged yet."""
    if not (workspace.review_photos.exists() and find_spec("fiftyone")):
        return
    from pipeline.dataset.decisions import default_curator
    from quality.review import mongo

    if not mongo.may_hold_edits(workspace):
        return
    from pipeline.processes import one_process
    from quality.review.documents import SampleDocuments

    try:
        with mongo.database(workspace) as uri, SampleDocuments(workspace, uri) as documents:
            if documents.has_edits():
                with one_process() as process:  # FiftyOne keeps its first database for good.
                    process.submit(_collect, workspace, uri, default_curator()).result()
    except PestlineError as error:
        log.warning("review: any labels edited in FiftyOne wait for the next run. %s", error)


def _collect(workspace: Workspace, uri: str, who: str) -> None:
    from quality.review.connection import connected

    with connected(workspace, uri) as mirror:
        mirror.collect(who)


def refresh(workspace: Workspace) -> None:
    """Count the queues, unless nothing that they depend on has changed."""
    stamp = inputs_stamp(workspace)
    if stamp != last_refresh(workspace) or not workspace.queue_sizes.exists():
        workspace.write(workspace.queue_sizes, _sizes(workspace).to_bytes())
        workspace.write(workspace.queue_stamp, stamp.encode())


def last_refresh(workspace: Workspace) -> str:
    return _contents(workspace.queue_stamp).decode()


def inputs_stamp(workspace: Workspace) -> str:
    """Changes whenever the queues may. The predictions are too large to hash every night."""
    digest = hashlib.sha256(f"{workspace.root} {bool(find_spec('cleanlab'))}".encode())
    inputs = workspace.manifest, workspace.decisions, workspace.taxonomy, workspace.versions
    for path in (*inputs, workspace.proposals):
        digest.update(_contents(path))
    digest.update(" ".join(sorted(path.name for path in workspace.sightings.glob("*"))).encode())
    if workspace.predictions.exists():
        stat = workspace.predictions.stat()
        digest.update(f"{stat.st_size} {stat.st_mtime_ns}".encode())
    return digest.hexdigest()


def _sizes(workspace: Workspace) -> QueueSizes:
    from pyarrow import ArrowInvalid

    from quality.review.curated import Curated
    from quality.review.noise import label_noise
    from quality.review.queues import WORK, build_queues, read_predictions, read_proposals, size

    try:
        curated = Curated.load(workspace)
        queues = build_queues(curated, read_predictions(workspace), read_proposals(workspace))
    except (PestlineError, ArrowInvalid):  # A missing or damaged input, which the night reports.
        return QueueSizes()
    sizes = {queue.title: size(queues[queue]) for queue in WORK}
    return QueueSizes(queues=sizes, label_noise=label_noise(curated))


def _contents(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
