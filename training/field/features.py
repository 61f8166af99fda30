"""A backbone's ONNX graph on stored photos. It is all that a Dask worker needs for that."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
import onnxruntime

from pipeline.photos.stored import StoredPhoto
from training.field import pixels
from training.field.onnx_file import INPUT, OnnxFile


def features_of(job: tuple[OnnxFile, Sequence[StoredPhoto], int]) -> np.ndarray:
    """A job is a backbone's graph, photos, and a number of threads. Gives their features."""
    graph, photos, threads = job
    session = _session(graph)
    size = session.get_inputs()[0].shape[0]

    def features(photo: StoredPhoto) -> np.ndarray:
        return np.asarray(session.run(None, {INPUT: pixels.from_store(photo, size)})[0])

    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(features, photos)))


@lru_cache(maxsize=1)
def _session(graph: OnnxFile) -> onnxruntime.InferenceSession:
    return graph.session(threads=1)
