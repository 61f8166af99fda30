"""Simple answers from the pretrained, frozen backbone, which has seen no label of ours."""

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F

from pipeline.workspace.paths import Workspace
from training.data.feature_cache import cached_features
from training.fitting import logistic
from training.fitting.calibration import calibrate
from training.fitting.loss import class_weights
from training.model import anchors
from training.model.backbone import Backbone
from training.model.fpnt import Fpnt
from training.model.hardware import device

_FOLDS = 5
_EMBEDDING_WIDTH = 64


class Baseline:
    def __init__(self, workspace: Workspace, model: Fpnt, photos: pd.DataFrame) -> None:
        """`photos` hold the train and val splits, and all that is asked about later."""
        backbone = model.backbone
        if model.design.fine_tune:
            backbone = Backbone(backbone.architecture).to(device())
        self._model = model
        self._ids = pd.Index(photos.id)
        self._pooled = cached_features(workspace, backbone, photos)[:, 0].float()
        variance, mean = torch.var_mean(self._of(photos[photos.split == "train"]), dim=0)
        self._pooled.sub_(mean).div_((variance + 1e-5).sqrt())

    def regression(self, train: pd.DataFrame, val: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
        """Logistic regression's probabilities for `test`."""
        classes = len(self._model.classes)
        layer = logistic.best_regression(self._labelled(train), self._labelled(val), classes)
        return layer(self._of(test)).softmax(dim=1).numpy()

    def out_of_fold(self, train: pd.DataFrame) -> np.ndarray:
        """Probabilities for training photos, from anchors that never saw their group's labels."""
        pooled, targets = self._labelled(train)
        classes = len(self._model.classes)
        voters = anchors.Anchors(min(len(train), anchors.MOST), pooled.shape[1], classes)
        voters.place(pooled, targets)
        folds = torch.tensor(pd.factorize(train.group)[0] % _FOLDS)
        weights = class_weights(targets, classes, self._model.design.balance)
        votes = voters.out_of_fold(pooled, targets, weights, folds)
        sharpness, _ = calibrate(votes[:, :, None], targets)
        return (votes * sharpness.float()).softmax(dim=1).numpy()

    def embeddings(self) -> np.ndarray:
        """Each photo's leading principal components, as a unit vector."""
        _, directions = torch.linalg.eigh(self._pooled.T @ self._pooled)  # Weakest first.
        return F.normalize(self._pooled @ directions.flip(1)[:, :_EMBEDDING_WIDTH]).numpy()

    def _of(self, photos: pd.DataFrame) -> torch.Tensor:
        return self._pooled[torch.tensor(self._ids.get_indexer(pd.Index(photos.id)))]

    def _labelled(self, photos: pd.DataFrame) -> logistic.Labelled:
        return self._of(photos), self._model.class_numbers(photos)
