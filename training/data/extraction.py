"""A backbone's features of unaugmented photos, on this machine or on Dask workers."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import islice

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.params import WorkersParams
from pipeline.photos.stored import StoredPhoto
from pipeline.processes import usable_cores
from pipeline.workers import Workers
from training.data.graphs import Graphs
from training.field import pixels
from training.field.features import features_of
from training.field.onnx_file import OnnxFile
from training.model.backbone import Backbone
from training.model.hardware import fast_precision

_JOB = 128  # Photos.
_BATCH = {"cpu": 4, "cuda": 32}


def extract(backbone: Backbone, photos: Sequence[StoredPhoto]) -> Iterator[Tensor]:
    """The features of `photos`, in batches, on the backbone's device."""
    where, step = backbone.device, _BATCH[backbone.device.type]
    square = partial(pixels.from_store, size=backbone.architecture.size)
    starts = range(0, len(photos), step)

    def through_backbone(squares: Iterable[np.ndarray]) -> Tensor:
        batch = torch.from_numpy(np.stack(list(squares)))
        with torch.no_grad(), fast_precision(where):
            return backbone(batch.to(where).permute(0, 3, 1, 2).float())

    if where.type == "cpu":
        return _threads().map(through_backbone, [map(square, photos[n : n + step]) for n in starts])
    # The threads only decode. On a GPU, each would need its own memory and its own cuDNN plans.
    squares = _threads().map(square, photos)
    return (through_backbone(islice(squares, step)) for _ in starts)


@cache
def _threads() -> ThreadPoolExecutor:
    """A batch on each core is a fifth faster than all cores on one, and suffers less from load."""
    torch.get_num_threads()  # Fixes the caller's own count before the pool's threads set theirs.
    return ThreadPoolExecutor(os.cpu_count(), initializer=torch.set_num_threads, initargs=(1,))


def in_jobs(photos: pd.DataFrame) -> Iterator[list[StoredPhoto]]:
    for start in range(0, len(photos), _JOB):
        yield [place.load() for place in photos.place.iloc[start : start + _JOB]]


def coarse_features(
    params: WorkersParams, graphs: Graphs, photos: pd.DataFrame, samples: pd.DataFrame
) -> Iterator[np.ndarray]:
    """In fp16, a job at a time. A CPU runs the graph that will serve, which is the fastest."""
    limit = np.finfo(np.float16).max
    for features in _coarse(params, graphs, photos, samples) if len(photos) else ():
        yield features.clip(-limit, limit).astype(np.float16)


def _coarse(
    params: WorkersParams, graphs: Graphs, photos: pd.DataFrame, samples: pd.DataFrame
) -> Iterator[np.ndarray]:
    backbone = graphs.backbone
    if backbone.device.type == "cuda":
        for job in in_jobs(photos):
            yield torch.cat(list(map(backbone.coarse, extract(backbone, job)))).cpu().numpy()
        return
    graph = OnnxFile.at(graphs.path(graphs.quantise(samples).precision))
    if params.dask_scheduler:
        with Workers(params) as workers:
            yield from workers.map(features_of, ((graph, job, 1) for job in in_jobs(photos)))
    else:  # Threads, since a pool of processes would load the network once for each core.
        threads = params.processes or usable_cores()
        yield from (features_of((graph, job, threads)) for job in in_jobs(photos))
