"""The `nightly` preset's memory at 75,000 photos in 132 classes.

The features are generated and put in the cache, since extracting them takes fixed memory and over
half an hour. Every row has the pixels of one real photo.
"""

import hashlib
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.figures import Figure
from benchmarks.measuring import measure, new_workspace
from benchmarks.mosaics import ip102_photos
from pipeline.dataset.gate_result import GateResult
from pipeline.dataset.manifest import MANIFEST, SPLITS, manifest_hash, read_manifest
from pipeline.formats import parquet
from pipeline.store.index import INDEX, Store
from pipeline.workspace.paths import Workspace
from testbed.site import Site
from training.data.feature_files import keep_features
from training.model.backbone import Architecture, Backbone
from training.params import TrainParams

_PHOTOS = 75_000
_CLASSES = 132
_CHUNK = 250


def run(data: Path, scratch: Path) -> list[Figure]:
    workspace = Workspace(new_workspace(scratch / "many"))
    Site(workspace.root).upload("pest/photo.jpg", ip102_photos(data)[0].read_bytes())
    measure(workspace.root, "pestline", "run", "--until", "assemble")
    _fill(workspace)
    costs = {
        stage: measure(workspace.root, "pestline", "stage", stage)
        for stage in ("train", "evaluate")
    }
    return [
        Figure(
            f"`{stage}`, 75,000 photos' cached features", str(cost), "", "4 GB", cost.gigabytes < 4
        )
        for stage, cost in costs.items()
    ]


def _fill(workspace: Workspace) -> None:
    random = np.random.default_rng(0)
    ids = [hashlib.sha256(str(number).encode()).hexdigest() for number in range(_PHOTOS)]
    sizes = random.lognormal(size=_CLASSES) + 0.3  # A long tail, as IP102's.
    classes = random.choice(_CLASSES, _PHOTOS, p=sizes / sizes.sum())

    def repeated(table: pd.DataFrame) -> pd.DataFrame:
        return table.iloc[np.zeros(_PHOTOS, int)].assign(id=ids, key=ids)

    index = repeated(Store(workspace.store).index).assign(fingerprint=None)
    workspace.write(workspace.store / "generated.parquet", parquet.to_bytes(index, INDEX))
    manifest = repeated(read_manifest(workspace.manifest)).assign(
        status="included",
        group=ids,
        label=[f"class {number}" for number in classes],
        split=random.choice(SPLITS, _PHOTOS, p=[0.75, 0.1, 0.15]),
    )
    workspace.write(workspace.manifest, parquet.to_bytes(manifest, MANIFEST))
    passed = GateResult(manifest=manifest_hash(workspace.manifest), passed=True, checks=[])
    workspace.write(workspace.gate_result, passed.model_dump_json().encode())

    backbone = Backbone(Architecture.of(TrainParams().design))
    fingerprint = backbone.fingerprint()
    centres = random.standard_normal((_CLASSES, *backbone.coarse_shape), "float32") / 8
    for start in range(0, _PHOTOS, _CHUNK):
        rows = slice(start, start + _CHUNK)
        noise = random.standard_normal((_CHUNK, *backbone.coarse_shape), "float32")
        features = (centres[classes[rows]] + noise).astype("float16")
        keep_features(workspace, fingerprint, manifest[rows], features)
