"""Counts the queues after a night. An open review sees that, and loads the new data set."""

import hashlib
from importlib.util import find_spec
from pathlib import Path

from pipeline.errors import PestlineError
from pipeline.workspace.paths import Workspace
from quality.review.sizes import QueueSizes


def refresh(workspace: Workspace) -> None:
    """Count the queues, unless nothing that they depend on has changed."""
    stamp = _inputs_stamp(workspace)
    if stamp != last_refresh(workspace) or not workspace.queue_sizes.exists():
        workspace.write(workspace.queue_sizes, _sizes(workspace).to_bytes())
        workspace.write(workspace.queue_stamp, stamp.encode())


def last_refresh(workspace: Workspace) -> str:
    return _contents(workspace.queue_stamp).decode()


def _inputs_stamp(workspace: Workspace) -> str:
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

    from quality.review.desk import Desk
    from quality.review.noise import label_noise
    from quality.review.queues import WORK

    try:
        desk = Desk.load(workspace)
        sizes = {queue.title: len(desk.queues[queue]) for queue in WORK}
    except PestlineError, ArrowInvalid:  # A missing or damaged input, which the night reports.
        return QueueSizes()
    return QueueSizes(queues=sizes, label_noise=label_noise(desk.curated))


def _contents(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
