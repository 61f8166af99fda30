"""Refits the experts' Gaussians by expectation-maximisation, on unaugmented photos."""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor

from training.data.examples import BATCH
from training.fitting.calibration import calibrated_loss
from training.fitting.logistic import Labelled
from training.model.fpnt import Head


@torch.no_grad()
def refit_gaussians(head: Head, steps: int, train: Labelled, val: Labelled) -> None:
    """Undone if the validation loss rises."""
    if steps and head.experts:
        learnt, before = copy.deepcopy(head.state_dict()), _loss(head, val)
        for _ in range(steps):
            em_step(head, *train)
        if _loss(head, val) > before:
            head.load_state_dict(learnt)


def em_step(head: Head, descriptions: Tensor, targets: Tensor) -> None:
    """Each photo is shared among the experts by how well each explains it, and each is refitted."""
    stages = [
        (experts, experts.project(f)) for experts, f in head.experts_with_inputs(descriptions)
    ]
    own_class = torch.arange(len(targets)), targets
    densities = torch.cat(
        [experts.log_density(points)[:, *own_class] for experts, points in stages]
    )
    gates = torch.cat([head.classify(batch).gates for batch in descriptions.split(BATCH)])
    shares = (gates.T + densities).softmax(dim=0).chunk(len(stages))
    members = F.one_hot(targets, head.anchors.votes.shape[1]).T
    for (experts, points), own_shares in zip(stages, shares, strict=True):
        experts.maximise(points, own_shares[:, None] * members)


def _loss(head: Head, photos: Labelled) -> float:
    fused = torch.cat([head.classify(batch).fused for batch in photos[0].split(BATCH)])
    return calibrated_loss(fused, photos[1])
