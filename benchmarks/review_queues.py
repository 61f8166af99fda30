"""The review at 75,000 photos, with every queue full.

The tables are made up, and their rows share one stored 1000×1000 JPEG.
"""

import hashlib
import subprocess
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import httpx
import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.figures import Figure
from benchmarks.measuring import new_workspace
from pestline.demo.insects import SPECIES, as_jpeg, draw_insect
from pipeline.dataset.manifest import MANIFEST, SPLITS, read_manifest
from pipeline.dataset.predictions import Predictions
from pipeline.formats import parquet
from pipeline.store.index import INDEX
from pipeline.workspace.paths import Workspace
from quality.review.app.collecting import collect
from quality.review.nightly import refresh
from testbed.machine import free_port

_PHOTOS = 75_000
_TICKED = 6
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
    with _review(workspace) as (first, _):
        pass
    _predict(workspace, read_manifest(workspace.manifest), np.random.default_rng(1))
    with _review(workspace) as (again, client):
        clicks = list(_clicks(client))
    refresh(workspace)
    quiet = _seconds(lambda: collect(workspace)) + _seconds(lambda: refresh(workspace))
    return [
        Figure(f"Count the review queues at {_PHOTOS:,} photos", f"{counting:.1f} s"),
        Figure(
            "Open the review: the first time, and after a new model",
            f"{first:.1f} s, {again:.1f} s",
            target="under 30 s",
            met=max(first, again) < 30,
        ),
        Figure(
            f"A decision on {_TICKED} photos, until the page has the new counts",
            f"{median(clicks):.2f} s; at most {max(clicks):.2f} s of {len(clicks)}",
            target="under 1 s",
            met=max(clicks) < 1,
        ),
        Figure("The review's part in a night with nothing new", f"{quiet:.2f} s"),
    ]


def _seconds(work: Callable[[], None]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@contextmanager
def _review(workspace: Workspace) -> Iterator[tuple[float, httpx.Client]]:
    """With the seconds from the command to the line that gives its address, MongoDB included."""
    port = str(free_port())
    command = ["pestline", "review", "--no-browser", "--port", port]
    address, start = f"http://127.0.0.1:{port}/review/", time.perf_counter()
    with subprocess.Popen(command, cwd=workspace.root, stderr=subprocess.PIPE, text=True) as review:
        try:
            if not any(port in line for line in review.stderr or ()):
                raise RuntimeError(f"`pestline review` fails in {workspace.root}")
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                yield time.perf_counter() - start, client
        finally:
            review.terminate()


def _clicks(client: httpx.Client) -> Iterator[float]:
    view = client.post("view", json={"kind": "queue", "of": "Unlabelled"}).json()
    samples = dict(view["stages"][0]["kwargs"])["sample_ids"]
    for first in range(0, 20 * _TICKED, _TICKED):
        seen = dict.fromkeys(samples[first : first + _TICKED], view["now"])
        start = time.perf_counter()
        client.post("click", json={"who": "a", "action": "accept", "seen": seen}).raise_for_status()
        client.post("news", json={"who": "a", "since": view["now"]}).raise_for_status()
        yield time.perf_counter() - start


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
    _predict(workspace, rows, rng)


def _predict(workspace: Workspace, rows: pd.DataFrame, rng: np.random.Generator) -> None:
    truth = pd.Index(_CLASSES).get_indexer(pd.Index(rows.given_label))
    scores = 2 * rng.normal(size=(_PHOTOS, len(_CLASSES))) + 6 * np.eye(len(_CLASSES))[truth]
    embeddings = rng.normal(size=(len(_CLASSES), 64))[truth] + rng.normal(size=(_PHOTOS, 64))
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    rows["unknown"], rows["sure"] = rng.random((2, _PHOTOS)) < 0.2
    predictions = Predictions.of(rows, _CLASSES, softmax(scores, axis=1), embeddings)
    workspace.write(workspace.predictions, predictions.to_bytes())
