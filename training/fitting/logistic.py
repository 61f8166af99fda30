"""Logistic regression on standardised features: the baseline, and where the experts start."""

import copy
import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# The inverse strength of the L2 penalty times the number of features, so that one value suits any
# backbone.
_USUAL = 4.0
_TRIED = (1.0, 2.0, 4.0, 8.0, 16.0, 64.0)

Labelled = tuple[Tensor, Tensor]  # Features, and class numbers.


def regression(train: Labelled, classes: int) -> nn.Linear:
    return _fit(_zeros(train[0].shape[1], classes), train, _USUAL)


def best_regression(train: Labelled, val: Labelled, classes: int) -> nn.Linear:
    """With the penalty that is best on `val`."""
    best, least = _zeros(train[0].shape[1], classes), math.inf
    for freedom in _TRIED:
        layer = _fit(copy.deepcopy(best), train, freedom)
        if (loss := F.cross_entropy(layer(val[0]), val[1]).item()) > least:
            break
        best, least = layer, loss
    return best


def _zeros(features: int, classes: int) -> nn.Linear:
    layer = nn.Linear(features, classes)
    for values in layer.parameters():
        nn.init.zeros_(values)
    return layer


def _fit(layer: nn.Linear, train: Labelled, freedom: float) -> nn.Linear:
    """In torch, since NumPy's threads and torch's slow each other down in one process."""
    features, targets = train
    penalty = features.shape[1] / (2 * freedom * len(targets))
    optimiser = torch.optim.LBFGS(
        layer.requires_grad_().parameters(),
        max_iter=100,
        tolerance_grad=1e-4,
        history_size=10,
        line_search_fn="strong_wolfe",
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        value = F.cross_entropy(layer(features), targets) + penalty * layer.weight.square().sum()
        value.backward()
        return value

    optimiser.step(loss)
    return layer.requires_grad_(False)
