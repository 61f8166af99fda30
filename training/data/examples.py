"""Photos as a model takes them: cached features if its backbone is frozen, otherwise pixels."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.workspace.paths import Workspace
from training.data.augment import augment
from training.data.decoding import decode
from training.data.extraction import extract, in_jobs
from training.data.feature_cache import cached_features
from training.model.fpnt import Fpnt
from training.params import Augmentation

BATCH = 1024  # Of features or descriptions, outside training.


class CachedExamples:
    def __init__(self, workspace: Workspace, model: Fpnt, photos: pd.DataFrame) -> None:
        self._features = cached_features(workspace, model.backbone, photos)
        self._device = model.backbone.device

    def inputs(
        self, rows: np.ndarray, steps: Collection[Augmentation], random: np.random.Generator
    ) -> Tensor:
        """A training batch for the head."""
        return self._features[rows].to(self._device).float()

    def features(self) -> Iterator[Tensor]:
        return (batch.to(self._device) for batch in self._features.split(BATCH))


class StoredExamples:
    def __init__(self, model: Fpnt, photos: pd.DataFrame) -> None:
        self._model = model
        self._photos = photos

    def inputs(
        self, rows: np.ndarray, steps: Collection[Augmentation], random: np.random.Generator
    ) -> Tensor:
        """A training batch for the whole model, decoded and augmented on its device."""
        backbone = self._model.backbone
        photos = decode([place.load() for place in self._photos.place.iloc[rows]], backbone.device)
        return augment(photos, backbone.train_size, steps, random)

    def features(self) -> Iterator[Tensor]:
        for photos in in_jobs(self._photos):
            yield from extract(self._model.backbone, photos)


Examples = CachedExamples | StoredExamples


def examples(workspace: Workspace, model: Fpnt, photos: pd.DataFrame) -> Examples:
    if model.design.fine_tune:
        return StoredExamples(model, photos)
    return CachedExamples(workspace, model, photos)


@torch.no_grad()
def describe(workspace: Workspace, model: Fpnt, photos: pd.DataFrame) -> Tensor:
    """Each photo's description, on the CPU."""
    batches = examples(workspace, model.eval(), photos).features()
    return torch.cat([model.head.describe(batch).cpu() for batch in batches])
