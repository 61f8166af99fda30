"""Where training starts: at logistic regression, so that it has only to improve on that."""

import warnings
from typing import cast

import numpy as np
import pandas as pd
import torch
from scipy.cluster.vq import kmeans2
from torch import Tensor

from pipeline.workspace.paths import Workspace
from training.data.examples import examples
from training.data.feature_cache import cached_features
from training.fitting import logistic
from training.model import anchors
from training.model.backbone import Architecture, Backbone
from training.model.fpnt import Fpnt, Head
from training.model.fusion import Experts
from training.model.hardware import device
from training.params import TrainParams

_CLUSTERED_PHOTOS = 256


def untrained(params: TrainParams, train: pd.DataFrame) -> Fpnt:
    backbone = Backbone(Architecture.to_train(params.design))
    torch.manual_seed(params.seed)
    model = Fpnt(
        params.design, sorted(train.label.unique()), backbone, min(len(train), anchors.MOST)
    )
    return model.to(device())


@torch.no_grad()
def initialise(workspace: Workspace, model: Fpnt, train: pd.DataFrame, seed: int) -> None:
    pooled = cached_features(workspace, model.backbone, train)[:, 0].float()
    _start_classifiers(model.head, pooled, model.class_numbers(train))
    if vlad := model.head.vlad:
        # Photos are in the order of their hashes, so the first are a fair sample.
        sample = examples(workspace, model, train.head(_CLUSTERED_PHOTOS)).features()
        local = torch.cat([vlad.local_features(batch[:, 1:].float()) for batch in sample])
        points = local.flatten(0, 1).cpu().numpy()
        random = np.random.default_rng(seed)
        # SciPy's k-means, since scikit-learn's threads add up in an order that varies.
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of empty clusters.
            centres, _ = kmeans2(
                points, random.choice(points, len(vlad.centres)), 20, minit="matrix"
            )
        vlad.start_at(torch.from_numpy(centres))


def _start_classifiers(head: Head, pooled: Tensor, targets: Tensor) -> None:
    variance, mean = torch.var_mean(pooled, dim=0, correction=0)
    head.standardise.get_buffer("running_mean").copy_(mean)
    head.standardise.get_buffer("running_var").copy_(variance)
    pooled.sub_(mean).div_((variance + head.standardise.eps).sqrt())
    for stage, features in enumerate(pooled.split(head.channels, dim=1)):
        classes = int(targets.max()) + 1
        layer = logistic.regression((features.contiguous(), targets), classes).to(device())
        head.linear[stage].load_state_dict(layer.state_dict())
        if head.experts:
            cast(Experts, head.experts[stage]).start_at(layer.weight, layer.bias)
