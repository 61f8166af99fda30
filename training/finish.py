"""What follows the gradient steps, all on unaugmented photos: EM, anchors and calibration."""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor

from training.calibration import calibrate, calibrated_loss
from training.examples import BATCH
from training.fpnt import Head
from training.logistic import Labelled
from training.loss import class_weights
from training.params import TrainParams

UNKNOWN_SHARE = 0.05  # Of validation photos, all of known classes, that are called unknown.


@torch.no_grad()
def finish(head: Head, params: TrainParams, train: Labelled, val: Labelled) -> None:
    if params.em_steps and head.experts:
        learnt, before = copy.deepcopy(head.state_dict()), _loss(head, val)
        for _ in range(params.em_steps):
            em_step(head, *train)
        if _loss(head, val) > before:
            head.load_state_dict(learnt)

    pooled, targets = head.pooled(train[0]), train[1]
    head.anchors.place(pooled, targets)
    if params.anchor_vote:
        classes = head.anchors.votes.shape[1]
        head.anchors.fit(pooled, targets, class_weights(targets, classes, params.balance))

    scores = torch.cat([head.evidence(batch)[0] for batch in val[0].split(BATCH)])
    head.trust.copy_(calibrate(scores, val[1])[0])
    familiarity = torch.cat([head.answer(batch).familiarity for batch in val[0].split(BATCH)])
    head.least_familiarity.copy_(familiarity.quantile(UNKNOWN_SHARE, interpolation="lower"))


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
