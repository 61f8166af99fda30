"""Turning scores into probabilities that mean what they say."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import minimize
from torch import Tensor

from training.data.examples import BATCH
from training.fitting.sureness import sure_from
from training.model.fpnt import Answers, Head

UNKNOWN_SHARE = 0.05  # Of validation photos, all of known classes, that are called unknown.


@torch.no_grad()
def calibrate_head(head: Head, descriptions: Tensor, targets: Tensor) -> None:
    """On validation photos: trust in the experts and the anchors, and what is unknown or sure."""
    batches = descriptions.split(BATCH)
    scores = torch.cat([head.evidence(batch) for batch in batches])
    head.trust.copy_(calibrate(scores, targets)[0])
    answers = Answers.joined(map(head.answer, batches))
    head.sure_from.copy_(torch.tensor(sure_from(answers.probabilities.numpy(), targets.numpy())))
    familiarity = answers.familiarity
    head.least_familiarity.copy_(familiarity.quantile(UNKNOWN_SHARE, interpolation="lower"))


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
