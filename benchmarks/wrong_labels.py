"""Flips a tenth of IP102's labels, runs a night, and looks at the head of the wrong-label queue.

A photograph is flipped with all its copies. Flipping one copy alone makes a label conflict, which
the pipeline finds without a model.
"""

import random
import shutil
from pathlib import Path, PurePosixPath

from benchmarks.figures import Figure
from benchmarks.measuring import measure, new_workspace
from pipeline.manifest import read_manifest
from pipeline.workspace import Workspace
from quality.review.ledger import Ledger
from quality.review.queues import Queue, build_queues, read_predictions

_FLIPPED_SHARE = 0.1
_HEAD = 100


def run(data: Path, scratch: Path) -> list[Figure]:
    photos = shutil.copytree(data / "ip102-rice", scratch / "ip102", copy_function=shutil.copyfile)
    workspace = Workspace(new_workspace(scratch / "flipped", "--ip102", photos))
    measure(workspace.root, "pestline", "run", "--until", "assemble")
    flipped = _flip(workspace, next(photos.rglob("train.txt")))
    measure(workspace.root, "pestline", "run", "--until", "evaluate")

    queue = build_queues(Ledger.load(workspace), read_predictions(workspace))[Queue.WRONG_LABELS]
    found = int(queue.id[:_HEAD].isin(flipped).sum())
    return [
        Figure(
            f"Flipped labels among the first {_HEAD} of the wrong-label queue",
            f"{found} of {min(_HEAD, len(queue))}",
            target="70 or more",
            met=found >= 70,
        )
    ]


def _flip(workspace: Workspace, listing: Path) -> set[str]:
    """Rewrites the list of labels, and returns the ids of the photos that were flipped."""
    rng = random.Random(0)
    labels = dict(line.split() for line in listing.read_text().splitlines())
    classes = set(labels.values())
    files = read_manifest(workspace.manifest).dropna(subset="label")
    names = files.key.map(lambda key: PurePosixPath(key).name)
    copies = names.groupby(files.copy_of.fillna(files.id)).agg(list)
    flipped = rng.sample(copies.index.tolist(), round(len(copies) * _FLIPPED_SHARE))
    for photo in flipped:
        other = rng.choice(sorted(classes - {labels[copies[photo][0]]}))
        labels |= dict.fromkeys(copies[photo], other)
    listing.write_text("".join(f"{name} {label}\n" for name, label in labels.items()))
    return set(flipped)
