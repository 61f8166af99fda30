"""Places the anchors on the training photos, and fits their votes."""

import torch
from torch import Tensor

from training.fitting.loss import class_weights
from training.model.fpnt import Fpnt


@torch.no_grad()
def set_anchors(model: Fpnt, descriptions: Tensor, targets: Tensor) -> None:
    anchors, pooled = model.head.anchors, model.head.pooled(descriptions)
    anchors.place(pooled, targets)
    if model.design.anchor_vote:
        weights = class_weights(targets, len(model.classes), model.design.balance)
        anchors.fit(pooled, targets, weights)
