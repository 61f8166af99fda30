"""A night's survey after three years of such nights, beside the same night after three."""

import hashlib
import random
import shutil
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd

from benchmarks.figures import Figure
from benchmarks.measuring import measure, new_workspace
from pestline.demo.insects import as_jpeg
from pipeline.dataset.manifest import MANIFEST, read_manifest
from pipeline.formats import parquet
from pipeline.sightings.tables import FILES, SIGHTINGS, TRACKS
from pipeline.store.index import INDEX
from pipeline.workspace.paths import Workspace
from testbed import scenes

_FRAMES, _FEW_NIGHTS, _NIGHTS = 500, 3, 3 * 365
_TIMES = ["taken", "seen", "arrival", "date"]
_IDS = ["id", "photo", "first", "crop", "track", "key", "group"]


def run(data: Path, scratch: Path) -> Iterator[Figure]:
    trap = Workspace(new_workspace(scratch / "trap", "--frames", scratch / "frames"))
    card, rng = scenes.sticky_card((800, 600)), random.Random(0)
    (scratch / "frames").mkdir()
    for number in range(_FRAMES):
        if number % 5 == 0:
            scenes.land(card, rng, 16)
        card.putpixel((0, 0), (number % 256, 128 * (number // 256), 0))
        time = datetime(2025, 6, 1, 19) + timedelta(minutes=number)
        (scratch / f"frames/trap1-{time:%Y%m%d%H%M%S}.jpg").write_bytes(
            as_jpeg(scenes.frame(card, number))
        )
    measure(trap.root, "pestline", "run", "--until", "assemble")
    measure(trap.root, "pestline", "stage", "survey")
    costs = []
    for nights in (_FEW_NIGHTS, _NIGHTS):
        old = Workspace(shutil.copytree(trap.root, scratch / str(nights)))
        _move_into_the_past(old, nights)
        costs.append(measure(old.root, "pestline", "stage", "survey"))
    yield Figure(
        f"The stage on {_FRAMES} small frames, after {_NIGHTS:,} such nights",
        f"{costs[1]}: {costs[1].seconds - costs[0].seconds:.1f} s more",
        f"After {_FEW_NIGHTS} nights: {costs[0]}",
    )
    yield Figure(
        "`pestline counts` on all those nights", str(measure(old.root, "pestline", "counts"))
    )


def _move_into_the_past(trap: Workspace, nights: int) -> None:
    """Copies of the night's rows become the earlier nights, and the night itself is due again.

    Only the last three get sightings, as all would take gigabytes. No night reads the others.
    """
    paths = {
        kind: trap.sightings / f"000001-{kind}.parquet" for kind in ("files", "tracks", "sightings")
    }
    schemas = {"files": FILES, "tracks": TRACKS, "sightings": SIGHTINGS}
    tables = {kind: parquet.read([path], schemas[kind]) for kind, path in paths.items()}
    index, manifest = (
        parquet.read(trap.store.glob("*.parquet"), INDEX),
        read_manifest(trap.manifest),
    )
    index, manifests = index.assign(fingerprint=None), [manifest]
    for night in range(1, nights + 1):
        ago = nights + 1 - night
        for kind, rows in tables.items():
            own = rows[:0] if kind == "sightings" and ago > _FEW_NIGHTS else rows
            path = trap.sightings / f"{night:06d}-{kind}.parquet"
            path.write_bytes(parquet.to_bytes(_earlier(own, ago), schemas[kind]))
        path = trap.store / f"000000-{night}.parquet"
        path.write_bytes(parquet.to_bytes(_earlier(index, ago), INDEX))
        manifests.append(_earlier(manifest, ago))
    trap.manifest.write_bytes(parquet.to_bytes(pd.concat(manifests), MANIFEST))
    measure(trap.root, "dvc", "commit", "--force", "--quiet", "ingest")
    for folder in (trap.current, trap.finder):
        folder.mkdir(exist_ok=True)
    measure(trap.root, "dvc", "commit", "--force", "--quiet", "survey")


def _earlier(rows: pd.DataFrame, days: int) -> pd.DataFrame:
    mark = hashlib.sha256(b"%d" % days).hexdigest()[:8]
    times = {name: rows[name] - timedelta(days) for name in _TIMES if name in rows}
    return rows.assign(**times, **{name: mark + rows[name] for name in _IDS if name in rows})
