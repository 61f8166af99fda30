"""A backbone's features of unaugmented photos, and their cache."""

import hashlib
import io
import os
import shutil
import threading
import time
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.errors import PestlineError
from pipeline.params import WorkersParams
from pipeline.progress import progress
from pipeline.stored import StoredPhoto
from pipeline.workers import Workers
from pipeline.workspace import Workspace
from training import pixels
from training.backbone import Architecture, Backbone
from training.devices import device, fast_precision

_SHARD = 128  # Photos in a job, and so in a file of the cache.
_BATCH = {"cpu": 4, "cuda": 16}
_KEPT_SECONDS = 30 * 24 * 3600
_building = threading.Lock()


def extract(backbone: Backbone, photos: Sequence[StoredPhoto]) -> Iterator[Tensor]:
    """The features of `photos`, in batches, on the backbone's device."""
    where, size = backbone.mean.device, backbone.architecture.size

    def features_of(batch: Sequence[StoredPhoto]) -> Tensor:
        squares = torch.from_numpy(np.stack([pixels.from_store(photo, size) for photo in batch]))
        with torch.no_grad(), fast_precision(where):
            return backbone(squares.to(where).permute(0, 3, 1, 2).float())

    step = _BATCH[where.type]
    return _threads().map(features_of, [photos[n : n + step] for n in range(0, len(photos), step)])


@cache
def _threads() -> ThreadPoolExecutor:
    """A batch on each core is a fifth faster than all cores on one, and suffers less from load."""
    torch.get_num_threads()  # Fixes the caller's own count before the pool's threads set theirs.
    return ThreadPoolExecutor(os.cpu_count(), initializer=torch.set_num_threads, initargs=(1,))


def in_shards(photos: pd.DataFrame) -> Iterator[list[StoredPhoto]]:
    for start in range(0, len(photos), _SHARD):
        yield [place.load() for place in photos.place.iloc[start : start + _SHARD]]


def cached_features(workspace: Workspace, backbone: Backbone, photos: pd.DataFrame) -> Tensor:
    """Coarse features in fp16. Only photos that this backbone has never seen are computed."""
    fingerprint = backbone.fingerprint()
    folder = _root(workspace) / fingerprint
    folder.mkdir(parents=True, exist_ok=True)
    folder.touch()
    keys = _keys(photos)
    features = torch.empty(len(keys), *backbone.coarse_shape, dtype=torch.float16)
    found = np.zeros(len(keys), dtype=bool)
    for path in sorted(folder.glob("*.npz")):
        rows, values = _read(path, keys)
        features.numpy()[rows], found[rows] = values, True

    missing = np.flatnonzero(~found)
    shards = _compute(workspace, backbone, fingerprint, in_shards(photos.iloc[missing]))
    with progress("Extracting features", len(missing)) as advance:
        for start, values in zip(range(0, len(missing), _SHARD), shards, strict=True):
            rows = missing[start : start + _SHARD]
            features.numpy()[rows] = values
            keep_features(workspace, fingerprint, photos.iloc[rows], values)
            advance(len(rows))
    return features


def keep_features(
    workspace: Workspace, fingerprint: str, photos: pd.DataFrame, features: np.ndarray
) -> None:
    keys = np.array(_keys(photos).tolist(), dtype=bytes)
    np.savez(buffer := io.BytesIO(), keys=keys, features=features)
    name = hashlib.sha256(keys.tobytes()).hexdigest()[:16]
    workspace.write(_root(workspace) / fingerprint / f"{name}.npz", buffer.getvalue())


def forget_features(workspace: Workspace) -> None:
    """Deletes the features of backbones that have not been used for a month."""
    for folder in _root(workspace).glob("*"):
        if time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
            shutil.rmtree(folder)


def _root(workspace: Workspace) -> Path:
    return workspace.cache / "features-1"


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


def _compute(
    workspace: Workspace, backbone: Backbone, fingerprint: str, shards: Iterable[list[StoredPhoto]]
) -> Iterator[np.ndarray]:
    params = WorkersParams.load(workspace)
    if not params.dask_scheduler:
        # Threads, since a pool of processes would load the network once for each core.
        yield from (_coarse(backbone, photos) for photos in shards)
        return
    recipe = _Recipe(backbone.architecture, fingerprint)
    with Workers(params) as workers:
        yield from workers.map(_work, ((recipe, photos) for photos in shards))


def _coarse(backbone: Backbone, photos: Sequence[StoredPhoto]) -> np.ndarray:
    features = torch.cat([backbone.coarse(batch) for batch in extract(backbone, photos)])
    limit = torch.finfo(torch.float16).max
    return features.clamp(-limit, limit).half().cpu().numpy()


@dataclass(frozen=True)
class _Recipe:
    """How a worker builds a frozen backbone, which is far less to send than its weights."""

    architecture: Architecture
    fingerprint: str


def _work(job: tuple[_Recipe, list[StoredPhoto]]) -> np.ndarray:
    recipe, photos = job
    with _building:  # A worker's threads share one backbone.
        backbone = _build(recipe)
    return _coarse(backbone, photos)


@lru_cache(maxsize=1)
def _build(recipe: _Recipe) -> Backbone:
    backbone = Backbone(recipe.architecture)
    if backbone.fingerprint() != recipe.fingerprint:
        raise PestlineError(
            f"A Dask worker has other weights for {recipe.architecture.name} than this machine: "
            "install the same versions of timm and torch on all, or clear `workers.dask_scheduler`."
        )
    return backbone.to(device())
