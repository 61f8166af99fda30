"""A backbone's features of unaugmented photos, on this machine or on Dask workers."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import islice

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.errors import PestlineError
from pipeline.params import WorkersParams
from pipeline.photos.stored import StoredPhoto
from pipeline.workers import Workers
from training.field import pixels
from training.model.backbone import Architecture, Backbone
from training.model.hardware import device, fast_precision

_JOB = 128  # Photos.
_BATCH = {"cpu": 4, "cuda": 32}
_building = threading.Lock()


def extract(backbone: Backbone, photos: Sequence[StoredPhoto]) -> Iterator[Tensor]:
    """The features of `photos`, in batches, on the backbone's device."""
    where, step = backbone.device, _BATCH[backbone.device.type]
    square = partial(pixels.from_store, size=backbone.architecture.size)
    starts = range(0, len(photos), step)

    def features_of(squares: Iterable[np.ndarray]) -> Tensor:
        batch = torch.from_numpy(np.stack(list(squares)))
        with torch.no_grad(), fast_precision(where):
            return backbone(batch.to(where).permute(0, 3, 1, 2).float())

    if where.type == "cpu":
        return _threads().map(features_of, [map(square, photos[n : n + step]) for n in starts])
    # The threads only decode. On a GPU, each would need its own memory and its own cuDNN plans.
    squares = _threads().map(square, photos)
    return (features_of(islice(squares, step)) for _ in starts)


@cache
def _threads() -> ThreadPoolExecutor:
    """A batch on each core is a fifth faster than all cores on one, and suffers less from load."""
    torch.get_num_threads()  # Fixes the caller's own count before the pool's threads set theirs.
    return ThreadPoolExecutor(os.cpu_count(), initializer=torch.set_num_threads, initargs=(1,))


def in_jobs(photos: pd.DataFrame) -> Iterator[list[StoredPhoto]]:
    for start in range(0, len(photos), _JOB):
        yield [place.load() for place in photos.place.iloc[start : start + _JOB]]


def coarse_features(
    params: WorkersParams, backbone: Backbone, photos: pd.DataFrame
) -> Iterator[np.ndarray]:
    """In fp16, a job at a time."""
    if not params.dask_scheduler:
        # Threads, since a pool of processes would load the network once for each core.
        yield from (_coarse(backbone, job) for job in in_jobs(photos))
        return
    recipe = _Recipe(backbone.architecture, backbone.fingerprint())
    with Workers(params) as workers:
        yield from workers.map(_work, ((recipe, job) for job in in_jobs(photos)))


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
