"""Photos as a model takes them: cached features if its backbone is frozen, otherwise pixels."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from torch import Tensor

from pipeline.workspace import Workspace
from training.augment import augment
from training.decoding import decode
from training.extraction import extract, in_jobs
from training.features import cached_features
from training.fpnt import Fpnt

BATCH = 1024  # Of features or descriptions, outside training.


class CachedExamples:
    def __init__(self, workspace: Workspace, model: Fpnt, photos: pd.DataFrame) -> None:
        self._features = cached_features(workspace, model.backbone, photos)
        self._device = model.backbone.device

    def inputs(self, rows: np.ndarray, random: np.random.Generator) -> Tensor:
        """A training batch for the head."""
        return self._features[rows].to(self._device).float()

    def features(self) -> Iterator[Tensor]:
        return (batch.to(self._device) for batch in self._features.split(BATCH))


class StoredExamples:
    def __init__(self, model: Fpnt, photos: pd.DataFrame) -> None:
        self._model = model
        self._photos = photos

    def inputs(self, rows: np.ndarray, random: np.random.Generator) -> Tensor:
        """A training batch for the whole model, decoded and augmented on its device."""
        backbone = self._model.backbone
        photos = decode([place.load() for place in self._photos.place.iloc[rows]], backbone.device)
        return augment(photos, backbone.train_size, self._model.params.augment, random)

    def features(self) -> Iterator[Tensor]:
        for photos in in_jobs(self._photos):
            yield from extract(self._model.backbone, photos)


Examples = CachedExamples | StoredExamples


def examples(workspace: Workspace, model: Fpnt, photos: pd.DataFrame) -> Examples:
    if model.params.fine_tune:
        return StoredExamples(model, photos)
    return CachedExamples(workspace, model, photos)
