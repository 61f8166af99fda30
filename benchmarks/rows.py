"""`assemble` and `validate`, which touch no pixels, on a generated index of 750,000 photos."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.figures import Figure
from benchmarks.measuring import Cost, measure, new_workspace
from pipeline.dataset.links import LINKS
from pipeline.formats import parquet
from pipeline.sources.params import Source
from pipeline.store.catalogue import CATALOGUE, Catalogue
from pipeline.store.index import INDEX
from pipeline.store.writer import SHARD_FILES
from pipeline.workspace.outputs import OutputWriter
from pipeline.workspace.paths import Workspace


def run(data: Path, scratch: Path) -> list[Figure]:
    small, large = (_costs(scratch / str(rows), rows) for rows in (75_000, 750_000))
    figures = []
    for stage, cost in large.items():
        growth = cost.seconds / small[stage].seconds
        figures.append(
            Figure(
                f"`{stage}`, 750,000 rows",
                f"{cost}: {growth:.1f} times",
                f"75,000 rows: {small[stage]}",
                "15 times, 8 GB",
                growth <= 15 and cost.gigabytes < 8,
            )
        )
    return figures


def _costs(root: Path, rows: int) -> dict[str, Cost]:
    _fill(Workspace(new_workspace(root)), rows)
    return {stage: measure(root, "pestline", "stage", stage) for stage in ("assemble", "validate")}


def _fill(workspace: Workspace, rows: int) -> None:
    """Half the photos have a device and a time, and there is a link for every second photo."""
    rng = np.random.default_rng(0)
    ids = np.array([rng.bytes(32).hex() for _ in range(rows)])
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 10**7, rows), "s")
    stamps = times.strftime("%Y%m%d%H%M%S")
    keys = [
        f"class {n % 132}/"
        + (f"trap{n % (rows // 500)}-{stamps[n]}-{n}.jpg" if n % 2 else f"{n}.jpg")
        for n in range(rows)
    ]
    same = dict.fromkeys(["width", "height", "right", "bottom", "original_height"], 1000)
    same |= dict.fromkeys(["night", "left", "top", "offset", "length", "size", "sharpness"], 1)
    same |= dict.fromkeys(["brightness", "highlights", "shadows", "spread"], 100)
    index = pd.DataFrame({"key": keys, "id": ids, "etag": ids, **same}).assign(
        source="uploads", kind="photo", recipe="", shard="", redone=False,
        fingerprinted=True, fingerprint=None,
        reason=None, camera=None, taken=None, seen=pd.Timestamp("2025-01-01"),
        original_width=rng.integers(200, 2000, rows), checksum=rng.integers(0, 2**32, rows),
    )  # fmt: skip
    store = OutputWriter(workspace, workspace.store)
    for start in range(0, rows, SHARD_FILES):
        store.write(
            f"{start:08d}.parquet", parquet.to_bytes(index[start : start + SHARD_FILES], INDEX)
        )
    catalogue = Catalogue(nights=1, sources={"uploads": Source(uri="uploads")})
    store.write(CATALOGUE, catalogue.model_dump_json().encode())

    a = rng.integers(0, rows - 1000, rows // 2)
    relations = rng.choice(["copy", "relative"], len(a), p=[0.7, 0.3])
    links = pd.DataFrame(
        {"a": ids[a], "b": ids[a + 132 * rng.integers(1, 4, len(a))], "relation": relations}
    )
    OutputWriter(workspace, workspace.links).write(
        "links-0.parquet", parquet.to_bytes(links, LINKS)
    )
