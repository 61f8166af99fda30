"""Flips a tenth of IP102's labels, runs a night, and looks at the head of the wrong-label queue.

A photograph is flipped with all its copies. Flipping one copy alone makes a label conflict, which
the pipeline finds without a model. One draw differs from the next by several photos, so there are
three.
"""

import random
import shutil
from pathlib import Path, PurePosixPath
from statistics import mean

import pandas as pd

from benchmarks.figures import Figure
from benchmarks.measuring import measure, new_workspace
from pipeline.dataset.manifest import read_manifest
from pipeline.workspace.paths import Workspace
from quality.review.desk import Desk
from quality.review.queues import Queue

_DRAWS = 3
_FLIPPED_SHARE = 0.1
_HEAD = 100


def run(data: Path, scratch: Path) -> list[Figure]:
    photos = shutil.copytree(data / "ip102-rice", scratch / "ip102", copy_function=shutil.copyfile)
    listing = next(photos.rglob("train.txt"))
    labels = dict(line.split() for line in listing.read_text().splitlines())
    clean = Workspace(new_workspace(scratch / "clean", "--ip102", photos))
    measure(clean.root, "pestline", "run", "--until", "assemble")

    found = []
    for seed in range(_DRAWS):
        flipped, changed = _flip(read_manifest(clean.manifest), labels, random.Random(seed))
        listing.write_text("".join(f"{name} {n}\n" for name, n in (labels | changed).items()))
        workspace = Workspace(shutil.copytree(clean.root, scratch / "flipped"))
        measure(workspace.root, "pestline", "run", "--until", "evaluate")
        queues = Desk.load(workspace).queues
        found.append(int(queues[Queue.WRONG_LABELS][:_HEAD].isin(flipped).sum()))
        # The frozen backbone's features depend on no label, so the next draw may reuse them.
        shutil.copytree(workspace.cache, clean.cache, dirs_exist_ok=True)
        shutil.rmtree(workspace.root)
    return [
        Figure(
            f"Flipped labels among the first {_HEAD} of the wrong-label queue",
            f"{mean(found):.0f} on average ({', '.join(map(str, found))})",
            target="70 or more",
            met=mean(found) >= 70,
        )
    ]


def _flip(
    manifest: pd.DataFrame, labels: dict[str, str], rng: random.Random
) -> tuple[list[str], dict[str, str]]:
    """The ids of the flipped photos, and the new label of each of their files."""
    classes = set(labels.values())
    files = manifest.dropna(subset="label")
    names = files.key.map(lambda key: PurePosixPath(key).name)
    copies = names.groupby(files.copy_of.fillna(files.id)).agg(list)
    flipped = rng.sample(copies.index.tolist(), round(len(copies) * _FLIPPED_SHARE))
    changed: dict[str, str] = {}
    for photo in flipped:
        other = rng.choice(sorted(classes - {labels[copies[photo][0]]}))
        changed |= dict.fromkeys(copies[photo], other)
    return flipped, changed
