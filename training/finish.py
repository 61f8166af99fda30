"""What follows the gradient steps, all on unaugmented photos: EM, anchors and calibration."""

import copy

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import minimize
from torch import Tensor

from training.examples import BATCH
from training.fpnt import Head
from training.loss import class_weights
from training.params import TrainParams

UNKNOWN_SHARE = 0.05  # Of validation photos, all of known classes, that are called unknown.

Described = tuple[Tensor, Tensor]  # Descriptions, and class numbers.


@torch.no_grad()
def finish(head: Head, params: TrainParams, train: Described, val: Described) -> None:
    if params.em_steps and head.experts:
        learnt, before = (
            copy.deepcopy(head.state_dict()),
            calibrated_loss(_fused(head, val), val[1]),
        )
        for _ in range(params.em_steps):
            em_step(head, *train)
        if calibrated_loss(_fused(head, val), val[1]) > before:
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


def calibrate(scores: Tensor, targets: Tensor) -> tuple[Tensor, float]:
    """The best weight for each kind of score (photos × classes × kinds), and the log loss there.

    With one kind, this is temperature scaling. As in Platt's method, the labels count as a little
    uncertain, or a few easy photos would make the model sure of everything.
    """
    scores = scores.double()

    def loss_and_slope(values: np.ndarray) -> tuple[float, np.ndarray]:
        with torch.enable_grad():
            weights = torch.tensor(values, requires_grad=True)
            doubt = 1 / (len(targets) + 2)
            loss = F.cross_entropy(scores @ weights, targets, label_smoothing=doubt)
            return loss.item(), torch.autograd.grad(loss, weights)[0].numpy()

    kinds = scores.shape[2]
    best = minimize(loss_and_slope, np.ones(kinds), jac=True, bounds=[(1e-3, 100)] * kinds)
    return torch.from_numpy(best.x), float(best.fun)


def calibrated_loss(log_probabilities: Tensor, targets: Tensor) -> float:
    """The log loss at the best temperature: steadier than accuracy, and blind to overconfidence."""
    return calibrate(log_probabilities[:, :, None], targets)[1]


def _fused(head: Head, photos: Described) -> Tensor:
    return torch.cat([head.classify(batch).fused for batch in photos[0].split(BATCH)])
