"""The fuse loss (equation 9 of the paper), and how rare classes are weighted in it."""

import torch
from torch import Tensor

from training.model.fpnt import Outputs
from training.params import TrainParams


def fuse_loss(outputs: Outputs, targets: Tensor, params: TrainParams) -> Tensor:
    """`targets` is photos × classes: the weight of each class in each photo."""
    mixture = -(targets * outputs.fused).sum(dim=1).mean()
    stages = -(targets[:, None] * outputs.stages).sum(dim=(1, 2)).mean()
    use = outputs.gates.exp().mean(dim=0)
    imbalance = use.var(correction=0) / use.mean().square()
    return mixture + params.gate_weight * imbalance + params.feature_weight * stages


def class_weights(targets: Tensor, classes: int, balance: float) -> Tensor:
    """With `balance` 0 all photos count alike, and with 1 all classes. The mean photo counts 1."""
    weights = torch.bincount(targets, minlength=classes).clamp(min=1).float() ** -balance
    return weights / weights[targets].mean()
