"""Refreshing the review queues at 75,000 photos, with every queue full.

The tables are made up, and their rows share one stored 1000×1000 JPEG.
"""

import hashlib
import subprocess
import time
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.figures import Figure
from benchmarks.measuring import new_workspace
from pestline.demo.insects import SPECIES, as_jpeg, draw_insect
from pipeline.dataset.manifest import MANIFEST, SPLITS
from pipeline.dataset.predictions import Predictions
from pipeline.formats import parquet
from pipeline.store.index import INDEX
from pipeline.workspace.paths import Workspace
from quality.review.nightly import collect, refresh
from testbed.machine import free_port

_PHOTOS = 75_000
_CLASSES = [f"class {number:03d}" for number in range(102)]
_SHARES = {
    "included": 0.85,
    "copy": 0.07,
    "unlabelled": 0.05,
    "conflict": 0.01,
    "waiting": 0.01,
    "rejected": 0.01,
}


def run(data: Path, scratch: Path) -> list[Figure]:
    workspace = Workspace(new_workspace(scratch / "queues"))
    _fill(workspace, np.random.default_rng(0))
    counting = _seconds(lambda: refresh(workspace))
    loading = _seconds_to_open(workspace)
    quiet = _seconds(lambda: collect(workspace)) + _seconds(lambda: refresh(workspace))
    unpacked = len(list(workspace.review_photos.iterdir()))
    return [
        Figure(
            f"Refresh the review queues at {_PHOTOS:,} photos, and load them into a new FiftyOne",
            f"{counting:.1f} s + {loading:.1f} s, unpacking {unpacked:,} photos",
            target="under 30 s",
            met=counting + loading < 30,
        ),
        Figure("The review's part in a night with nothing new", f"{quiet:.2f} s"),
    ]


def _seconds(work: Callable[[], None]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _seconds_to_open(workspace: Workspace) -> float:
    """From the command to the line that gives its address, starting MongoDB included."""
    port = str(free_port())
    command = ["pestline", "review", "--no-browser", "--port", port]
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=workspace.root, stderr=subprocess.PIPE, text=True) as review:
        said = []
        for line in review.stderr or ():
            if port in line:
                seconds = time.perf_counter() - start
                review.terminate()
                review.communicate()
                return seconds
            said.append(line)
    raise RuntimeError("".join(said))


def _fill(workspace: Workspace, rng: np.random.Generator) -> None:
    jpeg = as_jpeg(draw_insect(next(iter(SPECIES)), 0, (1000, 1000)))
    ids = [hashlib.sha256(str(number).encode()).hexdigest() for number in range(_PHOTOS)]
    truth = rng.integers(len(_CLASSES), size=_PHOTOS)
    sizes = ["original_width", "original_height", "width", "height", "right", "bottom"]
    rows = pd.DataFrame(
        {
            "id": ids,
            "key": [f"{id_}.jpg" for id_ in ids],
            "group": ids,
            "status": rng.choice(list(_SHARES), _PHOTOS, p=list(_SHARES.values())),
            "split": rng.choice(SPLITS, _PHOTOS, p=[0.75, 0.10, 0.15]),
            "given_label": np.array(_CLASSES)[truth],
        }
        | dict.fromkeys(sizes, 1000)
        | dict.fromkeys(["left", "top", "offset"], 0)
        | {"source": "uploads", "kind": "photo", "shard": "0.tar"}
        | {"length": len(jpeg), "checksum": zlib.crc32(jpeg)}
    )
    copies = rows.index[rows.status == "copy"]
    kept = pd.concat([rows.id[rows.status == "conflict"], rows.id[rows.status == "included"]])
    rows.loc[copies, ["copy_of", "group"]] = np.stack([kept[: len(copies)]] * 2, axis=1)
    rows["split"] = rows.split.where(rows.status == "included")
    rows["label"] = rows.given_label.mask(rows.status.isin(["conflict", "unlabelled"]))
    workspace.write(workspace.store / "0.tar", jpeg)
    for path, schema in ((workspace.store / "0.parquet", INDEX), (workspace.manifest, MANIFEST)):
        records = rows[rows.columns.intersection(schema.names)].astype(object)
        records = records.where(records.notna(), None).to_dict("records")
        workspace.write(path, parquet.to_bytes(records, schema))

    scores = 2 * rng.normal(size=(_PHOTOS, len(_CLASSES))) + 6 * np.eye(len(_CLASSES))[truth]
    embeddings = rng.normal(size=(len(_CLASSES), 64))[truth] + rng.normal(size=(_PHOTOS, 64))
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    rows["unknown"], rows["sure"] = rng.random((2, _PHOTOS)) < 0.2
    predictions = Predictions.of(rows, _CLASSES, softmax(scores, axis=1), embeddings)
    workspace.write(workspace.predictions, predictions.to_bytes())
