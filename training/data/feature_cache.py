"""The cache of a frozen backbone's features, with a file for each job that extracted some."""

import hashlib
import io
import shutil
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.params import WorkersParams
from pipeline.progress import progress
from pipeline.workspace.paths import Workspace
from training.data.extraction import coarse_features
from training.data.graphs import frozen_graphs
from training.model.backbone import Backbone

_KEPT_SECONDS = 30 * 24 * 3600


def cached_features(workspace: Workspace, backbone: Backbone, photos: pd.DataFrame) -> Tensor:
    """Coarse features in fp16. Only photos that this backbone has never seen are computed."""
    graphs = frozen_graphs(workspace, backbone)
    folder = graphs.folder
    folder.mkdir(parents=True, exist_ok=True)
    folder.touch()
    keys = _keys(photos)
    features = torch.empty(len(keys), *backbone.coarse_shape, dtype=torch.float16)
    found = np.zeros(len(keys), dtype=bool)
    for path in sorted(folder.glob("*.npz")):
        rows, values = _read(path, keys)
        features.numpy()[rows], found[rows] = values, True

    missing = np.flatnonzero(~found)
    jobs = coarse_features(WorkersParams.load(workspace), graphs, photos.iloc[missing], photos)
    with progress("Extracting features", len(missing)) as advance:
        for values in jobs:
            rows, missing = np.split(missing, [len(values)])
            features.numpy()[rows] = values
            keep_features(workspace, folder.name, photos.iloc[rows], values)
            advance(len(rows))
    return features


def keep_features(
    workspace: Workspace, fingerprint: str, photos: pd.DataFrame, features: np.ndarray
) -> None:
    keys = np.array(_keys(photos).tolist(), dtype=bytes)
    np.savez(buffer := io.BytesIO(), keys=keys, features=features)
    name = hashlib.sha256(keys.tobytes()).hexdigest()[:16]
    workspace.write(workspace.features / fingerprint / f"{name}.npz", buffer.getvalue())


def forget_features(workspace: Workspace) -> None:
    """Deletes the features of backbones that have not been used for a month."""
    for folder in workspace.features.glob("*"):
        if time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
            shutil.rmtree(folder)


def _keys(photos: pd.DataFrame) -> pd.Index:
    return pd.Index(photos.id + "-" + photos.checksum.astype("int64").astype(str))


def _read(path: Path, keys: pd.Index) -> tuple[np.ndarray, np.ndarray | float]:
    """The positions in `keys` that a file has features for, and those features."""
    try:
        with np.load(path) as file:
            rows = keys.get_indexer(file["keys"].astype(str))
            if (wanted := rows >= 0).any():
                return rows[wanted], file["features"][wanted]
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError):
        path.unlink()  # Damaged. Its photos are computed again.
    return np.empty(0, dtype=int), 0.0
