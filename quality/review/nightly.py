"""The review's part in a night: `collect` before it, and `refresh` after it.

Neither imports FiftyOne. An open review sees that `refresh` has run, and loads the new queues.
"""

import hashlib
import json
from importlib.util import find_spec
from pathlib import Path

from pipeline.errors import PestlineError
from pipeline.progress import log
from pipeline.workspace import Workspace


def collect(workspace: Workspace) -> None:
    """Log the labels that were edited with FiftyOne's own tools and are not logged yet."""
    if not (workspace.review_photos.exists() and find_spec("fiftyone")):
        return
    from pipeline.decisions import default_curator
    from quality.review import mongo

    if not mongo.may_hold_edits(workspace):
        return
    from quality.review.mirror import Mirror

    try:
        with mongo.database(workspace) as uri, Mirror(workspace, uri) as mirror:
            mirror.collect(default_curator())
    except PestlineError as error:
        log.warning("review: any labels edited in FiftyOne wait for the next run. %s", error)


def refresh(workspace: Workspace) -> None:
    """Count the queues, unless nothing that they depend on has changed."""
    stamp = inputs_stamp(workspace)
    if stamp != last_refresh(workspace) or not workspace.queue_sizes.exists():
        workspace.write(workspace.queue_sizes, json.dumps(_sizes(workspace), indent=1).encode())
        workspace.write(workspace.queue_stamp, stamp.encode())


def last_refresh(workspace: Workspace) -> str:
    return _contents(workspace.queue_stamp).decode()


def inputs_stamp(workspace: Workspace) -> str:
    """Changes whenever the queues may. The predictions are too large to hash every night."""
    digest = hashlib.sha256(f"{workspace.root} {bool(find_spec('cleanlab'))}".encode())
    for path in (workspace.manifest, workspace.decisions, workspace.taxonomy, workspace.versions):
        digest.update(_contents(path))
    if workspace.predictions.exists():
        stat = workspace.predictions.stat()
        digest.update(f"{stat.st_size} {stat.st_mtime_ns}".encode())
    return digest.hexdigest()


def _sizes(workspace: Workspace) -> dict[str, object]:
    from pyarrow import ArrowInvalid

    from quality.review.ledger import Ledger
    from quality.review.noise import label_noise
    from quality.review.queues import WORK, build_queues, read_predictions, size

    try:
        ledger = Ledger.load(workspace)
        queues = build_queues(ledger, read_predictions(workspace))
    except (PestlineError, ArrowInvalid):  # A missing or damaged input, which the night reports.
        return {"format": 1, "queues": {}, "label_noise": None}
    sizes = {queue.title: size(queues[queue]) for queue in WORK}
    return {"format": 1, "queues": sizes, "label_noise": label_noise(ledger)}


def _contents(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
